"""`tilewise explain`'s findings in words: a table for the terminal, and one page that needs no network."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from html import escape
from importlib import resources
from string import Template
from typing import Any

from tilewise import threads, viz
from tilewise.core.program import MAX_ENTRIES, Entry, Findings
from tilewise.core.text import count
from tilewise.gpus import GPU
from tilewise.viz.render import words
from tilewise.viz.traces import coalescing

FORMAT = 1
MAX_DRAWN = 24
"""Entries that get figures, with those that have a diagnosis first."""
_HEADINGS = ("kernel", "launches", "programs", "FLOPs", "bytes", "at least", "limited by", "diagnoses")


def row(entry: Entry, gpu: GPU) -> dict[str, Any]:
    """Returns the entry as JSON data."""
    launch, bounds, resources = entry.launch, entry.bounds_us(gpu), entry.resources
    return {
        "format": FORMAT,
        "kernel": launch.kernel,
        "place": str(launch.source[0]) if launch.source else "",
        "launches": entry.launches,
        "grid": list(launch.grid),
        "programs": launch.size,
        "programs_run": launch.counts.programs - launch.estimated_programs,
        "sampled": launch.estimated_programs > 0,
        "flops": launch.counts.flops,
        "bytes_loaded": launch.counts.bytes_loaded,
        "bytes_stored": launch.counts.bytes_stored,
        "distinct_bytes": launch.distinct_bytes,
        "coalescing": coalescing.used_share(launch),
        "gpu": gpu.name,
        "min_time_us": max(bounds.values()),
        "limited_by": max(bounds, key=bounds.__getitem__),
        "registers": resources and resources.registers,
        "spilled_bytes": resources and resources.spilled_bytes,
        "shared_bytes": resources and resources.shared_bytes,
        "diagnoses": [
            {
                "kind": one.kind,
                "place": str(one.place or ""),
                "message": one.message,
                "advice": one.advice,
            }
            for one in entry.diagnoses
        ],
    }


def summary(findings: Findings, gpu: GPU) -> list[Sequence[str]]:
    """Returns the table's headings, and then a row for each entry."""
    rows: list[Sequence[str]] = [
        [f"{findings.entries[0].noun}s" if one == "programs" else one for one in _HEADINGS]
    ]
    for entry in findings.entries:
        own, about = row(entry, gpu), "≈" * bool(entry.launch.estimated_programs)
        numbers = f"{entry.launches:,}", f"{own['programs']:,}", about + words.short(own["flops"])
        bound = about + words.size(own["distinct_bytes"]), about + words.duration(own["min_time_us"] / 1e3)
        rows.append((own["kernel"], *numbers, *bound, own["limited_by"], str(len(entry.diagnoses) or "none")))
    return rows


def notes(findings: Findings, gpu: GPU) -> Iterator[str]:
    """Yields how the numbers were obtained, and what is missing."""
    yield (
        "Nothing was timed. Counts are emulated, for one launch. “At least” is modelled from the "
        f"{gpu.name}'s data sheet, for data that is not in the cache."
    )
    if findings.has_sampled:
        yield (
            f"≈ marks a large launch, of which only a sample of {findings.entries[0].noun}s was run and "
            "checked. From the first such launch on, the code's own comparisons and output were skipped. "
            "`tilewise explain --exact` runs everything."
        )
    if findings.left_out:
        yield f"{count(findings.left_out, 'more launch')} came after the first {MAX_ENTRIES} kinds."
    if error := findings.stopped_by:
        yield f"The script stopped early, so later kernels are missing. {type(error).__name__}: {error}"
    yield from findings.notes


def page(script: str, findings: Findings, gpu: GPU) -> str:
    """Returns the report as HTML."""
    body = "\n".join(part if isinstance(part, str) else drawn(part) for part in parts(findings, gpu))
    template = (resources.files("tilewise.environment") / "assets" / "report.html").read_text("utf-8")
    return Template(template).substitute(title=escape(f"Kernels of {script}"), body=body)


