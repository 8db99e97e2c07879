"""Runs an answer on one case, and makes every check of it. The checks are the same in every language."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from tilewise import numpy_torch
from tilewise.core.execution import Answer, Execution, Origin
from tilewise.core.failure import Failure
from tilewise.judge import findings
from tilewise.judge.spec import Case, Computation

if TYPE_CHECKING:
    from tilewise.judge.problem import Problem

MAX_REPLAYED_ELEMENTS = 2**22
"""A replay doubles a case's time and memory, and smaller cases have shown how the answer works."""
MAX_REPLAYED_IN_BROWSER = 2**20


def check_case(answer: Answer, problem: Problem, config: int = 0, detailed: bool = False) -> Execution:
    """Returns what the answer did, or raises Failure.

    Args:
        answer: What to run.
        problem: The case and its data.
        config: Which of its configurations an autotuner takes.
        detailed: Whether to check the exercise's rule.
    """
    execution, outputs = _run(answer, problem, config, detailed)
    largest = MAX_REPLAYED_IN_BROWSER if numpy_torch.is_installed() else MAX_REPLAYED_ELEMENTS
    if execution.replay and not problem.spec.own_code and problem.case.elements <= largest:
        other = type(problem)(problem.spec, problem.case, problem.device, variant=1)
        if not execution.replay(other.tensors) or any(other.wrong(*each).any() for each in outputs.items()):
            # The kernels may just be wrong for the new values, which a whole call will show.
            _run(answer, other, config, detailed)
            raise findings.not_by_kernels(execution)
    return execution


def check_diagnostics(execution: Execution) -> None:
    """Raises Failure if the answer raised, faulted or was warned."""
    if execution.error:
        raise findings.from_error(execution.error)
    if execution.warnings:
        raise findings.from_diagnostic("warning", execution.warnings[0])


def check_values(
    problem: Problem, execution: Execution, inputs: Mapping[str, Any], outputs: Mapping[str, Any]
) -> None:
    """Raises Failure unless the inputs are unchanged, and kernels gave the outputs their right values."""
    for name, now in inputs.items():
        if name not in outputs and (changed := problem.changed(name, now)).any():
            raise findings.input_changed(problem, execution, name, now, changed)
    for name, got in outputs.items():
        bad = problem.wrong(name, got)
        origins = np.asarray(execution.origins(name, got))
        origins = origins.reshape(bad.shape) if origins.ndim else origins
        if problem.spec.own_code:
            origins = np.where(origins == Origin.LIBRARY, Origin.KERNEL, origins)
        if (bad := np.asarray(bad | (origins == Origin.LIBRARY))).any():
            raise findings.bad_output(problem, execution, name, got, bad, origins)


def _run(answer: Answer, problem: Problem, config: int, detailed: bool) -> tuple[Execution, dict[str, Any]]:
    call = dataclasses.replace(problem.call(answer.form), config=config, detailed=detailed)
    execution = answer.run(call)
    try:
        check_diagnostics(execution)
        outputs = problem.outputs(call, execution.returned)
        check_values(problem, execution, call.inputs, outputs)
        programs = sum(math.prod(launch.grid) for launch in execution.launches)
        findings.check_programs(problem.spec.max_programs, programs, answer.program_noun)
        _check_demands(problem.spec, problem.case, execution, detailed)
    except Failure as failure:
        failure.details += [execution.note] if execution.note else []
        raise
    return execution, outputs


def _check_demands(spec: Computation, case: Case, execution: Execution, detailed: bool) -> None:
    """Checks what the statement asks beyond the values."""
    if spec.own_code:
        return
    # With no tensor among the inputs, a replay cannot tell a kernel's own work from a library's.
    if execution.reads_library_data:
        raise findings.not_by_kernels(execution)
    for copy in execution.copies:
        if copy.to_host:
            raise findings.copied_to_host(copy)
        if copy.of_input and not spec.copies:
            raise findings.input_copied(copy)
    if detailed and spec.rule and (broken := spec.rule(case, execution.launches)):
        raise Failure("rule", broken)
    if spec.budget and (traffic := findings.traffic_of(execution)).bytes_moved > spec.budget(case):
        raise findings.over_budget(execution, traffic, spec.budget(case))
    if spec.cycles and (allowed := spec.cycles(case)) and execution.cycles > allowed:
        raise findings.too_many_cycles(execution, allowed)
