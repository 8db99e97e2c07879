"""Works out, from their text, which of a page's cells can run in a browser, and what each needs first.

The unit is the statement. So a cell that needs an earlier cell's tensor does not wait for that cell's
figure, and it can use one line of a cell that cannot run.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tilewise.browser import limits, statements
from tilewise.browser.statements import Statement


@dataclass(frozen=True)
class CellPlan:
    """What the page can do with one cell."""

    reason: str
    """What it needs and the page lacks, such as `TileLang`. It is empty if the cell can run."""
    needs: tuple[int, ...]
    """The earlier cells that it uses, directly or through others, by their positions from 0."""

    @property
    def runnable(self) -> bool:
        return not self.reason


class Origin(NamedTuple):
    """The steps that give a name its value."""

    binder: Step | None = None
    changers: tuple[Step, ...] = ()
    """Later steps that may have written to the value. One that cannot run, or fails, is left out."""


@dataclass(eq=False)
class Step:
    """A statement in its place on the page."""

    cell: int
    position: int
    """Among the cell's statements."""
    statement: Statement
    inputs: dict[str, Origin]
    binds: set[str]
    may_change: set[str]
    lacks: str
    """What it needs and the page lacks."""
    key: str
    """It changes when its cell is edited, or a cell that gives it a value."""
    ancestors: frozenset[str]
    """The keys of the steps that bind its inputs, of those that bind theirs, and so on."""
    carries: list[Statement]
    """The statements whose functions its values may hold."""


def plan(sources: Sequence[str]) -> list[CellPlan]:
    """Returns a plan for each of a page's code cells, given their sources in order."""
    plans = []
    for index, steps in enumerate(read_page(sources)):
        needs = {step.cell for step in missing_steps(steps, History())} - {index}
        plans.append(CellPlan(next((step.lacks for step in steps if step.lacks), ""), tuple(sorted(needs))))
    return plans


def read_page(sources: Sequence[str]) -> list[list[Step]]:
    """Returns each cell's steps, as they would be in a run from top to bottom."""
    reader = _PageReader()
    return [reader.read_cell(index, source) for index, source in enumerate(sources)]


class _PageReader:
    def __init__(self) -> None:
        self._origins: dict[str, Origin] = {}
        self._imports: dict[str, str] = {}

    def read_cell(self, cell: int, source: str) -> list[Step]:
        return [self._read(cell, source, *numbered) for numbered in enumerate(statements.parse(source))]

    def _read(self, cell: int, source: str, position: int, statement: Statement) -> Step:
        inputs, carried = self._inputs(statement.reads)
        binders = [origin.binder for _, origin in sorted(inputs.items()) if origin.binder]
        lacks = limits.lacking(statement, self._imports)
        # A function is of no use if what it calls cannot run.
        called = [origin.binder for origin in self._inputs(statement.reads_later)[0].values()]
        lacks = lacks or next((one.lacks for one in (*binders, *called) if one and one.lacks), "")
        # An exercise repeats the chapter's imports, and no cell should come to need it for those.
        repeated = {name for name, full in statement.imports.items() if self._imports.get(name) == full}
        changed = statement.may_change.union(*(one.changes_later for one in carried))
        changed |= {name for name, (one, _) in inputs.items() if one and one.statement.makes_generator}
        key = hashlib.sha256(ascii([cell, position, source, [one.key for one in binders]]).encode())
        step = Step(
            cell,
            position,
            statement,
            inputs,
            statement.binds - repeated,
            set(filter(self._is_data, changed - statement.binds)),
            lacks,
            key.hexdigest(),
            frozenset(one.key for one in binders).union(*(one.ancestors for one in binders)),
            [statement, *carried] if statement.reads_later else carried,
        )
        self._record(step)
        return step

    def _inputs(self, reads: Iterable[str]) -> tuple[dict[str, Origin], list[Statement]]:
        """Returns the origins of these names and of all that their functions read, and those functions."""
        inputs: dict[str, Origin] = {}
        carried: dict[Statement, None] = {}
        waiting = sorted(reads)
        while waiting:
            if (name := waiting.pop()) not in inputs:
                origin = inputs[name] = self._origins.get(name, Origin())
                for step in filter(None, (origin.binder, *origin.changers)):
                    for function in step.carries:
                        carried[function] = None
                        waiting += sorted(function.reads_later)
        return inputs, list(carried)

    def _is_data(self, name: str) -> bool:
        binder = self._origins.get(name, Origin()).binder
        is_data = binder is not None and not binder.statement.is_code and name not in self._imports
        return is_data or name == statements.SETTINGS

    def _record(self, step: Step) -> None:
        for name in step.binds:
            self._origins[name] = Origin(step)
            if name not in step.statement.reads:  # `os.environ[name] = value` leaves `os` a module.
                self._imports.pop(name, None)
        self._imports |= step.statement.imports
        for name in () if step.lacks else step.may_change:
            binder, changers = self._origins.get(name, Origin())
            self._origins[name] = Origin(binder, (*changers, step))


class History:
    """Which steps have given the names in a namespace their values."""

    def __init__(self, held: Mapping[str, Origin] | None = None) -> None:
        self._held = dict(held or {})

    def copy(self) -> History:
        return History(self._held)

    def record(self, step: Step, succeeded: bool = True) -> None:
        """Notes that a step has run. After a failure, the names that it binds may hold anything."""
        if step.binds and not step.statement.is_code:
            # It may have drawn new random numbers, so what was made from its last run no longer fits.
            for name, held in list(self._held.items()):
                if any(step.key in one.ancestors for one in (held.binder, *held.changers) if one):
                    self.forget(name)
        for name in step.binds:
            self._held[name] = Origin(step if succeeded else None)
        for name in step.may_change:
            binder, changers = self._held.get(name, Origin())
            self._held[name] = Origin(binder, (*(one for one in changers if one.key != step.key), step))

    def forget(self, name: str) -> None:
        self._held.pop(name, None)

    def missing(self, step: Step) -> Iterator[Step]:
        """Yields the steps that must run for `step` to find its inputs as in a run from top to bottom."""
        for name, (binder, changers) in step.inputs.items():
            held = self._held.get(name, Origin())
            changed_by = {one.key for one in held.changers}
            is_stale = not held.binder or not binder or held.binder.key != binder.key
            if binder and (is_stale or not changed_by <= {one.key for one in changers}):
                yield from (binder, *changers)
            else:
                # A seed goes with the rest of its cell.
                yield from (one for one in changers if one.key not in changed_by or one.cell == step.cell)


def missing_steps(steps: Sequence[Step], history: History) -> list[Step]:
    """Returns the steps of earlier cells that must run before a cell's `steps`, in the page's order."""
    chosen: set[Step] = set()
    while True:
        # Running one step may rebind a name that another had ready, so go on until nothing is added.
        ordered = sorted(chosen, key=lambda step: (step.cell, step.position))
        trial, wanted = history.copy(), set[Step]()
        for step in (*ordered, *steps):
            wanted.update(trial.missing(step))
            trial.record(step)
        if not (wanted := wanted - chosen - set(steps)):
            return ordered
        chosen |= wanted
