"""The judge's one loop, from an exercise and an answer in any language to a verdict."""

import runpy
from collections.abc import Callable
from typing import Any

from tilewise.core import languages, stand_in
from tilewise.core.failure import Failure
from tilewise.core.language import Language
from tilewise.errors import FigureRequest, KernelError
from tilewise.judge.catalog import Exercise
from tilewise.judge.findings import from_error
from tilewise.judge.kinds import KINDS
from tilewise.judge.spec import ExerciseError
from tilewise.judge.trials import Evaluation
from tilewise.judge.verdict import Verdict


def evaluate(exercise: Exercise, solve: Any, gpu: bool) -> tuple[Verdict, FigureRequest | None]:
    """Returns the verdict, and for most failures a figure."""
    verdict, figure = run(exercise.name, lambda: load(exercise), solve, gpu)
    if verdict and not verdict.cases_passed:
        raise ExerciseError(f"{exercise.folder / 'cases.py'} gives no case to judge an answer on.")
    return verdict, figure


def run(
    name: str, start: Callable[[], Evaluation[Any]], solve: Any, gpu: bool
) -> tuple[Verdict, FigureRequest | None]:
    """Does the same for any evaluation, of which `start` makes a fresh one."""
    with stand_in.lenient():
        failure = _first_failure(evaluation := start(), solve, gpu)
    if failure and failure.kind == "device" and not stand_in.is_active():
        from tilewise.stand_in.device import standing_in

        # In a notebook there is no stand-in device until an answer turns out to want one.
        with standing_in(), stand_in.lenient():
            evaluation = start()
            evaluation.device = None if stand_in.is_active() else "cuda"  # A real GPU that was set aside.
            failure = _first_failure(evaluation, solve, gpu)
    if failure:
        verdict = Verdict(
            name,
            "error" if failure.reason in ("signature", "unsupported") else "failed",
            failure.headline,
            failure.reason,
            failure.case,
            evaluation.cases_passed,
            tuple(failure.details),
            failure.picture,
        )
        return verdict, failure.figure
    return evaluation.verdict(name), None


def _first_failure(evaluation: Evaluation[Any], solve: Any, gpu: bool) -> Failure | None:
    try:
        if (language := language_of(solve, evaluation.language)) is not evaluation.language:
            evaluation.admit(language)
        for trial in evaluation.trials(solve, gpu):
            if failure := trial.run():
                return trial.shrink(failure)
    except Failure as refusal:
        return refusal
    except KernelError as error:  # The answer does not compile.
        return from_error(error)
    return None


def language_of(solve: Any, own: Language) -> Language:
    """An answer that no language recognises is Python."""
    default = own if own.syntax is languages.default().syntax else languages.default()
    # Triton comes last, since an answer in another language may borrow a helper such as `triton.cdiv`.
    candidates = sorted((own, *languages.available()), key=lambda one: one is languages.default())
    return next((one for one in candidates if one.recognises(solve)), default)


def load(exercise: Exercise) -> Evaluation[Any]:
    """Runs an exercise's `cases.py`. Raises ExerciseError if that is broken, or asks for too much."""
    path, kind = exercise.folder / "cases.py", KINDS[exercise.kind]
    try:
        spec = runpy.run_path(str(path)).get("EXERCISE")
        suits = isinstance(spec, kind.evaluation.spec_type)
        language = languages.find(exercise.syntax.language)
        evaluation = kind.evaluation(spec, language, exercise.limits) if suits else None
        features = evaluation.features() if evaluation else []
        if evaluation:
            evaluation.check_limits()
    except Exception as error:
        raise ExerciseError(f"{path}: {type(error).__name__}: {error}") from error
    if evaluation is None:
        raise ExerciseError(f"{path} must set EXERCISE to a {kind.evaluation.spec_type.__name__}.")
    language = evaluation.language
    if language.syntax is not exercise.syntax:
        raise ExerciseError(
            f"{path} is for {language.title}, so it needs a solution{language.syntax.suffix}."
        )
    if kind.needs and kind.needs not in features:
        raise ExerciseError(f"{path}: an exercise about {exercise.kind} needs {kind.needs.value}.")
    for feature in features:
        if feature not in language.features:
            raise ExerciseError(
                f"{path} asks for {feature.value}, which the judge cannot check in {language.title}."
            )
    return evaluation
