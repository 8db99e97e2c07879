"""Runs an autotuner's other configurations beside its chosen one, since a GPU may choose any of them."""

import contextlib
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tilewise.core.checks import setting
from tilewise.core.emulation import totals
from tilewise.emulator.engine.plan import ANY_TENSOR
from tilewise.emulator.engine.sampling import has_sampled
from tilewise.emulator.host import agreement, launch
from tilewise.emulator.host.compiled import CompiledKernel
from tilewise.emulator.host.tensors import element_type, read_bits, write_bits
from tilewise.emulator.numerics import Array
from tilewise.emulator.wording import diagnose, plural
from tilewise.errors import Diagnostic, KernelFault, UnsupportedError


@dataclass(frozen=True)
class Trial:
    """One configuration, compiled for one launch."""

    config: str
    compiled: CompiledKernel
    start: Callable[[], Any]


def with_config(diagnostic: Diagnostic, config: str) -> Diagnostic:
    """Returns the diagnostic with the configuration named at the end of its advice."""
    return replace(diagnostic, advice=f"{diagnostic.advice}\nThe autotuner was trying {config}.".lstrip())


def run_all(trials: Sequence[Trial], start: Callable[[], Any]) -> Any:
    """Makes the real launch, and then tries the other configurations on what the tensors held before it.

    Args:
        trials: The chosen configuration, then the others.
        start: Makes the real launch. Its result is returned, and the tensors end as it left them.
    """
    # What a kernel writes through a table of pointers could not be put back.
    if len(trials) < 2 or any(one.compiled.plan.touches[ANY_TENSOR] - {"load"} for one in trials):
        return start()
    tensors = {one.name: one.value for one in trials[0].compiled.inputs if one.dtype.is_ptr()}
    before, loaded_before = read_bits(tensors), totals["loaded"]
    warnings: list[Diagnostic] = []
    with setting(launch.WARNED, warnings):
        result = start()
    kept, loaded = read_bits(tensors), totals["loaded"] - loaded_before
    try:
        # Two configurations of a sampled launch would run different parts of it.
        for trial in itertools.takewhile(lambda _: not has_sampled(), trials[1:]):
            write_bits(tensors, before)
            try:
                trial_loaded, found = _try(trial)
            except UnsupportedError:  # Small blocks may take it past the emulator's limits.
                continue
            if not warnings and not found and not has_sampled():
                outcomes = (kept, loaded), (read_bits(tensors), trial_loaded)
                found = _compare((trials[0], trial), tensors, before, outcomes)
            known = {(one.kind, one.place) for one in warnings}
            warnings += [one for one in found if (one.kind, one.place) not in known]
    finally:
        write_bits(tensors, kept)
    for diagnostic in warnings:
        launch.warn(diagnostic)
    return result


def _try(trial: Trial) -> tuple[int, list[Diagnostic]]:
    """Runs a configuration unobserved. Returns how many elements it loaded, and its warnings."""
    with launch.unobserved(), contextlib.redirect_stdout(None):
        loaded_before = totals["loaded"]
        try:
            trial.start()
        except KernelFault as error:
            named = KernelFault(with_config(error.diagnostic, trial.config), error.fault)
            named.launch = error.launch
            raise named from None
        warnings = [with_config(one, trial.config) for one in launch.WARNED.get() or ()]
        return totals["loaded"] - loaded_before, warnings


def _compare(
    pair: tuple[Trial, Trial],
    tensors: dict[str, Any],
    before: dict[str, Array],
    outcomes: Sequence[tuple[dict[str, Array], int]],
) -> list[Diagnostic]:
    """Returns a warning about the first tensor on which two configurations disagree, if there is one."""
    plans = [trial.compiled.plan for trial in pair]
    unequal = [name for name in tensors if not np.array_equal(outcomes[0][0][name], outcomes[1][0][name])]
    if not unequal or not all(map(agreement.is_repeatable, plans)):
        return []
    types = {name: element_type(tensor) for name, tensor in tensors.items()}
    inputs = [name for name in tensors if types[name].is_floating() and name not in unequal]
    scale = max(
        (agreement.largest(agreement.numbers(before[name], types[name])) for name in inputs), default=0
    )
    for name in unequal:
        first, second = (agreement.Outcome(bits[name], loaded) for bits, loaded in outcomes)
        at = agreement.differences(before[name], first, second, types[name], plans, scale)
        if len(at):
            a, b = (
                f"{agreement.numbers(outcome.bits[at[:1]], types[name])[0]:.6g} with ({trial.config})"
                for outcome, trial in zip((first, second), pair, strict=True)
            )
            problem = (
                f"the autotuner's configurations disagree on {plural(len(at), 'element')} of {name}: "
                f"{name}[{at[0]}] is {a}, but {b}"
            )
            fix = (
                "A GPU keeps the fastest, right or wrong. Check that the grid and the loops follow each one."
            )
            return [diagnose("autotune", pair[0].compiled.line, problem, fix)]
    return []
