"""Evaluates an answer that computes tensors: on the CPU, then by counting, and only then on the GPU."""

import functools
from collections.abc import Iterator

from tilewise.core import languages
from tilewise.core.execution import Answer, Execution
from tilewise.core.failure import Failure
from tilewise.core.language import Feature, Language
from tilewise.judge import checks
from tilewise.judge.cases import Cases
from tilewise.judge.counting import Counter, Outline
from tilewise.judge.limits import Limits
from tilewise.judge.search import Search
from tilewise.judge.spec import Case, Computation
from tilewise.judge.trials import Evaluation, Trial
from tilewise.judge.verdict import Verdict


class ComputationEvaluation(Evaluation[Computation]):
    """Compares the outputs with the exercise's reference, and checks its other demands."""

    spec_type = Computation

    def __init__(self, spec: Computation, language: Language, limits: Limits | None) -> None:
        super().__init__(spec, languages.find(spec.language) if spec.language else language, limits)
        self._most_elements = self._launches = 0
        self._cycles_note = self._browser_note = ""
        self._notes: list[str] = []
        self._times: dict[str, float] = {}

    def features(self) -> list[Feature]:
        return self.spec.features(self.language.plan.first_blocks[0])

    def check_limits(self) -> None:
        for case in self.spec.cases(self.language.plan.first_blocks[0]):
            if self.limits and len(case.shape) < len(self.limits.sizes):
                raise ValueError(
                    f"the shape {case.shape} has fewer axes than the statement's [limits] has sizes"
                )

    def admit(self, guest: Language) -> None:
        # A rule reads the launches of its own language, and an exercise in any other is about that one.
        if self.language is not languages.default() or self.spec.language or self.spec.rule:
            raise self._wrong_language(guest)
        for feature in self.features():
            if feature not in guest.features | {Feature.TIMING}:
                problem = (
                    f"This exercise asks for {feature.value}, which the judge cannot check in {guest.title}."
                )
                raise Failure("signature", problem, f"Answer it in {self.language.title}.")
        self.language = guest

    def trials(self, solve: object, gpu: bool) -> Iterator[Trial]:
        language = self.language
        answer = language.bind(solve, self.spec.forms(Feature.RETURNS in language.features))
        cases = Cases(self.spec, self.limits, language.plan)
        search = Search(
            cases, language.plan, functools.partial(self._check, answer), Counter(self.spec, answer)
        )
        yield from search.trials()
        if search.left_out:
            self._browser_note = (
                f"A browser tries smaller cases. In Python the judge also runs one of "
                f"{search.left_out.elements:,} elements."
            )
        if self.cases_passed and not self._launches and self.spec.own_code:
            raise Failure("library", "solve launched no kernel in any case, so no kernel was verified.")
        if language.other_processor:
            self._notes = [f"Nothing ran on {language.other_processor}."]
        elif not gpu:
            self._notes = [f"Nothing was timed, because only {language.cpu_name} was asked for."]
        elif not (backend := language.backend()).gpu:
            self._notes = [f"Nothing was timed, because {backend.reason}."]
        else:
            from tilewise.judge.gpu_check import GpuCheck

            check = GpuCheck(self.spec, answer, backend.device)
            yield from check.trials(search.for_the_gpu(), Feature.TIMING in language.features)
            self._notes, self._times = check.notes, check.times

    def verdict(self, exercise: str) -> Verdict:
        headline = self.language.pass_headline.format(
            cases=self.cases_passed, cpu_name=self.language.cpu_name, elements=self._most_elements
        )
        headline += ", and within the byte budget." if self.spec.budget else "."
        details = tuple(filter(None, [self._cycles_note, self._browser_note, *self._notes]))
        return Verdict(exercise, "passed", headline, "", "", self.cases_passed, details, "", **self._times)

    def _check(self, answer: Answer, case: Case, config: int) -> tuple[Execution, Outline]:
        from tilewise.judge.problem import make_problem, one_thread

        detailed = self.spec.rule is not None and case.elements <= self.language.plan.detailed_elements
        with one_thread():
            problem = make_problem(self.spec, case, self.device or answer.device)
            execution = checks.check_case(answer, problem, config, detailed)
        self.cases_passed += 1
        self._launches += len(execution.launches)
        self._most_elements = max(self._most_elements, case.elements)
        if self.spec.cycles and (allowed := self.spec.cycles(case)):
            self._cycles_note = (
                f"At {case.name} it takes {execution.cycles:,} modelled cycles, of the {allowed:,} allowed."
            )
        shapes = {name: tuple(one.shape) for name, one in problem.expected.items()}
        dtypes = {name: problem.dtype(name) for name in shapes}
        stores_all = sum(one.counts.bytes_stored for one in execution.launches) >= problem.output_bytes()
        return execution, Outline(case, shapes, dtypes, len(execution.launches), stores_all)
