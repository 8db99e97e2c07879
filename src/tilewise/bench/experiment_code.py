"""Picks out the code of one experiment. It reads the files and imports none, so it needs no Triton."""

import ast
from collections.abc import Iterable
from pathlib import Path


def _definitions(tree: ast.Module) -> dict[str, ast.stmt]:
    """Returns the module's functions, classes and constants, by name."""
    found: dict[str, ast.stmt] = {}
    for statement in tree.body:
        match statement:
            case (
                ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.AnnAssign(target=ast.Name(id=name))
            ):
                found[name] = statement
            case ast.Assign(targets=[target]):
                found |= {node.id: statement for node in ast.walk(target) if isinstance(node, ast.Name)}
    return found


def _needed(tree: ast.Module, names: Iterable[str]) -> list[ast.stmt]:
    """Returns the definitions of `names` and of all that they use in the module, in the file's order."""
    definitions, waiting, needed = _definitions(tree), list(names), []
    while waiting:
        if (statement := definitions.pop(waiting.pop(), None)) and statement not in needed:
            needed.append(statement)
            nodes = list(ast.walk(statement))
            local = {node.arg for node in nodes if isinstance(node, ast.arg)}
            local |= {
                node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
            }
            waiting += {node.id for node in nodes if isinstance(node, ast.Name)} - local
    return sorted(needed, key=lambda statement: statement.lineno)


def _used_from(sibling: str, tree: ast.Module, statements: Iterable[ast.stmt]) -> set[str]:
    """Returns the names that the statements take from the module `sibling`, in the same folder."""
    imports = [node for node in tree.body if isinstance(node, ast.ImportFrom) and node.module == sibling]
    imported = {alias.asname or alias.name: alias.name for node in imports for alias in node.names}
    used = set()
    for node in (node for statement in statements for node in ast.walk(statement)):
        match node:
            case ast.Attribute(value=ast.Name(id=module), attr=name) if module == sibling:
                used.add(name)
            case ast.Name(id=name) if name in imported:
                used.add(imported[name])
    return used


def _text(source: str, statements: Iterable[ast.stmt]) -> str:
    lines, parts = source.splitlines(), []
    for statement in statements:
        first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
        parts.append("\n".join(lines[first - 1 : statement.end_lineno]))
    return "\n\n".join(parts)


def read(module: Path, function: str, kernel_file: Path | None) -> dict[Path, str]:
    """Returns, for each file, the code that `function` needs from it.

    A CUDA file is given whole, and so is a kernel that only another process runs. A missing file is left out,
    since a record can be read without it.
    """
    if not module.is_file():
        return {}
    source = module.read_text("utf-8")
    tree = ast.parse(source)
    statements = _needed(tree, [function])
    code = {module: _text(source, statements)}
    if kernel_file and kernel_file.is_file():
        kernel = kernel_file.read_text("utf-8")
        if kernel_file.suffix == ".py" and (used := _used_from(kernel_file.stem, tree, statements)):
            kernel = _text(kernel, _needed(ast.parse(kernel), used))
        code[kernel_file] = kernel.strip()
    return {path: text for path, text in code.items() if text}
