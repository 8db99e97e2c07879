"""Builds the module `torch` and those below it, from the names that the operations export."""

import functools
import json
import math
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from tilewise.core.backend import TESTED_TORCH
from tilewise.numpy_torch import devices, dtypes, modes, printing, settings, testing
from tilewise.numpy_torch.exports import NAMES, POINTWISE
from tilewise.numpy_torch.layout import Size
from tilewise.numpy_torch.missing import Missing, MissingAttribute
from tilewise.numpy_torch.ops import conversions, joining, layers, ordering, sampling, symbols
from tilewise.numpy_torch.storage import UntypedStorage
from tilewise.numpy_torch.tensor import CONTIGUOUS, PRESERVE, STRIDED, Tensor

REAL_NAMES = Path(__file__).with_name("real_names.json")
"""The public names of the real `torch`, `torch.Tensor` and `torch.nn.functional`. Others are misspelt."""
_EXPORTING = (conversions, joining, layers, ordering, printing, sampling, settings, symbols, testing)
"""Importing these, and what they import, fills `NAMES`."""
_CONSTRUCTORS = (
    "arange as_tensor empty empty_permuted empty_strided eye full linspace ones rand randint randn randperm "
    "scalar_tensor tensor zeros"
)
_EMPTY_MODULES = ("torch.library", "torch._library", "torch.cuda.nvtx")
"""The emulator and the stand-in device put functions in these."""


class _Packet(Missing):
    """What the stand-in device asks of `torch.ops.aten.add`."""

    def __init__(self, name: str, operator: modes.Operator) -> None:
        super().__init__(f"torch.ops.aten.{name}")
        vars(self).update(default=SimpleNamespace(tags=operator.tags), overloads=lambda: ["default"])


def _plain_names() -> dict[str, Any]:
    kinds = {one._name: one for one in dtypes.ALL} | dtypes.ALIASES
    own = (
        *(Tensor, Size, UntypedStorage, modes.Tag, dtypes.dtype, dtypes.finfo, dtypes.iinfo, dtypes.can_cast),
        *(dtypes.promote_types, dtypes.get_default_dtype, dtypes.set_default_dtype),
        *(devices.device, devices.get_default_device, devices.set_default_device),
        *(Tensor.numel, Tensor.is_floating_point, Tensor.is_complex),
    )
    return {
        **kinds,
        **{one.__name__: one for one in own},
        **{one._name: one for one in (STRIDED, CONTIGUOUS, PRESERVE)},
        **{name: getattr(math, name) for name in ("e", "inf", "nan", "pi")},
        "newaxis": None,
        "is_tensor": lambda obj: isinstance(obj, Tensor),
        "OutOfMemoryError": type("OutOfMemoryError", (RuntimeError,), {"__module__": "torch"}),
        "__version__": f"{TESTED_TORCH}+numpy",
    }


def _private_names() -> dict[str, Any]:
    """Returns those of torch's insides that the judge, the emulator and the stand-in device use."""
    constructors = frozenset(NAMES[f"torch.{name}"] for name in _CONSTRUCTORS.split())
    return {
        "overrides.TorchFunctionMode": modes.TorchFunctionMode,
        "utils._python_dispatch.TorchDispatchMode": modes.TorchDispatchMode,
        "utils._pytree.tree_leaves": modes.tree_leaves,
        "utils._pytree.tree_map_only": modes.tree_map_only,
        "utils._device": type("_device", (devices.Default,), {"_device_constructors": lambda: constructors}),
        "jit._builtins._register_builtin": lambda function, name: None,
        "_C.DisableTorchFunction": modes.TorchFunctionMode.disabled,
        "_C._DisableTorchDispatch": modes.TorchDispatchMode.disabled,
        "_C._VariableFunctions.empty": NAMES["torch.empty"],
        "_C._current_graph_task_id": lambda: -1,
        "_C._functorch.is_functorch_wrapped_tensor": lambda tensor: False,
        "_C._nn._parse_to": Missing("torch._C._nn._parse_to"),
        "_ops.OpOverload": Missing("torch._ops.OpOverload"),
        "_ops.OpOverloadPacket": _Packet,
        **{f"ops.aten.{name}": _Packet(name, operator) for name, operator in POINTWISE.items()},
    }


@functools.cache
def _real_names() -> dict[str, frozenset[str]]:
    return {place: frozenset(names) for place, names in json.loads(REAL_NAMES.read_text("utf-8")).items()}


def _new_module(name: str) -> ModuleType:
    def missing(attribute: str) -> Missing:
        real = _real_names().get(name)
        if attribute in real if real else not attribute.startswith("__"):
            return Missing(f"{name}.{attribute}")
        raise AttributeError(f"module {name!r} has no attribute {attribute!r}")

    module = ModuleType(name)
    vars(module).update(__getattr__=missing, __path__=[], __spec__=ModuleSpec(name, None, is_package=True))
    return module


class MissingModules:
    """Lets `import torch.optim` pass, so that the error comes where it is used, and names what was."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        parent, _, last = name.rpartition(".")
        if not name.startswith("torch.") or last.startswith("_"):
            return None
        real = _real_names().get(parent)
        return None if real and last not in real else ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _new_module(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


def _provided() -> dict[str, Any]:
    return {f"torch.{name}": one for name, one in (_plain_names() | _private_names()).items()} | NAMES


@functools.cache
def modules() -> dict[str, ModuleType]:
    """Returns the modules by name, and gives `Tensor` its methods."""
    made: dict[str, ModuleType] = {}

    def module(name: str) -> ModuleType:
        if name not in made:
            made[name] = _new_module(name)
            if "." in name:
                parent, _, last = name.rpartition(".")
                setattr(module(parent), last, made[name])
        return made[name]

    for name, value in _provided().items():
        place, _, last = name.rpartition(".")
        setattr(Tensor if place == "torch.Tensor" else module(place), last, value)
    for name in _EMPTY_MODULES:
        module(name)
    for name in _real_names()["torch.Tensor"] - vars(Tensor).keys():
        setattr(Tensor, name, MissingAttribute(f"torch.Tensor.{name}"))
    return made


def provides(name: str) -> bool:
    found: Any = SimpleNamespace(torch=modules()["torch"])
    for part in name.split("."):
        found = getattr(found, part, Missing(name))
    return not isinstance(found, Missing)
