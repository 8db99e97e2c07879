"""Expressions. Constants are evaluated as Python; anything with a run-time operand becomes operations."""

import ast
import functools
import inspect
import math
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from tilewise.emulator import language
from tilewise.emulator.constants import ConstexprFunction, constexpr
from tilewise.emulator.dtypes import int1
from tilewise.emulator.frontend import debugging, names
from tilewise.emulator.frontend.source import JitSource
from tilewise.emulator.frontend.structure import PythonTuple, tensors_in
from tilewise.emulator.ir import Refusal, builder, tensor
from tilewise.emulator.language import arithmetic, shapes
from tilewise.emulator.releases import require
from tilewise.errors import KernelError

_OPERATORS: dict[type[ast.AST], tuple[str, Callable[[Any, Any], Any]]] = {
    ast.Add: ("+", operator.add), ast.Sub: ("-", operator.sub), ast.Mult: ("*", operator.mul),
    ast.Div: ("/", operator.truediv), ast.FloorDiv: ("//", operator.floordiv), ast.Mod: ("%", operator.mod),
    ast.Pow: ("**", operator.pow), ast.LShift: ("<<", operator.lshift), ast.RShift: (">>", operator.rshift),
    ast.BitAnd: ("&", operator.and_), ast.BitOr: ("|", operator.or_), ast.BitXor: ("^", operator.xor),
    ast.Lt: ("<", operator.lt), ast.LtE: ("<=", operator.le), ast.Gt: (">", operator.gt),
    ast.GtE: (">=", operator.ge), ast.Eq: ("==", operator.eq), ast.NotEq: ("!=", operator.ne),
}  # fmt: skip
_UNARY: dict[type[ast.AST], Callable[[Any], Any]] = {
    ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Not: operator.not_, ast.Invert: operator.invert,
}  # fmt: skip

_FORWARDED = """
    abs argmax argmin associative_scan atomic_add atomic_and atomic_cas atomic_load atomic_max atomic_min
    atomic_or atomic_poll atomic_store atomic_xchg atomic_xor advance broadcast_to cast cdiv ceil cos cumprod
    cumsum erf exp exp2 expand_dims flip floor gather histogram log log2 max min permute ravel reduce
    reduce_or reshape rsqrt sigmoid sin softmax sort split sqrt sqrt_rn store sum trans view xor_sum
"""
METHODS: dict[str, Callable[..., Any]] = {
    **{name: getattr(language, name) for name in _FORWARDED.split()},
    "to": language.cast,
    "item": shapes.item,
    "logical_and": arithmetic.logical_and,
    "logical_or": arithmetic.logical_or,
}

ONE_IS_CONSTANT = " An integer argument equal to 1 is made a constant."
_NOT_IN_TRITON = {
    "Break": ("`break`", "Use a while loop, with the reason to stop in its condition."),
    "Continue": ("`continue`", "Put the rest of the loop's body under an `if`."),
    "FunctionDef": ("a nested function", "Move it out of the kernel, and decorate it with @triton.jit."),
    "Lambda": ("`lambda`", "Write a function with @triton.jit."),
    "Raise": ("`raise`", "Use tl.static_assert or tl.device_assert."),
    "Dict": ("a dictionary", "Use a tuple."),
    "GeneratorExp": ("a generator expression", "Use a list comprehension over a tuple."),
    "MatMult": ("the @ operator", "Use tl.dot(a, b)."),
    "In": ("`in`", "Write the comparisons out, joined by `or`."),
    "NotIn": ("`not in`", "Write the comparisons out, joined by `and`."),
}


def not_in_triton(node: ast.AST) -> Refusal:
    kind = type(node).__name__
    what, fix = _NOT_IN_TRITON.get(kind, (f"Python's {kind} syntax", ""))
    return Refusal(f"{what} is not part of Triton", fix)


@dataclass(frozen=True)
class NonConstexpr:
    """None or a dtype in an ordinary variable. Unlike a constexpr, it may not change in a loop."""

    value: Any


class _JoinedTuple(tuple[Any, ...]):
    """A tuple made with `+`, whose integers older compilers forget to mark as constexprs."""


def check_tuple(value: Any, use: str, takes_global: bool = True) -> Any:
    """Returns the value, unless it is a tuple from outside the kernel that the compiler cannot use so."""
    if isinstance(value, PythonTuple):
        problem = f"a constexpr tuple from outside the kernel cannot be {use}"
        fix = "Take its items one by one, as in rows: tl.constexpr = SHAPE[0]."
        if value.is_global and not takes_global:
            raise Refusal(problem, fix)
        require("constexpr_tuples", problem, fix)
    return value


