"""Collects the names that `torch` and its tensors have, and passes the reader's calls to function modes."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from tilewise.numpy_torch.missing import needs_pytorch, refuse_missing
from tilewise.numpy_torch.modes import Operator, TorchFunctionMode, through_function_mode
from tilewise.numpy_torch.tensor import Tensor

Function = TypeVar("Function", bound=Callable[..., Any])

NAMES: dict[str, Any] = {}
"""By the whole name, as in `torch.Tensor.add`."""
POINTWISE: dict[str, Operator] = {}
"""By the last part of the name."""
_NUMPY_KEYWORDS = {"axis": "dim", "keepdims": "keepdim"}


def _public(name: str, run: Callable[..., Any]) -> Callable[..., Any]:
    takes_tensor = inspect.unwrap(run).__annotations__.get("input") is Tensor

    def call(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        if TorchFunctionMode._stack:
            return through_function_mode(call, args, kwargs)
        if takes_tensor and args and not isinstance(args[0], Tensor):
            refuse_missing(args[0])
            raise TypeError(
                f"{name}(): argument 'input' (position 1) must be Tensor, not {_type_name(args[0])}"
            )
        if kwargs:
            kwargs = {_NUMPY_KEYWORDS.get(key, key): one for key, one in kwargs.items()}
            if kwargs.get("out", False) is None:
                del kwargs["out"]
        try:
            return run(*args, **kwargs)
        except TypeError:
            _check_arguments(name, run, args, kwargs)
            raise

    call.__name__ = call.__qualname__ = name
    call.__module__ = "torch"
    return call


def _type_name(value: object) -> str:
    kind = type(value)
    return f"numpy.{kind.__name__}" if kind.__module__ == "numpy" else kind.__name__


def _check_arguments(
    name: str, run: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> None:
    signature = inspect.signature(run)
    if "out" in kwargs and "out" not in signature.parameters and not isinstance(run, Operator):
        raise needs_pytorch(f"The out= of {name}") from None
    try:
        signature.bind(*args, **{key: one for key, one in kwargs.items() if key != "out"})
    except TypeError as error:
        raise TypeError(
            f"{name}() received an invalid combination of arguments: {error}. If they are right, this call "
            "needs PyTorch."
        ) from None


def _exporter(*places: str) -> Callable[[str], Callable[[Function], Function]]:
    def named(names: str) -> Callable[[Function], Function]:
        def export(run: Function) -> Function:
            for name in names.split():
                NAMES.update({f"{place}.{name}": _public(name, run) for place in places})
                if isinstance(run, Operator) and run.tags:
                    POINTWISE[name] = run
            return run

        return export

    return named


function, method = _exporter("torch"), _exporter("torch.Tensor")
both, functional = _exporter("torch", "torch.Tensor"), _exporter("torch.nn.functional")
linalg, special = _exporter("torch.linalg"), _exporter("torch.special")


def in_place(names: str) -> Callable[[Operator], Operator]:
    """Exports an operator as a function and a method, and with `_` as a method that works in place."""

    def export(run: Operator) -> Operator:
        method(" ".join(f"{name}_" for name in names.split()))(run.in_place())
        return both(names)(run)

    return export


def attribute(name: str) -> Callable[[Function], Function]:
    """Exports a tensor's property, which a function mode may answer."""

    def export(run: Function) -> Function:
        def get(tensor: Tensor) -> Any:
            if TorchFunctionMode._stack:
                return through_function_mode(descriptor.__get__, (tensor,), {})
            return run(tensor)

        def refuse(tensor: Tensor, value: object) -> None:
            raise needs_pytorch(f"Assigning to torch.Tensor.{name}")

        NAMES[f"torch.Tensor.{name}"] = descriptor = property(get, refuse if name == "data" else None)
        return run

    return export
