"""Gives a kernel the model's counterpart of each thing that it takes from TileLang, real or not."""

import functools
import inspect
import sys
from collections.abc import Callable
from types import CellType, FunctionType, ModuleType
from typing import Any

from tilewise.tilelang import control, dtypes, language
from tilewise.tilelang.buffers import Element
from tilewise.tilelang.sizes import Size, Sizes, Tensor, evaluate
from tilewise.tilelang.source import Source, names_in, outer_values
from tilewise.tilelang.state import current, not_modelled
from tilewise.tilelang.tiles import Variable
from tilewise.tilelang.values import cast

_LANGUAGES = ("tilelang.language", "tilelang.cuda.language", "tilelang.cpu.language")
_LIBRARIES = ("tilewise", "tilelang", "tvm", "tvm_ffi", "torch", "numpy", "triton", *sys.stdlib_module_names)


def adopt(value: Any, sizes: Sizes | None = None) -> Any:
    """Returns the model's counterpart of a value, or else the value. Given `sizes`, each size is a number."""
    if type(value) in (list, tuple):
        return type(value)(adopt(one, sizes) for one in value)
    if type(value) is dict:
        return {key: adopt(one, sizes) for key, one in value.items()}
    if isinstance(value, ModuleType):
        if value.__name__.startswith("tilelang.ascend"):
            raise not_modelled("The model runs no kernel of TileLang's Ascend dialect.")
        return language if value.__name__ in _LANGUAGES else value
    if type(value).__name__ == "Macro":
        return _macro(value.orig_func)
    if isinstance(value, FunctionType):
        return _function(value, sizes)
    if type(value).__module__.partition(".")[0] in ("tvm", "tvm_ffi"):
        value = _from_tvm(value)
    return value if sizes is None else evaluate(value, sizes)


def _from_tvm(value: Any) -> Any:
    tvm = sys.modules["tilelang"].tvm
    if isinstance(value, str):
        return dtypes.dtype(value) if value in dtypes.NAMES else value
    if isinstance(value, tvm.tirx.Buffer):
        shape, strides = adopt(list(value.shape)), adopt(list(value.strides))
        dense = sys.modules["tilelang.language.eager.utils"].construct_strides(value.shape)
        is_dense = all(map(tvm.arith.Analyzer().can_prove_equal, value.strides, dense))
        return Tensor(shape, value.dtype, None if is_dense else strides)
    if isinstance(value, tvm.tirx.Var):
        return Size.named(value.name)
    if not isinstance(value, tvm.tirx.PrimExpr):
        return value

    def number(sizes: Sizes) -> Any:
        names = tvm.tirx.analysis.undefined_vars(value)
        given = {name: tvm.tirx.const(adopt(name, sizes), name.dtype) for name in names}
        found = tvm.arith.Analyzer().simplify(tvm.tirx.stmt_functor.substitute(value, given))
        if not hasattr(found, "value") or not isinstance(found.value, int | float):
            raise not_modelled(f"The model cannot work out {value}, which was made outside the kernel.")
        return found.value if isinstance(found.value, int) else cast(found.value, found.dtype)

    return number({}) if isinstance(value, tvm.tirx.IntImm) else Size(number)


def _function(function: FunctionType, sizes: Sizes | None) -> Any:
    """A function of the reader's gets the model as its `T`. TileLang does not translate it, so nor do we."""
    real = sys.modules.get("tilelang.language")
    if real is not language and getattr(real, function.__name__, None) is function:
        return lambda *args, **kwargs: getattr(language, function.__name__)(*args, **kwargs)
    home = str(function.__module__)
    if home.partition(".")[0] in _LIBRARIES and not home.startswith("tilewise.kernels"):
        return function

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        code = function.__code__
        names = adopt(outer_values(function, names_in(code)), sizes)
        cells = tuple(CellType(names.get(name)) for name in code.co_freevars)
        adopted = FunctionType(code, names, None, adopt(function.__defaults__, sizes), cells)
        adopted.__kwdefaults__ = adopt(function.__kwdefaults__, sizes)
        return adopted(*args, **kwargs)

    return call


def runnable(source: Source, sizes: Sizes | None) -> Callable[..., Any]:
    """Returns the translated function, which takes every argument and has no defaults."""
    names = adopt(source.outer, sizes) | {"_control": control, "_lines": source.translation.lines}
    defined: dict[str, Any] = {}
    exec(source.translation.code, names, defined)
    function: Callable[..., Any] = defined[source.name]
    return function


class _Reference(Variable):
    """A macro's parameter that is marked `T.Ref`."""

    def __init__(self, element: Element) -> None:
        self.buffer, self.dtype, self._indices = element.buffer, element.dtype, element.indices  # type: ignore[assignment]

    @property
    def data(self) -> dtypes.Array:
        return self.buffer.load(self._indices, current().lanes)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.buffer.store(self._indices, cast(value, self.dtype).data, current().lanes)


def _macro(function: FunctionType) -> Callable[..., Any]:
    signature = inspect.signature(function)

    @functools.cache
    def translated() -> Callable[..., Any]:
        return runnable(Source(function), current().sizes)

    def call(*args: Any, **kwargs: Any) -> Any:
        now, given = current(), signature.bind(*args, **kwargs)
        passed = set(given.arguments)
        given.apply_defaults()
        for name, value in given.arguments.items():
            if name not in passed:
                given.arguments[name] = adopt(value, now.sizes)
            elif "Ref" not in str(signature.parameters[name].annotation):
                given.arguments[name] = control.loaded(value)
            elif isinstance(value, Element):
                given.arguments[name] = _Reference(value)
        line = now.line
        result = control.loaded(translated()(*given.args, **given.kwargs))
        if line:
            control.at(line)
        return result

    return call
