"""Torch's two kinds of mode, through which the judge, the benchmark and the stand-in device watch torch.

A function mode sees the calls that the reader makes. A dispatch mode sees the operators that those come down
to, under torch's own names. Views are not operators here, since every mode lets them pass.
"""

import contextlib
import enum
import functools
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, ClassVar, Self

import numpy as np

from tilewise.numpy_torch import dtypes, layout
from tilewise.numpy_torch.missing import needs_pytorch
from tilewise.numpy_torch.tensor import Tensor, begin_write, write


class _Mode:
    _stack: ClassVar[list[Any]]

    def __init_subclass__(cls) -> None:
        if not cls.__module__.startswith("tilewise."):
            raise needs_pytorch(f"A {cls.__mro__[-3].__name__} of your own")

    def __enter__(self) -> Self:
        self._stack.append(self)
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.pop()

    @classmethod
    @contextlib.contextmanager
    def disabled(cls) -> Iterator[None]:
        modes, cls._stack[:] = cls._stack[:], []
        try:
            yield
        finally:
            cls._stack[:] = modes


class TorchFunctionMode(_Mode):
    _stack: ClassVar[list[Any]] = []


class TorchDispatchMode(_Mode):
    _stack: ClassVar[list[Any]] = []


def through_function_mode(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Hands a call to the innermost mode, which is off meanwhile."""
    __tracebackhide__ = True
    mode = TorchFunctionMode._stack.pop()
    try:
        return mode.__torch_function__(function, (), args, kwargs)
    finally:
        TorchFunctionMode._stack.append(mode)


class Tag(enum.Enum):
    pointwise = enum.auto()
    inplace_view = enum.auto()


class Operator:
    """One of torch's operators. No mode sees what it does inside. Each takes `out=`."""

    is_view = False

    def __init__(
        self, name: str, run: Callable[..., Any], pointwise: bool = False, fused: bool = False
    ) -> None:
        """It is `fused` if torch runs several operators for it, or one that depends on the machine."""
        functools.update_wrapper(self, run)
        self._name, self._run, self._fused = name, run, fused
        self.overloadpacket = SimpleNamespace(__name__=name)
        self.tags = (Tag.pointwise,) if pointwise else ()

    @property
    def _schema(self) -> Any:
        """Only a count of torch's operators asks for this, and a fused one would make that wrong."""
        if self._fused:
            raise needs_pytorch(f"Counting the operations inside {self._name}")
        return SimpleNamespace(arguments=[SimpleNamespace(name="out", is_out=True)])

    def decompose(self, *args: Any, **kwargs: Any) -> Any:
        return NotImplemented

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        if stack := TorchDispatchMode._stack:
            mode = stack.pop()
            try:
                return mode.__torch_dispatch__(self, (), args, kwargs)
            finally:
                stack.append(mode)
        out = kwargs.pop("out", None)
        with np.errstate(all="ignore"):
            result = self._run(*args, **kwargs)
        return result if out is None else self._write_out(out, result, args)

    def _write_out(self, out: Any, result: Any, args: tuple[Any, ...]) -> Tensor:
        if not isinstance(result, Tensor) or not isinstance(out, Tensor):
            raise needs_pytorch(f"This out= of {self._name}")
        if self.tags:
            check_cast(result.dtype, out.dtype)
        elif result.dtype is not out.dtype:
            raise needs_pytorch(f"An out= of {self._name} with another dtype than its result")
        if out.shape != result.shape:
            if out.numel():
                raise needs_pytorch(f"An out= of {self._name} with another shape than its result")
            out._storage._grow((out._offset + layout.span(result.shape, result.stride())) * out.itemsize)
            out._shape, out._strides = result.shape, result.stride()
        begin_write(out, *args if self.tags else ())
        return write(out, result)

    def in_place(self) -> "Operator":
        """Returns the operator that writes this one's result to its first argument."""

        @functools.wraps(self._run)
        def run(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
            result = self._run(input, *args, **kwargs)
            check_cast(result.dtype, input.dtype)
            check_fills(input, result.shape)
            begin_write(input, *args)
            return write(input, result)

        return Operator(f"{self._name}_", run, bool(self.tags), self._fused)


def operator(
    name: str, pointwise: bool = False, fused: bool = False
) -> Callable[[Callable[..., Any]], Operator]:
    """Makes a function an `Operator`."""
    return lambda run: Operator(name, run, pointwise, fused)


def check_cast(result: dtypes.dtype, target: dtypes.dtype) -> None:
    if not dtypes.can_cast(result, target):
        raise RuntimeError(
            f"result type {result._title} can't be cast to the desired output type {target._title}"
        )


def check_fills(target: Tensor, shape: layout.Shape) -> None:
    if (both := layout.broadcast(target.shape, shape)) != target.shape:
        raise RuntimeError(
            f"output with shape {list(target.shape)} doesn't match the broadcast shape {list(both)}"
        )


def tree_leaves(tree: Any) -> list[Any]:
    if isinstance(tree, dict):
        tree = list(tree.values())
    return [leaf for one in tree for leaf in tree_leaves(one)] if isinstance(tree, tuple | list) else [tree]


def tree_map_only(kind: type, change: Callable[[Any], Any], tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: tree_map_only(kind, change, one) for key, one in tree.items()}
    if isinstance(tree, tuple | list):
        return type(tree)(tree_map_only(kind, change, one) for one in tree)
    return change(tree) if isinstance(tree, kind) else tree
