"""Recognises a statement that needs something which the page lacks."""

import ast
import re
from collections.abc import Iterator, Mapping

from tilewise.browser.statements import Statement

_CUDA, _TILELANG, _COMPILER, _PYTORCH = "a CUDA compiler", "TileLang", "Triton's compiler", "PyTorch"
_BY_LANGUAGE = {"cuda": _CUDA, "tilelang": _TILELANG}
_BY_FULL_NAME = {
    _CUDA: r"tilewise\.cuda\.|torch\.utils\.cpp_extension|tilewise\.kernels\.\w+\.cuda_",
    _TILELANG: r"tilelang\.|tilewise\.tilelang\.(lower|count)$|tilewise\.kernels\.\w+\.tilelang_",
    _COMPILER: r"tilewise\.compiler\.",
    _PYTORCH: r"torch\.(autograd|library|compile|optim|profiler|nn\.[A-Z]\w*"
    r"|cuda\.(\w*[Ss]tream|\w*[Gg]raph))\b",
}
_AUTOGRAD_METHODS = ("backward", "requires_grad_")


def lacking(statement: Statement, imports: Mapping[str, str]) -> str:
    """Returns what the statement's own text needs, or nothing. `imports` has the imported names in force."""
    if statement.node is None:
        return _BY_LANGUAGE.get(statement.syntax, "")
    used = statement.reads | statement.reads_later  # A local variable may have the name of an import.
    return next(_needs(statement.node, {name: imports[name] for name in used & imports.keys()}), "")


def _needs(statement: ast.stmt, imports: Mapping[str, str]) -> Iterator[str]:
    for node in ast.walk(statement):
        match node:
            case ast.Call(func, keywords=keywords) if _full_name(func, imports).startswith("tilewise.bench."):
                for keyword in keywords:
                    if keyword.arg == "language" and not _full_name(func, imports).endswith(".recorded"):
                        language = keyword.value.value if isinstance(keyword.value, ast.Constant) else ""
                        yield from filter(None, [_BY_LANGUAGE.get(str(language))])
            case ast.Attribute(attr=name) if name in _AUTOGRAD_METHODS:
                yield _PYTORCH
            case ast.Name() | ast.Attribute() if name := _full_name(node, imports):
                yield from (need for need, pattern in _BY_FULL_NAME.items() if re.match(pattern, name))


def _full_name(node: ast.expr, imports: Mapping[str, str]) -> str:
    if isinstance(node, ast.Attribute):
        return (owner := _full_name(node.value, imports)) and f"{owner}.{node.attr}"
    return imports.get(node.id, "") if isinstance(node, ast.Name) else ""
