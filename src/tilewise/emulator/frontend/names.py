"""What a name from outside the kernel means inside it. Real Triton's objects map to the emulator's."""

import ast
import functools
import weakref
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from tilewise.emulator import dtypes, language
from tilewise.emulator.constants import ConstexprFunction, PropagateNan, constexpr
from tilewise.emulator.frontend.source import JitSource
from tilewise.emulator.frontend.structure import from_python, rebuild_tuple
from tilewise.emulator.ir import Refusal, Unsupported, builder, tensor

TRITON_MODULES: dict[str, ModuleType] = {}
"""The emulator's modules by Triton's names for them. Importing `tilewise.emulator` fills it."""
_sources: weakref.WeakKeyDictionary[Callable[..., Any], JitSource] = weakref.WeakKeyDictionary()


def _min_or_max(python: Callable[..., Any], lanes: Callable[..., tensor]) -> Callable[..., Any]:
    def apply(*args: Any, **options: Any) -> Any:
        if not any(isinstance(arg, tensor) for arg in args):
            return python(args)
        if len(args) < 2:
            raise Refusal(
                f"{python.__name__}() compares two values", f"To reduce a block, use tl.{python.__name__}."
            )
        return functools.reduce(functools.partial(lanes, **options), args)

    return apply


BUILTINS: dict[str, Any] = {
    **{one.__name__: one for one in (len, list, range, float, int, isinstance, getattr, hasattr)},
    "print": language.device_print,
    "min": _min_or_max(min, language.minimum),
    "max": _min_or_max(max, language.maximum),
}
_REPLACEMENTS = {
    "abs": "tl.abs", "sum": "tl.sum", "pow": "libdevice.pow", "round": "libdevice.round",
    "any": "tl.max", "all": "tl.min", "bool": "x != 0", "enumerate": "range", "zip": "range",
}  # fmt: skip


def module_name(value: Any) -> str:
    """Returns the name of the module that defines `value`, or an empty string."""
    return str(getattr(value, "__module__", ""))


def is_emulated(value: Any) -> bool:
    return module_name(value).startswith("tilewise.emulator")


def _emulated_module(name: str) -> ModuleType:
    if name not in TRITON_MODULES:
        raise Unsupported("Gluon" if "gluon" in name else f"the module {name}")
    return TRITON_MODULES[name]


def normalize(value: Any) -> Any:
    """Returns a compile-time value in the form that the front end works with."""
    if isinstance(value, constexpr):
        return normalize(value.value)
    if isinstance(value, list):
        return tuple(map(normalize, value))
    if isinstance(value, tuple):
        return rebuild_tuple(value, map(normalize, value))
    if isinstance(value, ModuleType):
        return _emulated_module(value.__name__) if value.__name__.split(".")[0] == "triton" else value
    if type(value).__module__.startswith("triton.") or module_name(value).startswith("triton."):
        return _normalize_real(value)
    return value


def _normalize_real(value: Any) -> Any:
    kind, home = type(value).__name__, module_name(value)
    if kind == "constexpr":
        return normalize(value.value)
    if kind == "dtype":
        return dtypes.dtype(value.name)
    if kind == "pointer_type":
        return dtypes.pointer_type(normalize(value.element_ty))
    if kind == "PROPAGATE_NAN":
        return PropagateNan[value.name]
    if home.split(".")[0] == "triton" and hasattr(value, "__name__"):
        return attribute_of_module(_emulated_module(home), value.__name__)
    if kind == "JITFunction":
        if value.fn not in _sources:
            _sources[value.fn] = JitSource(value.fn)
        return _sources[value.fn]
    if kind == "ConstexprFunction":
        return ConstexprFunction(value.fn)
    raise Unsupported(f"Triton's {kind}")


def attribute_of_module(module: ModuleType, name: str) -> Any:
    is_library = module.__name__.split(".")[0] in ("torch", "numpy") and "triton" not in module.__name__
    if is_library and callable(getattr(module, name, None)):
        raise Refusal(
            f"a kernel cannot call {module.__name__}.{name}", "Only triton.language runs on the GPU."
        )
    try:
        found = getattr(module, name)
    except AttributeError:
        shown = module.__name__.replace("tilewise.emulator", "triton")
        fix = ""
        if hasattr(language.extra.libdevice, name):
            fix = f"Use libdevice.{name}, after `from triton.language.extra import libdevice`."
        raise Refusal(f"{shown} has nothing called {name}", fix) from None
    if not module.__name__.startswith("tilewise.emulator"):
        builder().globals_read.append((vars(module), name, found))
    return normalize(found)


def look_up_global(source: JitSource, name: str) -> Any:
    """Returns the value of a name that is not one of the function's own variables."""
    enclosing = source.enclosing()
    scope = enclosing if name in enclosing else source.fn.__globals__
    if name not in scope:
        if name in BUILTINS:
            return BUILTINS[name]
        raise _undefined(source, name)
    found = scope[name]
    if scope is not enclosing:
        builder().globals_read.append((scope, name, found))
    value = normalize(found)
    if getattr(found, "__triton_aggregate__", False):
        raise Unsupported("aggregates")
    named_tuple = isinstance(found, type) and hasattr(found, "_fields")
    known = isinstance(value, ModuleType | JitSource | ConstexprFunction) or is_emulated(value) or named_tuple
    if known or found is None or type(found).__name__ == "constexpr":
        return from_python(value, is_global=True)
    if callable(found):
        raise plain_function(name)
    raise Refusal(
        f"a kernel cannot read the ordinary global variable {name}",
        f"Pass it as an argument, or define it as {name} = tl.constexpr(...).",
    )


def plain_function(name: str) -> Refusal:
    return Refusal(f"a kernel cannot call the plain Python function {name}", "Decorate it with @triton.jit.")


def assigned(statements: Sequence[ast.stmt]) -> list[str]:
    """Returns the names that the statements assign to, each once."""
    names = (node for statement in statements for node in ast.walk(statement) if isinstance(node, ast.Name))
    return list(dict.fromkeys(name.id for name in names if isinstance(name.ctx, ast.Store)))


def _undefined(source: JitSource, name: str) -> Refusal:
    if name in assigned([source.tree]):
        return Refusal(
            f"{name} is not defined here",
            "A variable made inside a loop, or in only one arm of an `if`, ends with it. "
            "Give it a value of the same type beforehand.",
        )
    fix = f"Use {_REPLACEMENTS[name]}." if name in _REPLACEMENTS else ""
    return Refusal(f"{name} is not defined in a kernel", fix)
