"""Python's operators on tensors, such as `+` and `<`."""

from collections.abc import Callable
from typing import Any

from tilewise.numpy_torch.exports import NAMES, method
from tilewise.numpy_torch.modes import Operator
from tilewise.numpy_torch.ops.pointwise import BINARY, UNARY, add, floor_divide, mul, power, rsub
from tilewise.numpy_torch.tensor import (
    Tensor,
    is_number,
)


def _export_operator(symbol: str, forward: Callable[..., Tensor]) -> None:
    def call(input: Tensor, other: Any) -> Any:
        return forward(input, other) if isinstance(other, Tensor) or is_number(other) else NotImplemented

    method(f"__{symbol}__")(call)
    if isinstance(forward, Operator):  # A function mode sees `x + y` as a call of `add`.
        NAMES[f"torch.Tensor.__{symbol}__"].__name__ = forward._name


def _swapped(run: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda input, other: run(other, input)


for _symbol, _name in {"lshift": "bitwise_left_shift", "rshift": "bitwise_right_shift"}.items():
    _export_operator(f"r{_symbol}", _swapped(BINARY[_name]))
    _export_operator(_symbol, Operator(f"__{_symbol}__", BINARY[_name]._run, pointwise=True))
    _export_operator(
        f"i{_symbol}", Operator(f"__i{_symbol}__", BINARY[_name].in_place()._run, pointwise=True)
    )
_REFLECTED: dict[str, tuple[str, Callable[..., Tensor]]] = {
    "add": ("add", add),
    "sub": ("sub", rsub),
    "mul": ("mul", mul),
    "truediv": ("div", lambda input, other: mul(UNARY["reciprocal"](input), other)),
    "floordiv": ("floor_divide", _swapped(floor_divide)),
    "mod": ("remainder", _swapped(BINARY["remainder"])),
    "pow": ("pow", _swapped(power)),
    **{name: (f"bitwise_{name}", BINARY[f"bitwise_{name}"]) for name in ("and", "or", "xor")},
}
"""For each symbol, its operation, and what `2 - x` does."""
for _symbol, (_name, _reflected) in _REFLECTED.items():
    _export_operator(_symbol, BINARY[_name])
    _export_operator(f"i{_symbol}", BINARY[_name].in_place())
    _export_operator(f"r{_symbol}", _reflected)
for _symbol in ("eq", "ne", "lt", "le", "gt", "ge"):
    _export_operator(_symbol, BINARY[_symbol])
method("__neg__")(UNARY["neg"])
method("__abs__")(UNARY["abs"])
method("__pos__")(lambda input: input)


@method("__invert__")
def _invert(input: Tensor) -> Tensor:
    if input.is_floating_point():
        raise TypeError("~ (operator.invert) is only implemented on integer and Boolean-type tensors")
    return UNARY["bitwise_not"](input)
