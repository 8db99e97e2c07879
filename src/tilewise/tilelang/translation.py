"""Rewrites the parts of a kernel that mean something else to TileLang than to Python.

The result calls `control.py`, under the name `_control`, and finds its own lines in `_lines`.
"""

import ast
import copy
import inspect
import itertools
import weakref
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any

from tilewise.core.places import display_name
from tilewise.tilelang.errors import NotModelled
from tilewise.trace import Line

_PYTHON_LOOPS = ("enumerate", "zip", "items", "values", "keys", "reversed", "sorted")


@dataclass(frozen=True)
class Translation:
    """A function, ready to run on the model."""

    code: CodeType
    """Defines the function."""
    lines: dict[int, Line]
    """By their numbers, from the `def` on."""
    names: frozenset[str]
    """Every name that it reads."""
    declared: frozenset[str]
    """The parameters that a line in its body declares."""
    has_grid: bool
    """Whether it has a `T.Kernel` or a declaration itself, and so is no maker of a `T.prim_func`."""


_cache: weakref.WeakKeyDictionary[FunctionType, Translation] = weakref.WeakKeyDictionary()


def translate(function: FunctionType) -> Translation:
    """Returns the translation of a function, whose source Python must be able to find."""
    if function not in _cache:
        _cache[function] = _translate(function)
    return _cache[function]


def _translate(function: FunctionType) -> Translation:
    try:
        texts, first = inspect.getsourcelines(function)
    except OSError:
        raise NotModelled(f"The source of {function.__name__} must be in a file or a cell.") from None
    # Under `if`, an indented function parses as it is, whatever its comments and strings hold.
    is_indented = texts[0][0].isspace()
    definition: Any = ast.parse("if 1:\n" * is_indented + "".join(texts)).body[0]
    definition = ast.increment_lineno(
        definition.body[0] if is_indented else definition, first - 1 - is_indented
    )
    file = display_name(function.__code__.co_filename)
    lines = {n: Line(file, n, text.rstrip()) for n, text in enumerate(texts, first) if n >= definition.lineno}
    _strip(definition)
    names = frozenset(node.id for node in ast.walk(definition) if isinstance(node, ast.Name))
    parameters = [node.arg for node in ast.walk(definition.args) if isinstance(node, ast.arg)]
    rewriter = _Rewriter(parameters)
    unbound = [
        f"{name} = _control.Unbound({name!r})"
        for name in _assigned(definition.body)
        if name not in parameters
    ]
    definition.body = [*_parse(definition, "\n".join(unbound)), *rewriter.block(definition.body)]
    module = ast.fix_missing_locations(ast.Module([definition], []))
    code = compile(module, function.__code__.co_filename, "exec", dont_inherit=True)
    declared = frozenset(rewriter.declared)
    return Translation(code, lines, names, declared, rewriter.has_grid or bool(declared))


def _strip(definition: ast.FunctionDef) -> None:
    """Removes what Python has evaluated already."""
    arguments = definition.args
    definition.decorator_list, definition.returns, arguments.defaults = [], None, []
    arguments.kw_defaults = [None] * len(arguments.kwonlyargs)
    for node in ast.walk(arguments):
        if isinstance(node, ast.arg):
            node.annotation = None


def _assigned(nodes: Iterable[ast.AST]) -> list[str]:
    """Returns the names that statements assign, leaving out those of inner functions and comprehensions."""
    found: list[str] = []
    for node in nodes:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            found.append(node.id)
        elif not isinstance(node, ast.FunctionDef | ast.Lambda | ast.comprehension):
            found += _assigned(ast.iter_child_nodes(node))
    return list(dict.fromkeys(found))


