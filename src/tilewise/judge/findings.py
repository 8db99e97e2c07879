"""Turns what a check found into a Failure: which elements, who wrote them, and the likely cause."""

from __future__ import annotations

import math
import textwrap
import traceback
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tilewise import numpy_torch
from tilewise.core.execution import NOBODY, UNSEEN, Answer, Copy, Coverage, Execution, Origin, Writer
from tilewise.core.failure import Failure
from tilewise.core.places import innermost_line
from tilewise.core.text import count, text_table
from tilewise.errors import Diagnostic, FigureRequest, KernelError, KernelFault, UnsupportedError
from tilewise.judge import failure_text
from tilewise.judge.devices import insists_on_a_gpu
from tilewise.judge.failure_text import CHANGED, NO_KERNEL, RIGHT, UNWRITTEN, WRONG, Element, TensorReport
from tilewise.measurements import EagerOp, Traffic
from tilewise.trace import Line

if TYPE_CHECKING:
    from torch import Tensor

    from tilewise.judge.problem import Problem

_CLOSE_UP = 6
_MAX_RUNS = 3
_MAX_CHARACTERS = 1500
_AT_AN_END = "Does a step overflow, or does a padding or starting value pass for one of them?"
_COUNTED = "This case is too large to emulate, so its launches were only counted."
_UNUSUAL = {
    "negative": "Every input is negative here, so a padding or starting value of 0 exceeds them all.",
    "tiny": "The inputs are tiny here, and so is the tolerance: 0, or any added constant, is far off.",
    "large": "The inputs are large here. Does a step overflow, underflow, or pass through a narrower dtype?",
    "some zeros": "Some inputs are exactly 0 here. A real 0 must not be taken for padding, or be divided by.",
    "all zeros": "Every input is exactly 0 here. A real 0 must not be taken for padding, or be divided by.",
    "lowest values": "The inputs are as low as the statement allows. " + _AT_AN_END,
    "highest values": "The inputs are as high as the statement allows. " + _AT_AN_END,
    "values from both ends": "The inputs come from both ends of the statement's range. " + _AT_AN_END,
}


def from_diagnostic(reason: str, diagnostic: Diagnostic, text: str = "") -> Failure:
    """Returns a diagnostic as a failure. `text` is what to say, if there is more than this diagnostic."""
    headline, _, rest = (text or str(diagnostic)).partition("\n")
    return Failure(reason, headline, rest, kind=diagnostic.kind)


def from_error(error: BaseException, has_run: bool = False) -> Failure:
    """Returns the failure for whatever an answer raised. One that `has_run` before lacks no GPU."""
    if isinstance(error, KernelError):
        reasons = {KernelFault: "fault", UnsupportedError: "unsupported"}
        reason = next((reason for kind, reason in reasons.items() if isinstance(error, kind)), "compile")
        failure = from_diagnostic(reason, error.diagnostic, str(error))
        failure.figure = error.figure
        if isinstance(error, KernelFault) and error.fault:
            failure.picture = failure_text.lanes(error.fault)
        return failure
    line = innermost_line(traceback.extract_tb(error.__traceback__))
    first, _, rest = traceback.format_exception_only(error)[0].strip()[:_MAX_CHARACTERS].partition("\n")
    headline = f"{f'{line}: ' if line else ''}solve raised {first}"
    details = line.quote() if line else "", textwrap.indent(rest, "    ")
    if not has_run and insists_on_a_gpu(error):
        advice = "This may well be right on a GPU, but it asks for more than Tilewise's stand-in for one has."
        return Failure("unsupported", headline, *details, advice, kind="device")
    if isinstance(error, MemoryError) and numpy_torch.is_installed():
        advice = "A browser has little memory, so this may be no mistake. Judge this answer in the notebook."
        return Failure("unsupported", headline, *details, advice, kind="memory")
    return Failure("exception", headline, *details)