class ExpressionCompiler:
    """Evaluates the expressions of one call of one function."""

    def __init__(self, source: JitSource, scope: dict[str, Any]) -> None:
        self.source, self.scope = source, scope
        self.false_constexprs: set[tensor] = set()
        """Run-time values that were declared constexpr. They work only beside an ordinary run-time value."""

    def visit(self, node: ast.expr | ast.stmt) -> Any:
        build = builder()
        outer, build.line = build.line, self.source.line(node.lineno)
        try:
            method = getattr(self, f"visit_{type(node).__name__}", None)
            if method is None:
                raise not_in_triton(node)
            return method(node)
        except KernelError:
            raise
        except Refusal as refusal:
            raise refusal.at(build.line) from refusal
        except (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError) as error:
            # Compile-time code is the reader's Python, and may fail as Python does.
            raise Refusal(str(error) or type(error).__name__).at(build.line) from error
        finally:
            build.line = outer

    def visit_Constant(self, node: ast.Constant) -> Any:
        return node.value

    def visit_Name(self, node: ast.Name) -> Any:
        if node.id not in self.scope:
            return names.look_up_global(self.source, node.id)
        value = self.scope[node.id]
        return value.value if isinstance(value, NonConstexpr) else value

    def visit_Tuple(self, node: ast.Tuple | ast.List) -> tuple[Any, ...]:
        return tuple(self.visit(element) for element in node.elts)

    visit_List = visit_Tuple

    def visit_Slice(self, node: ast.Slice) -> slice:
        return slice(*(part and self.visit(part) for part in (node.lower, node.upper, node.step)))

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        value, key = self.visit(node.value), self.visit(node.slice)
        if isinstance(value, tensor):
            if value.dtype.is_ptr() and isinstance(key, tensor | int):
                raise Refusal(
                    "a pointer cannot be indexed", "Read through it with tl.load(pointer + offsets)."
                )
            return shapes.index(value, key)
        if isinstance(key, tensor):
            raise Refusal(
                "a tuple needs an index that is known at compile time", "Loop with tl.static_range."
            )
        if isinstance(key, slice):
            check_tuple(value, "sliced")
        return names.normalize(value[key])

    def visit_JoinedStr(self, node: ast.JoinedStr) -> str | debugging.LateText:
        parts = tuple(map(self.visit, node.values))
        if all(isinstance(part, str) for part in parts):
            return "".join(parts)
        return debugging.LateText(lambda *texts: "".join(texts), parts)

    def visit_FormattedValue(self, node: ast.FormattedValue) -> str | debugging.LateText:
        value = self.visit(node.value)
        if debugging.chosen() is not None and (node.format_spec or tensors_in(value)):
            return debugging.formatted(
                value, node.conversion, self.visit(node.format_spec or ast.Constant("", lineno=node.lineno))
            )
        if isinstance(value, tensor):
            raise Refusal(
                "an f-string cannot hold a run-time value", f'Write print("x", x). {debugging.ADVICE}'
            )
        return repr(value) if node.conversion == ord("r") else str(value)

    def operate(self, op: ast.AST, left: Any, right: Any) -> Any:
        if isinstance(op, ast.Is | ast.IsNot):
            same = left is right or (isinstance(left, language.dtype) and left == right)
            return same == isinstance(op, ast.Is)
        if type(op) not in _OPERATORS:
            raise not_in_triton(op)
        symbol, on_constants = _OPERATORS[type(op)]
        if not isinstance(left, tensor) and not isinstance(right, tensor):
            if symbol == "+" and isinstance(left, PythonTuple) != isinstance(right, PythonTuple):
                check_tuple(left, "joined to another")
            joined = symbol == "+" and isinstance(right, tuple) and any(isinstance(n, int) for n in right)
            return _JoinedTuple(left + right) if joined else on_constants(left, right)
        if {value for value in (left, right) if isinstance(value, tensor)} <= self.false_constexprs:
            raise Refusal(
                "a name that is marked tl.constexpr holds a run-time value", "Remove its annotation."
            )
        if symbol == "**":
            raise Refusal("run-time values have no ** operator", "Multiply (x * x), or use libdevice.pow.")
        return arithmetic.binary(symbol, left, right)

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        return self.operate(node.op, self.visit(node.left), self.visit(node.right))

    def visit_Compare(self, node: ast.Compare) -> Any:
        if len(node.ops) > 1:
            fix = "Write (a < b) & (b < c); & binds tighter than <."
            require("chained_comparison", "comparisons cannot be chained", fix)

        def links() -> Iterator[Any]:
            left = self.visit(node.left)
            for op, comparator in zip(node.ops, node.comparators, strict=True):
                right = self.visit(comparator)
                yield self.operate(op, left, right)
                left = right

        return _boolean_chain(True, links())

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        return _boolean_chain(isinstance(node.op, ast.And), map(self.visit, node.values))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        value = self.visit(node.operand)
        if not isinstance(value, tensor):
            return _UNARY[type(node.op)](value)
        match node.op:
            case ast.USub():
                return arithmetic.negate(value)
            case ast.Invert():
                return arithmetic.invert(value)
            case ast.Not():
                return arithmetic.invert(arithmetic.as_boolean(value, "`not`"))
        raise Refusal("run-time values have no unary +", "Leave it out.")

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        value, name = self.visit(node.value), node.attr
        if isinstance(value, ModuleType):
            return names.attribute_of_module(value, name)
        if isinstance(value, tensor):
            return _attribute_of_block(value, name)
        if hasattr(value, name):
            return names.normalize(getattr(value, name))
        if name == "value":
            return value
        problem = f"{ast.unparse(node.value)} is the compile-time constant {value!r}, which has no .{name}"
        if name == "to" and isinstance(value, int | float):
            why = ONE_IS_CONSTANT if value == 1 else ""
            raise Refusal(problem, f"Use tl.cast({ast.unparse(node.value)}, dtype), which takes both.{why}")
        raise Refusal(problem)

    def arguments(self, node: ast.Call) -> tuple[list[Any], dict[str, Any]]:
        args: list[Any] = []
        for arg in node.args:
            if isinstance(arg, ast.Starred):
                args += check_tuple(self.visit(arg.value), "unpacked with *")
            else:
                args.append(self.visit(arg))
        if any(keyword.arg is None for keyword in node.keywords):
            raise Refusal("** arguments are not part of Triton")
        return args, {str(keyword.arg): self.visit(keyword.value) for keyword in node.keywords}

    def visit_Call(self, node: ast.Call) -> Any:
        if (name := ast.unparse(node.func)) in ("breakpoint", "pdb.set_trace"):
            if debugging.chosen() is None:
                raise Refusal("a kernel cannot stop at a breakpoint on a GPU", debugging.ADVICE)
            scope = {
                key: one.value if isinstance(one, NonConstexpr) else one for key, one in self.scope.items()
            }
            return debugging.stop_later(self.source.fn, scope)
        function = self.visit(node.func)
        args, kwargs = self.arguments(node)
        if name == "print" and function is language.device_print and debugging.chosen() is not None:
            return debugging.print_later(*args, **kwargs)
        in_triton_jit = isinstance(function, JitSource) or function is language.zeros
        if in_triton_jit and _JoinedTuple in map(type, [*args, *kwargs.values()]):
            fix = "Write the tuple out, or use tl.full."
            require("joined_tuples", f"{name} cannot take a tuple that was made with +", fix)
        if isinstance(function, JitSource):
            return builder().inline(function, args, kwargs)
        if function is constexpr:
            return args[0]
        from_math = getattr(function, "__self__", None) is math
        if isinstance(function, ConstexprFunction) or from_math or function in (int, float):
            if any(isinstance(arg, tensor) for arg in args):
                fix = "x.to(...)" if function in (int, float) else "its namesake in triton.language"
                raise Refusal(f"{name} works only on compile-time constants", f"Use {fix}.")
        elif inspect.isfunction(function) and not names.is_emulated(function):
            raise names.plain_function(name)
        if function is len and isinstance(args[0], tensor):
            raise Refusal("a block has no len()", "Use x.shape[0] or x.numel.")
        if function is range:
            raise Refusal("range can only head a for loop", "For a block of offsets, use tl.arange.")
        builder().call = node
        return names.normalize(function(*args, **kwargs))

    def condition(self, test: ast.expr) -> bool | tensor:
        """Returns a condition's truth if that is known now, or else a boolean scalar."""
        value = self.visit(test)
        if not isinstance(value, tensor):
            if value is not None and not isinstance(value, int):
                raise Refusal(
                    f"a condition must be a boolean, an integer or None, not {value!r}", "Compare it."
                )
            return bool(value)
        if value.numel > 1:
            raise Refusal(
                f"a condition must be a scalar, but this one is a block, {value}",
                "All lanes of a program go the same way. To choose lane by lane, use tl.where.",
            )
        return arithmetic.cast(shapes.item(value), int1)


def _boolean_chain(conjunction: bool, values: Iterable[Any]) -> Any:
    """Evaluates `and` or `or`: constants short-circuit, and run-time operands are all evaluated."""
    dynamic, value = [], None
    for value in values:
        if isinstance(value, tensor):
            dynamic.append(value)
        elif bool(value) != conjunction:
            return value
    combine = arithmetic.logical_and if conjunction else arithmetic.logical_or
    return functools.reduce(combine, dynamic) if dynamic else value


def _attribute_of_block(value: tensor, name: str) -> Any:
    if name == "T":
        return shapes.permute(value, 1, 0)
    if name in ("dtype", "type", "shape", "numel"):
        return getattr(value, name)
    if name in METHODS:
        return functools.partial(METHODS[name], value)
    if value.dtype.is_ptr():
        fix = "A kernel gets only a tensor's address. Pass its sizes and strides as further arguments."
    else:
        fix = f"Write tl.{name}(x, ...)." if hasattr(language, name) else "A block is not a torch tensor."
    raise Refusal(f"{value} has no .{name}", fix)
