"""Runs an answer that has passed on the CPU again on the GPU, and times it there."""

import functools
from collections.abc import Iterator, Sequence

import torch

from tilewise import bench
from tilewise.bench import timer
from tilewise.core.emulation import totals
from tilewise.core.execution import Answer, Execution
from tilewise.core.failure import Failure
from tilewise.core.usage import charged_to_answer
from tilewise.judge import checks
from tilewise.judge.problem import Problem, make_problem
from tilewise.judge.spec import Case, Computation, Timed, call_by_name
from tilewise.judge.trials import Trial
from tilewise.launchers.poison import PoisonMode
from tilewise.viz.render import words

_ONLY_THERE = (
    "This answer passed on the CPU, so look for what only a GPU has, such as its limits and its rounding."
)


class GpuExecution(Execution):
    """A call on the GPU, which says nothing of who wrote what."""

    provenance = "Run on the GPU"


class GpuCheck:
    """Gives the trials on the GPU. Afterwards `notes` and `times` hold what the verdict says of them."""

    def __init__(self, spec: Computation, answer: Answer, device: str) -> None:
        self._spec, self._answer, self._device = spec, answer, device
        self.notes: list[str] = []
        self.times: dict[str, float] = {}
        """By the names of the verdict's fields."""

    def trials(self, cases: Sequence[Case], timed: bool) -> Iterator[Trial]:
        """Yields these cases, and then the exercise's timed one if `timed`."""
        timing = self._spec.timed if timed else None
        for case in [*cases, *([timing.case] if timing else [])]:
            timed_now = timing if timing and case is timing.case else None
            yield Trial(f"{case.name}, on the GPU", functools.partial(self._check, case, timed_now))
            if self.notes:
                return
        self.notes = [f"It is right on the {torch.cuda.get_device_name()} too."]
        self.notes[0] += "" if self._spec.own_code else " This exercise is not timed."

    def _check(self, case: Case, timed: Timed | None) -> None:
        emulated = totals["programs"]
        try:
            problem, arguments = self._run(case)
            if totals["programs"] != emulated:
                self.notes = ["Nothing was timed: this kernel runs on the emulator, although there is a GPU."]
            elif timed:
                self._time(problem, arguments, timed)
        except torch.OutOfMemoryError:
            self.notes = ["Nothing was timed: the GPU has too little free memory."]
        except bench.BenchError as error:
            self.notes = [f"Nothing was timed. {error}"]

    def _run(self, case: Case) -> tuple[Problem, dict[str, object]]:
        problem, execution = make_problem(self._spec, case, self._device), GpuExecution()
        call = problem.call(self._answer.form)
        try:
            with PoisonMode(), charged_to_answer():
                execution.returned = self._answer.solve(*call.arguments.values())
                torch.cuda.synchronize()
        except torch.OutOfMemoryError:
            raise
        except (Exception, SystemExit) as error:
            execution.error = error
        checks.check_diagnostics(execution)
        try:
            checks.check_values(problem, execution, call.inputs, problem.outputs(call, execution.returned))
        except Failure as failure:
            failure.details.append(_ONLY_THERE)
            raise
        return problem, {**problem.inputs, **call.inputs, **call.outputs}

    def _time(self, problem: Problem, arguments: dict[str, object], timed: Timed) -> None:
        """Times the answer in turn with its peer, and finds the time that the roofline predicts."""
        calls = {
            "answer": functools.partial(self._answer.solve, *(arguments[name] for name in self._answer.form)),
            "peer": functools.partial(call_by_name, timed.peer, arguments),
        }
        samples, ceilings = timer.time_in_turn(calls), bench.ceilings()[0]
        time_ms, peer_ms = samples["answer"].median_ms, samples["peer"].median_ms
        moved = sum(tensor.nbytes for tensor in problem.tensors.values()) + problem.output_bytes()
        half = any(tensor.dtype in (torch.float16, torch.bfloat16) for tensor in problem.tensors.values())
        rate, tflops = ceilings.bandwidth_gb_s, ceilings.fp16_tflops if half else ceilings.fp32_tflops
        floor_ms, roof = max(
            (moved / rate / 1e6, f"moving {words.size(moved)} at the {rate:,.0f} GB/s of a plain copy"),
            (timed.flops / tflops / 1e9, f"its arithmetic at {words.flop_rate(tflops)}"),
        )
        self.notes = [
            f"It is right on the {torch.cuda.get_device_name()} too. Measured there at {timed.case.name}, it "
            f"takes {words.duration(time_ms)}.",
            f"That is {floor_ms / time_ms:.0%} of the roofline's speed: {roof} would take "
            f"{words.duration(floor_ms)}. {timed.peer_name} takes {words.duration(peer_ms)}, so yours runs "
            f"at {peer_ms / time_ms:.2f} × its speed.",
        ]
        self.times = {"time_ms": time_ms, "peer_time_ms": peer_ms, "roofline_share": floor_ms / time_ms}
