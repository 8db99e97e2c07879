"""Runs a page's cells in one namespace, as a notebook does, each after the statements that it needs."""

import ast
import builtins
import hashlib
import itertools
import linecache
import sys
import warnings
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from tilewise.browser import failures, planning
from tilewise.browser.outputs import Outputs
from tilewise.browser.planning import Step


class Notebook:
    """The page's namespace."""

    def __init__(self) -> None:
        self._module = ModuleType("__main__")
        self._history = planning.History()

    def run(self, source: str, earlier: Sequence[str] | None, outputs: Outputs) -> bool:
        """Runs a cell, and returns whether it ended without an error.

        Args:
            source: The cell's text.
            earlier: The text of every cell above it. With None, it runs in the namespace as that is.
            outputs: Where its results go.
        """
        sys.modules["__main__"] = self._module  # dataclasses and inspect look a class's module up.
        sources = [*(earlier or ()), source]
        steps = planning.read_page(sources)[-1]
        outputs.needs = [one.statement.text for one in planning.missing_steps(steps, planning.History())]
        name = "cell" if earlier is None else f"cell {len(sources)}"
        try:
            tree = parse(source, name)
            if not self._prepare(steps, sources, outputs):
                return False
            for step, node in zip(steps, tree.body, strict=True):
                if earlier is not None:
                    self._uncover_builtins(step)
                value = self._execute(step, node, source_path(source, name))
            if steps and value is not None and not _ends_in_semicolon(source, tree):
                outputs.display(value)
        except BaseException as error:  # It is the reader's code, and `sys.exit()` must not end the worker.
            failures.show(error, outputs)
            return False
        return True

    def _prepare(self, steps: Sequence[Step], sources: Sequence[str], outputs: Outputs) -> bool:
        """Runs what the steps need from earlier cells, with no output unless it fails."""
        for step in steps:
            for name, (binder, _) in step.inputs.items():
                if binder and binder.lacks and binder not in steps:
                    outputs.error(
                        f"This cell uses {name} from cell {binder.cell + 1}, and that needs {binder.lacks}. "
                        "Run it in the notebook."
                    )
                    return False
        missing = planning.missing_steps(steps, self._history)
        for cell, own in itertools.groupby(missing, lambda step: step.cell):
            outputs.send("progress", cell=cell + 1)
            source, name = sources[cell], f"cell {cell + 1}"
            for step in own:
                try:
                    with outputs.muted():
                        self._uncover_builtins(step)
                        node = step.statement.node or parse(source, name).body[0]
                        self._execute(step, node, source_path(source, name))
                except BaseException as error:
                    if any(step.key in one.ancestors for one in steps):
                        failures.show(error, outputs, f"This cell needs {name}, which failed:\n\n")
                        return False
        return True

    def _uncover_builtins(self, step: Step) -> None:
        """A later cell may have defined its own `sum`."""
        for name, origin in step.inputs.items():
            if not origin.binder and not name.startswith("_") and name in vars(builtins):
                vars(self._module).pop(name, None)
                self._history.forget(name)

    def _execute(self, step: Step, node: ast.stmt, path: str) -> Any:
        self._history.record(step, succeeded=False)
        tree: Any = ast.Expression(node.value) if isinstance(node, ast.Expr) else ast.Module([node], [])
        mode = "eval" if isinstance(node, ast.Expr) else "exec"
        value = eval(compile(tree, path, mode, self._future_flags(), dont_inherit=True), vars(self._module))
        self._history.record(step)
        return value

    def _future_flags(self) -> int:
        """Statements are compiled one by one, so `from __future__ import annotations` is carried over."""
        return getattr(vars(self._module).get("annotations"), "compiler_flag", 0)


def source_path(source: str, name: str) -> str:
    """Returns a made-up path that ends in `name`. `@triton.jit` and tracebacks read the source from it."""
    path = f"{failures.READER_FOLDER}/{hashlib.sha256(ascii(source).encode()).hexdigest()[:16]}/{name}"
    lines = [f"{line}\n" for line in source.replace("\r\n", "\n").split("\n")]
    linecache.cache[path] = len(source), None, lines, path
    return path


def parse(source: str, name: str) -> ast.Module:
    """Returns the source's tree. Raises SyntaxError, with a message of its own for IPython's commands."""
    try:
        tree = ast.parse(source, source_path(source, name))
        with warnings.catch_warnings(action="ignore"):  # They come again when it runs.
            compile(tree, source_path(source, name), "exec", dont_inherit=True)  # It finds a stray `return`.
    except SyntaxError as error:
        if (error.text or "").lstrip().startswith(("%", "!")):
            error.msg = "commands that start with % or ! work only in the notebook"
        raise
    return tree


def _ends_in_semicolon(source: str, tree: ast.Module) -> bool:
    last: Any = tree.body[-1]
    line = source.split("\n")[last.end_lineno - 1].encode()
    return line[last.end_col_offset :].lstrip().startswith(b";")
