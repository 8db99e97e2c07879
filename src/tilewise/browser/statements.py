"""A cell as top-level statements, with the global names that each one reads and changes."""

import ast
import builtins
import functools
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field

from tilewise.core import cells
from tilewise.grading.names import Definition, find_names

SETTINGS = "<settings>"
"""Stands for state that has no name, such as the seed or a star import. Every statement reads it."""
_SETTERS = re.compile(r"(manual_)?seed|filterwarnings|simplefilter|set_(printoptions|default_\w+)")
_GENERATORS = re.compile(r"\b(default_rng|Generator|Random|RandomState)\(")
_BINDING = re.compile(r"^(?:(?:def|class)\s+(\w+)|(\w+)\s*=(?!=))", re.MULTILINE)


@dataclass(eq=False)
class Statement:
    """One top-level statement. A cell that is not valid Python is a single one, with no `node`."""

    node: ast.stmt | None
    text: str
    syntax: str = "python"
    reads: set[str] = field(default_factory=set)
    """Read when it runs, before it has bound them."""
    binds: set[str] = field(default_factory=set)
    """Bound, deleted or assigned into."""
    may_change: set[str] = field(default_factory=set)
    """Passed to a call that could write to them."""
    reads_later: set[str] = field(default_factory=set)
    """Read when a function that it defines is called."""
    changes_later: set[str] = field(default_factory=set)
    """Changed when a function that it defines is called."""
    imports: dict[str, str] = field(default_factory=dict)
    """For each name that it imports, the full name of what that is."""

    @property
    def is_code(self) -> bool:
        """Whether it imports or defines, and so makes no data."""
        return bool(self.imports) or isinstance(self.node, Definition)

    @property
    def makes_generator(self) -> bool:
        """Whether it makes a source of random numbers, which changes whenever it is used."""
        return not self.is_code and bool(_GENERATORS.search(self.text))


@functools.lru_cache(maxsize=256)
def parse(source: str) -> tuple[Statement, ...]:
    """Returns a cell's statements."""
    if source.lstrip().startswith("%%") and (magic := cells.split(source)):
        return (
            Statement(
                None, source, magic.syntax.name, binds=set(magic.syntax.outline(magic.source).functions)
            ),
        )
    try:
        with warnings.catch_warnings(action="ignore"):  # They are shown when the cell runs.
            return tuple(_statement(node, source) for node in ast.parse(source).body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        names = {defined or assigned for defined, assigned in _BINDING.findall(source)}
        return (Statement(None, source, binds=names),)


def _text(node: ast.stmt, source: str) -> str:
    if decorators := getattr(node, "decorator_list", None):
        return "\n".join(source.split("\n")[decorators[0].lineno - 1 : node.end_lineno])
    return ast.get_source_segment(source, node) or ""


def _statement(node: ast.stmt, source: str) -> Statement:
    statement = Statement(node, _text(node, source), reads={SETTINGS}, imports=dict(_imports(node)))
    whole = find_names(node, compile(ast.Module([node], []), "", "exec", dont_inherit=True))
    statement.reads |= _free_names(node) & whole.reads | set(_annotation_names(node))
    statement.binds = whole.binds | (whole.changes - {""})
    statement.reads_later, statement.changes_later = whole.reads_later, whole.changes_later
    if isinstance(node, ast.If | ast.While):
        statement.reads |= statement.binds  # They may keep their values.
    if not isinstance(node, Definition) or node.decorator_list:
        statement.reads |= whole.reads_later - whole.binds  # The function may be called at once.
    if not isinstance(node, Definition):
        statement.may_change = (whole.may_change | set(_arguments(node))) & statement.reads
    match node:
        case ast.Expr(ast.Call(ast.Attribute(attr=name))) if _SETTERS.fullmatch(name):
            statement.may_change.add(SETTINGS)
        case ast.ImportFrom("__future__") | ast.ImportFrom(names=[ast.alias("*")]):
            statement.may_change.add(SETTINGS)
    return statement


def _free_names(node: ast.stmt) -> set[str]:
    """Returns the names that are read before the statement binds them, as `trace` is not in `with ... as`."""
    free, bound = set[str](), set[str]()

    def visit(one: ast.AST) -> None:
        match one:
            case ast.Name(name, ast.Store()) | ast.ExceptHandler(name=str(name)):
                bound.add(name)
            case ast.Name(name) | ast.AugAssign(ast.Name(name)) if name not in bound:
                free.add(name)
        children = list(ast.iter_child_nodes(one))
        if isinstance(one, ast.Assign | ast.AnnAssign | ast.NamedExpr | ast.For):
            first = one.iter if isinstance(one, ast.For) else one.value
            children.sort(key=lambda child: child is not first)
        is_scope = isinstance(one, Definition | ast.Lambda | ast.comprehension)
        before = set(bound)
        for child in children:
            visit(child)
        if is_scope:
            bound.intersection_update(before)

    visit(node)
    return free


def _annotation_names(node: ast.stmt) -> Iterator[str]:
    """Python 3.14 evaluates these late and earlier ones at once, and the plan must not depend on which."""
    if isinstance(node, ast.FunctionDef):
        parameters = (one for one in ast.walk(node.args) if isinstance(one, ast.arg))
        for annotation in filter(None, (node.returns, *(one.annotation for one in parameters))):
            yield from (one.id for one in ast.walk(annotation) if isinstance(one, ast.Name))


def _arguments(node: ast.stmt) -> Iterator[str]:
    """Yields the names that are passed to a kernel, or to a function that may launch one."""
    for call in ast.walk(node):
        match call:
            case ast.Call(ast.Name(name)) if hasattr(builtins, name) or name == "display":
                pass
            case ast.Call(ast.Name() | ast.Subscript(), args, keywords):
                for value in (*args, *(keyword.value for keyword in keywords)):
                    while isinstance(value, ast.Subscript | ast.Attribute | ast.Starred):
                        value = value.value
                    if isinstance(value, ast.Name):
                        yield value.id


def _imports(node: ast.stmt) -> Iterator[tuple[str, str]]:
    if isinstance(node, ast.ImportFrom):
        yield from ((one.asname or one.name, f"{node.module}.{one.name}") for one in node.names)
    elif isinstance(node, ast.Import):
        for one in node.names:
            top = one.name.partition(".")[0]
            yield (one.asname, one.name) if one.asname else (top, top)
