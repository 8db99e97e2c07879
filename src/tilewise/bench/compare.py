"""Checks an operation's kernels, then times them beside its peer and rivals, one size after another."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch

from tilewise.bench import timer
from tilewise.bench.checking import check_case
from tilewise.bench.spec import Case, Launcher, Spec
from tilewise.measurements import Timing

# A check holds the inputs twice, the output, and all of them again in float64.
_CHECK_MEMORY_FACTOR = 4


@dataclass(frozen=True, eq=False)
class Candidate:
    """A kernel to be timed."""

    language: str
    version: str
    launcher: Launcher
    kernel_hash: str | None = None

    @property
    def name(self) -> str:
        return f"{self.language}_{self.version}"


def fits(spec: Spec, case: Case) -> bool:
    """Whether the GPU has the free memory to check and time `case` of the operation `spec`."""
    widening = max(1, 4 // case.dtype.itemsize)
    return _CHECK_MEMORY_FACTOR * widening * spec.bytes_moved(case) <= timer.free_bytes()


def time_sizes(
    op: str,
    spec: Spec,
    candidates: Sequence[Candidate],
    sizes: Iterable[int],
    log: Callable[[str], None],
    every_rival: bool = False,
) -> Iterator[Timing]:
    """Yields a timing for each size and candidate.

    Args:
        op: The operation.
        spec: Its spec, or the variant that these kernels share.
        candidates: The kernels to time in turn.
        sizes: The sizes to time them at.
        log: Is given a sentence on each size or rival that has to be left out.
        every_rival: Whether to time the spec's `recorded_rivals` too.
    """
    if every_rival:
        spec = replace(spec, rivals={**spec.rivals, **spec.recorded_rivals})
    for size in sizes:
        case = spec.timed_case(size)
        able = [candidate for candidate in candidates if spec.handles(candidate.name, case)]
        if not able:
            continue
        try:
            timings = _time_size(op, spec, able, size, log) if fits(spec, case) else []
        except torch.OutOfMemoryError:
            timings = []
        if not timings:
            log(f"Skipped {op} at {case.name}: it does not fit in this GPU's free memory.")
        yield from timings


def _time_size(
    op: str, spec: Spec, candidates: Sequence[Candidate], size: int, log: Callable[[str], None]
) -> list[Timing]:
    case = spec.timed_case(size)
    for candidate in candidates:
        check_case(spec, candidate.launcher, case, timer.DEVICE)
    rivals = _working_rivals(spec, case, log)
    launchers: dict[Candidate | str, Launcher] = {candidate: candidate.launcher for candidate in candidates}
    launchers.update([(spec.peer_name, spec.peer), *rivals.items()])
    inputs = spec.make_inputs(case, timer.DEVICE)
    calls = {key: partial(launcher, *inputs) for key, launcher in launchers.items()}
    samples = timer.time_in_turn(calls)
    peer_call_ms = timer.call_ms(calls[spec.peer_name])
    return [
        Timing(
            op=op,
            language=candidate.language,
            version=candidate.version,
            case=case.name,
            size=size,
            dtype=case.dtype_name,
            flops=spec.flops(case),
            bytes_moved=spec.bytes_moved(case),
            time_ms=samples[candidate].median_ms,
            spread_ms=samples[candidate].spread_ms,
            peer=spec.peer_name,
            peer_time_ms=samples[spec.peer_name].median_ms,
            provenance=timer.provenance(),
            rivals={name: samples[name].median_ms for name in rivals},
            kernel_hash=candidate.kernel_hash,
            call_ms=timer.call_ms(calls[candidate]),
            peer_call_ms=peer_call_ms,
        )
        for candidate in candidates
    ]


def _working_rivals(spec: Spec, case: Case, log: Callable[[str], None]) -> dict[str, Launcher]:
    working = {}
    for name, make in {**spec.rivals, **spec.yardsticks}.items():
        try:
            rival = make()
            if name in spec.rivals:
                # A compiler's remarks on a rival are not about the reader's kernel.
                with warnings.catch_warnings(action="ignore", category=UserWarning):
                    # torch.compile would compile the fill in.
                    check_case(spec, rival, case, timer.DEVICE, fill_nan=False)
        except Exception as error:  # A machine that lacks a rival's toolchain can still time the rest.
            reason = str(error).strip().partition("\n")[0]
            log(f"Left out {name} at {case.name}: {type(error).__name__}: {reason}")
        else:
            working[name] = rival
    return working
