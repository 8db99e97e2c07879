"""Tells whether a Python function uses a toolchain, from the names that it refers to."""

import contextlib
import dis
import functools
from collections.abc import Iterator
from types import CodeType, FunctionType, MethodType, ModuleType

_LIBRARIES = ("torch", "triton", "tilelang", "tilewise", "numpy")
_MAX_VALUES = 2000


def refers_to(solve: object, *modules: str) -> bool:
    """Whether `solve`, or a function that it names, refers to something in those modules or below them."""
    found, seen = [solve], {id(solve)}
    for value in found:  # The list grows while it is read.
        home = _home(value)
        if any(f"{home}.".startswith(f"{module}.") for module in modules):
            return True
        if len(found) < _MAX_VALUES and home.partition(".")[0] not in _LIBRARIES:
            for other in _referred_to(value):
                if id(other) not in seen:
                    seen.add(id(other))
                    found.append(other)
    return False


def _home(value: object) -> str:
    """Returns the name of the module that a value is, or whose code it runs."""
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, FunctionType):
        return str(value.__globals__.get("__name__"))
    return str(type(value).__module__)


def _referred_to(value: object) -> Iterator[object]:
    if isinstance(value, functools.partial):
        yield from (value.func, *value.args, *value.keywords.values())
    elif isinstance(value, MethodType):
        yield value.__func__
    elif isinstance(value, FunctionType):
        yield from value.__defaults__ or ()
        for cell in value.__closure__ or ():
            with contextlib.suppress(ValueError):  # The cell is empty.
                yield cell.cell_contents
        yield from _globals_used(value.__code__, value.__globals__)
    elif type(value).__module__ == "functools":  # Such as a function under `functools.cache`.
        yield getattr(value, "__wrapped__", None)


def _globals_used(code: CodeType, names: dict[str, object]) -> Iterator[object]:
    """Yields the globals that code reads, and their attributes if they are modules. `x.T` is not `T`."""
    value = None
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            value = names.get(instruction.argval)
        elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(value, ModuleType):
            value = vars(value).get(instruction.argval)
        else:
            value = None
        yield value
        if isinstance(instruction.argval, CodeType):
            yield from _globals_used(instruction.argval, names)