def parts(findings: Findings, gpu: GPU) -> Iterator[str | Callable[[], viz.Figure]]:
    """Yields the report's body: pieces of HTML, and functions that make its figures."""
    headings, *rows = summary(findings, gpu)
    lines = [f"<tr>{''.join(f'<th scope=col>{one}</th>' for one in headings)}</tr>"]
    for number, (kernel, *rest) in enumerate(rows):
        lines.append(f'<tr><td><a href="#launch-{number}">{escape(kernel)}</a></td>{_cells(rest)}</tr>')
    yield f'<div class="wide" tabindex="0"><table>{"".join(lines)}</table></div>'
    yield from (f'<p class="note">{escape(note)}</p>' for note in notes(findings, gpu))
    with_figures = sorted(findings.entries, key=lambda entry: not entry.diagnoses)[:MAX_DRAWN]
    for number, entry in enumerate(findings.entries):
        yield f'<h2 id="launch-{number}">{escape(entry.launch.kernel)}</h2>'
        yield f'<p class="note">{escape(_arguments(entry))}</p>'
        yield from (f"<pre>{escape(str(one))}</pre>" for one in entry.diagnoses)
        facts = (f"<tr><th scope=row>{name}</th>{_cells(rest)}</tr>" for name, *rest in _facts(entry, gpu))
        yield f"<table>{''.join(facts)}</table>"
        if any(entry is one for one in with_figures):
            yield from _figures(entry, gpu)


def _cells(texts: Iterable[str]) -> str:
    return "".join(f"<td>{escape(text)}</td>" for text in texts)


def _arguments(entry: Entry) -> str:
    launch = entry.launch
    tensors = [f"{one.name}: {one.dtype}{list(one.shape)}" for one in launch.buffers]
    numbers = [f"{name}={one}" for name, one in launch.scalars.items() if isinstance(one, int | str)]
    return " · ".join([*map(str, launch.source[:1]), *tensors, *numbers])


def _facts(entry: Entry, gpu: GPU) -> Iterator[tuple[str, str, str]]:
    launch, own = entry.launch, row(entry, gpu)
    how = f"estimated from {count(own['programs_run'], entry.noun)}" if own["sampled"] else "emulated"
    how = "emulated, up to the fault" if entry.is_cut_short else how
    yield "grid", f"{launch.grid}: {count(launch.size, entry.noun)}, for {gpu.sms} SMs", ""
    moved = f"{words.size(own['bytes_loaded'])} loaded, {words.size(own['bytes_stored'])} stored"
    yield "bytes", f"{moved}, of which {words.size(own['distinct_bytes'])} are distinct", how
    yield "FLOPs", f"{own['flops']:,}", how
    if own["coalescing"] is not None:
        used = f"{own['coalescing']:.0%} of the sectors' bytes are used"
        yield "coalescing", used, f"modelled, for {coalescing.SAMPLES[entry.requester]} of each line"
    yield from entry.facts
    bounds = (f"{kind} {words.duration(us / 1e3)}" for kind, us in entry.bounds_us(gpu).items())
    yield "least time", f"{words.duration(own['min_time_us'] / 1e3)} ({', '.join(bounds)})", "modelled"
    if needs := entry.resources:
        spilled = f", and {needs.spilled_bytes:,} bytes spilled" * bool(needs.spilled_bytes)
        registers = f"{needs.registers} for each of {needs.threads} threads{spilled}"
        yield "registers", registers, f"compiled only, by {needs.compiler}"
        if all(fact.name != "shared memory" for fact in entry.facts):
            yield "shared memory", f"{needs.shared_bytes:,} of {needs.shared_limit:,} bytes", "compiled only"
        fit = threads.occupancy(gpu.name, needs.threads, needs.registers, needs.shared_bytes)
        yield (
            "occupancy",
            f"{fit.share:.0%}: {count(fit.blocks, entry.noun)} on an SM, limited by {fit.limited_by}",
            "modelled",
        )
    else:
        yield "registers", f"unknown: {entry.not_compiled}", ""


def _figures(entry: Entry, gpu: GPU) -> Iterator[Callable[[], viz.Figure]]:
    launch = entry.launch
    is_matrix = any(len(buffer.shape) > 1 for buffer in launch.buffers)
    if entry.requester == "program":
        yield lambda: viz.grid(launch) if launch.fault or not is_matrix else viz.tiles(launch)
    if coalescing.used_share(launch) is not None:
        yield lambda: coalescing.as_bars({launch.kernel: launch}, entry.requester)
    if entry.sectors:
        yield lambda: viz.sectors(entry.sectors)
    if entry.banks:
        yield lambda: viz.banks(entry.banks)
    if any(launch.arithmetic.values()) and launch.distinct_bytes and not entry.is_cut_short:
        yield lambda: viz.roofline(kernels={launch.kernel: launch}, gpu=gpu.name)


def drawn(make: Callable[[], viz.Figure]) -> str:
    """Returns a figure as HTML, or a note on why it is left out."""
    try:
        return make()._repr_html_()
    except ValueError as error:  # It is past a figure's limits.
        return f'<p class="note">A figure is left out. {escape(str(error))}</p>'