def _parse(place: ast.AST, template: str, **parts: Any) -> list[Any]:
    """Returns statements at the line of `place`. Each name in capitals becomes its part of the tree."""

    class Filler(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            name = node.value if isinstance(node, ast.Expr) else node
            if isinstance(name, ast.Name) and name.id in parts:
                return parts[name.id]
            return self.generic_visit(ast.copy_location(node, place))

    module: ast.Module = Filler().visit(ast.parse(template))
    return module.body


def _expression(place: ast.AST, template: str, **parts: Any) -> Any:
    return _parse(place, template, **parts)[0].value


def _called(node: ast.AST) -> str:
    """Returns `Kernel` for `T.Kernel(...)` or `Kernel(...)`."""
    return getattr(node.func, "attr", getattr(node.func, "id", "")) if isinstance(node, ast.Call) else ""


class _Rewriter(ast.NodeTransformer):
    def __init__(self, parameters: Sequence[str]) -> None:
        self.parameters = parameters
        self.declared: list[str] = []
        self.has_grid = False
        self._serial = itertools.count()

    def block(self, statements: Sequence[ast.stmt]) -> list[ast.stmt]:
        rewritten = []
        for statement in statements:
            rewritten += _parse(statement, f"_control.at(_lines[{statement.lineno}])")
            result = self.visit(statement)
            rewritten += result if isinstance(result, list) else [result]
        return rewritten or [ast.Pass()]

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        """An inner macro is translated when it is called."""
        return node

    def _binding(self, target: ast.expr, updates: bool) -> tuple[ast.expr, list[ast.stmt]]:
        """Returns a target that assigns to stand-ins, and the statements that pass those on to its names."""
        target, bindings = copy.deepcopy(target), []
        for node in ast.walk(target):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                old = f", {node.id}" if updates and node.id != "_" else ""
                bindings.append(f"{node.id} = _control.bind({node.id!r}, _new_{node.id}{old})")
                node.id = f"_new_{node.id}"
        return self.visit(target), _parse(target, "\n".join(bindings))

    def visit_Assign(self, node: ast.Assign) -> list[ast.stmt]:
        targets, bindings = zip(*(self._binding(target, True) for target in node.targets), strict=True)
        value = _expression(node, "_control.loaded(VALUE)", VALUE=self.visit(node.value))
        return [ast.copy_location(ast.Assign(list(targets), value), node), *itertools.chain(*bindings)]

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        if not isinstance(node.target, ast.Name):
            return self.generic_visit(node)
        value = ast.BinOp(ast.Name(node.target.id, ast.Load()), node.op, node.value)
        return self.visit(ast.copy_location(ast.Assign([node.target], ast.copy_location(value, node)), node))

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        if node.value:
            return self.visit(ast.copy_location(ast.Assign([node.target], node.value), node))
        if not isinstance(node.target, ast.Name) or (name := node.target.id) not in self.parameters:
            return []
        self.declared.append(name)
        return _parse(node, f"{name} = _control.declare({name!r}, {name}, TYPE)", TYPE=node.annotation)

    def _scoped(
        self, node: ast.stmt, names: Sequence[str]
    ) -> tuple[list[ast.stmt], list[ast.stmt], list[ast.stmt]]:
        """Returns statements that save the names, that restore them, and that end those which changed."""
        saved = {name: f"_before_{next(self._serial)}" for name in names}
        save, restore, end = (
            _parse(node, "\n".join(template.format(name, before) for name, before in saved.items()))
            for template in ("{1} = {0}", "{0} = {1}", "{0} = _control.after_block('{0}', {0}, {1})")
        )
        return save, restore, end

    def _loop(self, node: ast.stmt, target: ast.expr | None, source: ast.expr, body: Any) -> list[ast.stmt]:
        """TileLang reads a loop's body once, so no iteration sees what the last one assigned to a name."""
        save, restore, end = self._scoped(node, _assigned(body))
        target, bindings = self._binding(target, False) if target else (ast.Name("_unused", ast.Store()), [])
        loop = ast.For(target, source, [*restore, *bindings, *self.block(body)], [])
        return [*save, ast.copy_location(loop, node), *end]

    def visit_For(self, node: ast.For) -> Any:
        source = self.visit(node.iter)
        if _called(node.iter) in ("", *_PYTHON_LOOPS):
            node.iter, node.body, node.orelse = source, self.block(node.body), self.block(node.orelse)
            return node
        source.func = _expression(node, "_control.iterate(SOURCE)", SOURCE=source.func)
        return self._loop(node, node.target, source, node.body)

    def visit_While(self, node: ast.While) -> list[ast.stmt]:
        source = _expression(node, "_control.while_(lambda: TEST)", TEST=self.visit(node.test))
        return self._loop(node, None, source, node.body)

    def visit_With(self, node: ast.With) -> Any:
        """`with T.Kernel(...) as bx` is a loop over the programs."""
        if _called(node.items[0].context_expr) != "Kernel":
            node.body = self.block(node.body)
            return node
        self.has_grid = True
        return self._loop(
            node, node.items[0].optional_vars, self.visit(node.items[0].context_expr), node.body
        )

    def visit_If(self, node: ast.If) -> list[ast.stmt]:
        save, _, end = self._scoped(node, _assigned([*node.body, *node.orelse]))
        branch = f"_branch_{next(self._serial)}"
        template = (
            f"with _control.Branch(TEST) as {branch}:\n"
            f"  if {branch}.takes(True): BODY\n"
            + f"  if {branch}.takes(False): OTHER\n" * bool(node.orelse)
            + f"if {branch}.is_dynamic: END\n" * bool(end)
        )
        parts = {
            "TEST": self.visit(node.test),
            "BODY": self.block(node.body),
            "OTHER": self.block(node.orelse),
        }
        return [*save, *_parse(node, template, END=end, **parts)]

    def visit_Break(self, node: ast.Break | ast.Continue) -> list[ast.stmt]:
        return [*_parse(node, "_control.leave()"), node]

    visit_Continue = visit_Break

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        node.test = _expression(node, "_control.holds(TEST)", TEST=self.visit(node.test))
        return node

    def _select(self, node: ast.expr, by_call: bool, *parts: ast.expr) -> Any:
        template = f"_control.select(TEST, lambda: CHOSEN, lambda: OTHER, {by_call})"
        return _expression(node, template, **dict(zip(("TEST", "CHOSEN", "OTHER"), parts, strict=True)))

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        self.generic_visit(node)
        return self._select(node, False, node.test, node.body, node.orelse)

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        self.generic_visit(node)
        return self._joined(node, "both" if isinstance(node.op, ast.And) else "either", node.values)

    def _joined(self, node: ast.expr, function: str, parts: Sequence[ast.expr]) -> Any:
        if len(parts) == 1:
            return parts[0]
        rest = self._joined(node, function, parts[1:])
        return _expression(node, f"_control.{function}(FIRST, lambda: REST)", FIRST=parts[0], REST=rest)

    def visit_Compare(self, node: ast.Compare) -> Any:
        self.generic_visit(node)
        pairs = zip([node.left, *node.comparators], node.ops, node.comparators, strict=False)
        return self._joined(
            node, "both", [ast.copy_location(ast.Compare(a, [op], [b]), node) for a, op, b in pairs]
        )

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        self.generic_visit(node)
        return (
            _expression(node, "_control.negate(TEST)", TEST=node.operand)
            if isinstance(node.op, ast.Not)
            else node
        )

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        def marked(index: ast.expr) -> Any:
            match index:
                case ast.UnaryOp(ast.USub(), ast.Constant(int())):
                    return _expression(index, "_control.FromTheEnd(INDEX)", INDEX=index)
                case ast.Tuple(indices):
                    index.elts = list(map(marked, indices))
            return index

        self.generic_visit(node)
        node.slice = marked(node.slice)
        return node

    def visit_Call(self, node: ast.Call) -> Any:
        match node.args:
            # A tile's layout is for the real compiler, and often made by it. So each is made only if needed.
            case [ast.Dict() as layouts] if _called(node) == "annotate_layout":
                layouts.values = [_expression(one, "lambda: LAYOUT", LAYOUT=one) for one in layouts.values]
        node.keywords = [keyword for keyword in node.keywords if keyword.arg != "loop_layout"]
        self.generic_visit(node)
        match node:
            case ast.Call(args=[_, _, _]) if _called(node) == "if_then_else":
                return self._select(node, True, *node.args)
            case ast.Call(ast.Attribute(value, "astype"), [dtype]):  # The model's integers may be Python's.
                return _expression(node, "_control.cast(VALUE, DTYPE)", VALUE=value, DTYPE=dtype)
        return node