def bad_output(
    problem: Problem, execution: Execution, name: str, got: Tensor, bad: NDArray[Any], origins: NDArray[Any]
) -> Failure:
    """Explains the first element of an output that is wrong, unwritten, or not by a kernel."""
    states = np.select(
        [~bad, origins == Origin.KERNEL, origins == Origin.KEPT], [RIGHT, WRONG, UNWRITTEN], NO_KERNEL
    )
    expected, at = problem.expected[name], int(bad.argmax())
    beside = {execution.labels.get(n, n): one for n, one in problem.tensors.items() if one.shape == got.shape}
    report = _report(execution, name, got, states, {**beside, "yours": got, "expected": expected})
    state, writer = states.flat[at], _writer(execution, name, got, at, states.flat[at])
    which, figure = _which(report.name, states == state), execution.figures.get("elements")
    if state == UNWRITTEN:
        advice = execution.explain_unwritten(report.name, got.numel())
        returned = execution.returned
        if (
            isinstance(returned, type(got))
            and returned.data_ptr() != got.data_ptr()
            and len(problem.expected) == 1
        ):
            advice = [f"solve returns a new tensor, but it must write into the {name} that it is given."]
        return _drawn(report, figure, "unwritten", f"No {execution.writer_noun} wrote {which}.", *advice)
    if state == NO_KERNEL:
        headline = f"No kernel computed this answer: {writer.name} wrote {which}."
        return _drawn(report, figure, "library", headline, _located(writer.line), execution.library_advice)
    value = got.flatten()[at].item()
    mine, right = _numbers(value, expected.flatten()[at].item())
    allowance = problem.allowance(name).flatten()[at].item()
    account = f"{writer.name} wrote {mine} to {report.name}[{_index(at, got.shape)}], which should be {right}"
    account += f" (give or take {allowance:.1g})." if allowance > 1e-36 else "."
    account = (
        str(Diagnostic("wrong", writer.line, account)) if writer.line else account[0].upper() + account[1:]
    )
    why = _why_wrong(problem, name, execution.labels, value, at)
    if math.isnan(value):
        why = (
            "NaN never passes. It comes from arithmetic such as 0 / 0 or inf - inf, or from loading memory "
            f"that nothing has written. {_UNUSUAL.get(problem.case.edge or '', execution.nan_advice)}"
        )
    headline = f"Wrong {'values' if (states == state).sum() > 1 else 'value'} in {which}."
    errors = (got.cpu().double() - expected).abs() / problem.allowance(name)
    more = execution.explain_wrong(errors.flatten()[bad.ravel()].max().item())
    return _drawn(report, figure, "wrong", headline, account, why, more)


def input_changed(
    problem: Problem, execution: Execution, name: str, now: Tensor, changed: NDArray[Any]
) -> Failure:
    """Explains a change to an input."""
    report = _report(execution, name, now, changed * CHANGED, {"before": problem.tensors[name], "after": now})
    writer = _writer(execution, name, now, int(changed.argmax()), CHANGED)
    which = f"{_which(report.name, changed)} {'differ' if changed.sum() > 1 else 'differs'}"
    headline = f"The input {report.name} must come back unchanged, but {which}."
    blame = f"It was changed by {writer.name}. {_located(writer.line)}".strip()
    advice = (
        "Write only to the output. Are the launch's arguments in the same order as the kernel's parameters?"
    )
    return _drawn(report, None, "input-changed", headline, blame, advice)


def not_by_kernels(execution: Execution) -> Failure:
    """Explains right values that the launches only pass on."""
    how = (
        "The values are right, but the launches alone do not produce them: they pass on work done elsewhere."
    )
    blame = "Look for NumPy or plain Python at work on the data."
    if execution.library_calls and (first := execution.library_calls[0]).line:
        blame = str(Diagnostic("library", first.line, f"this runs {first.name}."))
    return Failure("library", "No kernel computed this answer.", how, blame, execution.library_advice)


def copied_to_host(copy: Copy) -> Failure:
    """Explains a copy that takes data away from the kernels."""
    problem = "this copies data to the host, but kernels must do the work."
    return from_diagnostic("library", Diagnostic("library", copy.line, problem))


def input_copied(copy: Copy) -> Failure:
    """Explains a copy that the exercise forbids."""
    advice = "A copy reads and writes every element once more. Let the kernel read the input where it lies."
    headline = "The launcher copies an input, which this exercise forbids."
    return Failure("rule", headline, _located(copy.line), advice)


