"""`tilewise explain`'s findings in words: a table for the terminal, and one page that needs no network."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from html import escape
from importlib import resources
from string import Template

from tilewise import viz
from tilewise.core.text import count
from tilewise.emulator.settings import default_target
from tilewise.environment.explaining import MAX_ENTRIES, Entry, Explanation
from tilewise.gpus import GPU
from tilewise.viz.render import words
from tilewise.viz.traces import coalescing

MAX_DRAWN = 24
"""Entries that get figures, with those that have a diagnosis first."""
_HEADINGS = ("kernel", "launches", "programs", "FLOPs", "bytes", "at least", "limited by", "diagnoses")


def summary(explanation: Explanation, gpu: GPU) -> list[Sequence[str]]:
    """Returns the table's headings, and then a row for each entry."""
    rows: list[Sequence[str]] = [_HEADINGS]
    for entry in explanation.entries:
        row, about = entry.row(gpu), "≈" * bool(entry.launch.estimated_programs)
        numbers = f"{entry.launches:,}", f"{row['programs']:,}", about + words.short(row["flops"])
        bound = about + words.size(row["distinct_bytes"]), about + words.duration(row["min_time_us"] / 1e3)
        rows.append((row["kernel"], *numbers, *bound, row["limited_by"], str(len(entry.diagnoses) or "none")))
    return rows


def notes(explanation: Explanation, gpu: GPU) -> Iterator[str]:
    """Yields how the numbers were obtained, and what is missing."""
    yield (
        "Nothing was timed. Counts are emulated, for one launch. “At least” is modelled from the "
        f"{gpu.name}'s data sheet, for data that is not in the cache."
    )
    if explanation.has_sampled:
        yield (
            "≈ marks a large launch, of which only a sample of programs was run and checked. From the first "
            "such launch on, the script's comparisons and output were skipped. --exact runs everything."
        )
    if explanation.left_out:
        yield f"{count(explanation.left_out, 'more launch')} came after the first {MAX_ENTRIES} kinds."
    if error := explanation.stopped_by:
        yield f"The script stopped early, so later kernels are missing. {type(error).__name__}: {error}"


def page(script: str, explanation: Explanation, gpu: GPU) -> str:
    """Returns the report as HTML."""
    headings, *rows = summary(explanation, gpu)
    lines = [f"<tr>{''.join(f'<th scope=col>{one}</th>' for one in headings)}</tr>"]
    for number, (kernel, *rest) in enumerate(rows):
        lines.append(f'<tr><td><a href="#launch-{number}">{escape(kernel)}</a></td>{_cells(rest)}</tr>')
    parts = [f'<div class="wide" tabindex="0"><table>{"".join(lines)}</table></div>']
    parts += [f'<p class="note">{escape(note)}</p>' for note in notes(explanation, gpu)]
    drawn = sorted(explanation.entries, key=lambda entry: not entry.diagnoses)[:MAX_DRAWN]
    for number, entry in enumerate(explanation.entries):
        parts.append(f'<h2 id="launch-{number}">{escape(entry.launch.kernel)}</h2>')
        parts.append(f'<p class="note">{escape(_arguments(entry))}</p>')
        parts += [f"<pre>{escape(str(one))}</pre>" for one in entry.diagnoses]
        facts = (f"<tr><th scope=row>{name}</th>{_cells(rest)}</tr>" for name, *rest in _facts(entry, gpu))
        parts.append(f"<table>{''.join(facts)}</table>")
        if any(entry is one for one in drawn):
            parts += map(_drawn, _figures(entry, gpu))
    template = (resources.files("tilewise.environment") / "assets" / "report.html").read_text("utf-8")
    return Template(template).substitute(title=escape(f"Kernels of {script}"), body="\n".join(parts))


def _cells(texts: Iterable[str]) -> str:
    return "".join(f"<td>{escape(text)}</td>" for text in texts)


def _arguments(entry: Entry) -> str:
    launch = entry.launch
    tensors = [f"{one.name}: {one.dtype}{list(one.shape)}" for one in launch.buffers]
    numbers = [f"{name}={one}" for name, one in launch.scalars.items() if isinstance(one, int | str)]
    return " · ".join([*map(str, launch.source[:1]), *tensors, *numbers])


def _facts(entry: Entry, gpu: GPU) -> Iterator[tuple[str, str, str]]:
    launch, row = entry.launch, entry.row(gpu)
    how = f"estimated from {row['programs_run']:,} programs" if row["sampled"] else "emulated"
    how = "emulated, up to the fault" if launch.fault else how
    yield "grid", f"{launch.grid}: {count(launch.size, 'program')}, for {gpu.sms} SMs", ""
    moved = f"{words.size(row['bytes_loaded'])} loaded, {words.size(row['bytes_stored'])} stored"
    yield "bytes", f"{moved}, of which {words.size(row['distinct_bytes'])} are distinct", how
    yield "FLOPs", f"{row['flops']:,}", how
    if row["coalescing"] is not None:
        yield (
            "coalescing",
            f"{row['coalescing']:.0%} of the sectors' bytes are used",
            "modelled, for one block of each line",
        )
    bounds = (f"{kind} {words.duration(us / 1e3)}" for kind, us in entry.bounds_us(gpu).items())
    yield "least time", f"{words.duration(row['min_time_us'] / 1e3)} ({', '.join(bounds)})", "modelled"
    if listing := entry.listing:
        how = f"compiled only, by Triton {listing.triton}"
        if not listing.triton.startswith(release := "{}.{}".format(*default_target().release)):
            how += f"; the emulator follows {release}"
        spilled = f", and {listing.spilled_bytes:,} bytes spilled" * bool(listing.spilled_bytes)
        yield "registers", f"{listing.registers} for each of {listing.threads} threads{spilled}", how
        yield "shared memory", f"{listing.shared_bytes:,} of {listing.shared_limit:,} bytes", "compiled only"
    else:
        yield "registers", f"unknown: {entry.not_compiled}", ""


def _figures(entry: Entry, gpu: GPU) -> Iterator[Callable[[], viz.Figure]]:
    launch = entry.launch
    is_matrix = any(len(buffer.shape) > 1 for buffer in launch.buffers)
    yield lambda: viz.grid(launch) if launch.fault or not is_matrix else viz.tiles(launch)
    if entry.row(gpu)["coalescing"] is not None:
        yield lambda: coalescing.as_bars({launch.kernel: launch})
    if any(launch.arithmetic.values()) and launch.distinct_bytes and not launch.fault:
        yield lambda: viz.roofline(kernels={launch.kernel: launch}).at(gpu=gpu.name)


def _drawn(make: Callable[[], viz.Figure]) -> str:
    try:
        return make()._repr_html_()
    except ValueError as error:  # It is past a figure's limits.
        return f'<p class="note">A figure is left out. {escape(str(error))}</p>'
