"""Python as the syntax of a language: Triton's, TileLang's and PTO's."""

from __future__ import annotations

import ast
import importlib
import inspect
import itertools
import linecache
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tilewise.core.fingerprint import fingerprint
from tilewise.core.syntax import Syntax

_serial = itertools.count()


class PythonSyntax(Syntax):
    """An answer is the function `solve`, and a kernel file's launcher is named after its folder."""

    name, title, suffix, comment, language = "python", "Python", ".py", "#", "triton"
    blank = "pass  # Your code here."

    def load(self, source: str, filename: str, first_line: int = 1) -> Any:
        source = "\n" * (first_line - 1) + source
        # `@triton.jit` reads a kernel's source back, so each text stays in the cache under a path of its own.
        path = f"answer-{next(_serial)}/{filename}"
        linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
        names: dict[str, Any] = {"__name__": "answer"}
        exec(compile(source, path, "exec", dont_inherit=True), names)
        if "solve" not in names:
            raise ValueError(f"{filename} defines no function named solve.")
        return names["solve"]

    def is_unedited(self, solve: Any, stub: str) -> bool:
        names = {**getattr(solve, "__globals__", {}), "solve": solve}
        try:
            for node in ast.parse(stub).body:
                match node:
                    case ast.FunctionDef(name=name):
                        function = names[name]
                        while inner := getattr(function, "fn", getattr(function, "func", None)):
                            function = inner  # What a toolchain's decorator has wrapped.
                        now = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
                        if ast.dump(now) != ast.dump(node):
                            return False
                    case ast.Assign(targets=[ast.Name(id=name)], value=value):
                        if repr(names[name]) != repr(eval(ast.unparse(value), names)):
                            return False
        except (AttributeError, NameError, KeyError, OSError, SyntaxError, TypeError):
            return False
        return True

    def load_kernel(self, path: Path) -> Callable[..., Any]:
        op = path.parent.name
        return getattr(importlib.import_module(f"tilewise.kernels.{op}.{path.stem}"), op)

    def fingerprint(self, path: Path) -> str:
        return fingerprint(path.read_bytes())


PYTHON = PythonSyntax()