def traffic_of(execution: Execution) -> Traffic:
    """Returns the bytes that each launch moved, and then those of all the copies."""
    ops = [
        EagerOp(one.kernel, one.counts.bytes_loaded, one.counts.bytes_stored) for one in execution.launches
    ]
    if copied := sum(copy.bytes_moved for copy in execution.copies):
        ops.append(EagerOp(f"{execution.copies[0].maker}'s copies", copied // 2, copied - copied // 2))
    return Traffic(tuple(ops))


def over_budget(execution: Execution, traffic: Traffic, budget: int) -> Failure:
    """Shows where the bytes went."""
    rows = [("", "bytes read", "bytes written")]
    rows += [(op.name[:28], f"{op.bytes_read:,}", f"{op.bytes_written:,}") for op in traffic.ops[:12]]
    more = f"\nand {len(traffic.ops) - 12} more" if len(traffic.ops) > 12 else ""
    return Failure(
        "budget",
        f"The values are right, but they take {traffic.bytes_moved:,} bytes of traffic, and the budget is "
        f"{budget:,}.",
        "Look for an element that is loaded twice, or a result that is stored only to be loaded again.",
        picture=text_table(rows, "<>") + more,
        figure=FigureRequest("budget", (traffic, budget, execution.provenance)),
    )


def too_many_cycles(execution: Execution, allowed: int) -> Failure:
    """Shows where the cycles went."""
    took = f"{execution.cycles:,} modelled cycles"
    headline = f"The result is right, but it takes {took}, and {allowed:,} are allowed."
    return Failure("budget", headline, execution.explain_cycles(), figure=execution.figures.get("cycles"))


def check_programs(allowed: int | None, programs: int, noun: str) -> None:
    """Raises Failure if the exercise limits the programs that an answer launches, and there are more."""
    if allowed is not None and programs > allowed:
        raise Failure("rule", f"solve launched {count(programs, noun)}, but may use {allowed:,}.")


def refused_at_size(error: BaseException) -> Failure:
    """Explains an error in a case that was only counted."""
    failure = from_error(error, has_run=True)
    failure.details.append(_COUNTED)
    return failure


def not_covered(answer: Answer, coverage: Coverage, elements: int) -> Failure:
    """Explains a grid that is too small for a case that was only counted."""
    if not coverage.programs:
        headline = f"No kernel computed this answer: at this size, solve runs no {answer.program_noun}."
        return Failure("library", headline, _COUNTED)
    headline = (
        f"A grid of {count(coverage.programs, answer.program_noun)} writes at most {coverage.elements:,.0f} "
        f"of the {elements:,} elements."
    )
    return Failure("unwritten", headline, answer.grid_advice, _COUNTED)


def _why_wrong(problem: Problem, name: str, labels: Mapping[str, str], value: float, at: int) -> str:
    case, shape, expected = problem.case, problem.expected[name].shape, problem.expected[name].flatten()
    right = expected[at].item()
    if case.edge:  # Ordinary values passed at this size, so these are the cause.
        return _UNUSUAL[case.edge]
    if case.layout != "contiguous":
        strides = ", ".join(f"{n} has strides {one.stride()}" for n, one in problem.tensors.items())
        return f"Neighbouring elements are not neighbours in memory here: {strides}."
    if expected.is_floating_point() and value:
        elsewhere = ((expected - value).abs() <= problem.allowance(name).flatten()).nonzero()
        if len(elsewhere) == 1 and expected.numel() < 10_000:
            home = f"{labels.get(name, name)}[{_index(int(elsewhere[0]), shape)}]"
            return f"That value belongs in {home}, so check the offsets of the loads and the store."
        for other, tensor in problem.tensors.items():
            if tensor.shape == shape and tensor.flatten()[at].item() == value:
                return f"That is just {labels.get(other, other)}[{_index(at, shape)}], unchanged."
        if abs(value - right) < 0.004 * abs(right):
            return "It is close, so check the constants, and that no step is made in a narrower dtype."
    return _UNUSUAL.get(case.values, "")


def _writer(execution: Execution, name: str, tensor: Tensor, index: int, state: Any) -> Writer:
    """A change that nothing saw was made behind torch's back."""
    writer = execution.writer(name, tensor, index)
    return UNSEEN if writer == NOBODY and state == CHANGED else writer


def _located(line: Line | None) -> str:
    return f"That is at {line}:\n{line.quote()}".strip() if line else ""


def _index(flat: int, shape: tuple[int, ...]) -> str:
    return ", ".join(map(str, np.unravel_index(flat, tuple(shape) or (1,))))


def _which(name: str, flags: NDArray[Any]) -> str:
    """Names the flagged elements, as in `c[3], c[8] to c[11] and 5 more (10 of 100 elements)`."""
    found = np.flatnonzero(flags)
    if flags.ndim > 1:
        runs = [found[:1]]
    else:
        runs = np.split(found, (np.flatnonzero(np.diff(found) > 1) + 1)[:_MAX_RUNS])[:_MAX_RUNS]
    ends = [dict.fromkeys(f"{name}[{_index(at, flags.shape)}]" for at in (run[0], run[-1])) for run in runs]
    listed, rest = ", ".join(map(" to ".join, ends)), len(found) - sum(map(len, runs))
    share = f" ({len(found):,} of {flags.size:,} elements)" if flags.size > 1 else ""
    return listed + (f" and {rest:,} more" if rest else "") + share


def _numbers(*values: float) -> list[str]:
    """Formats numbers with four digits, or as many more as it takes to tell them apart."""
    for digits in range(4, 11):
        texts = [f"{value:.{digits}g}" if isinstance(value, float) else str(value) for value in values]
        if len(set(texts)) == len(texts):
            break
    return [text.replace("nan", "NaN") for text in texts]


def _report(
    execution: Execution, name: str, tensor: Tensor, states: NDArray[Any], rows: Mapping[str, Tensor]
) -> TensorReport:
    states = np.asarray(states, np.uint8)
    first = max(0, min(int((states != RIGHT).argmax()) - 2, states.size - _CLOSE_UP))
    flat = [one.detach().flatten()[first : first + _CLOSE_UP].tolist() for one in rows.values()]
    elements = []
    for at, column in enumerate(zip(*flat, strict=True), first):
        state, texts = int(states.flat[at]), [_numbers(value)[0] for value in column]
        if state in (WRONG, CHANGED):
            texts[-2:] = _numbers(*column[-2:])
        writer, values = _writer(execution, name, tensor, at, state), dict(zip(rows, texts, strict=True))
        elements.append(Element(_index(at, states.shape), state, values, writer))
    return TensorReport(execution.labels.get(name, name), states, first, elements, execution.provenance)


def _drawn(report: TensorReport, figure: FigureRequest | None, reason: str, *text: str) -> Failure:
    figure = figure or FigureRequest("elements", report)
    return Failure(reason, *text, picture=failure_text.elements(report), figure=figure)
