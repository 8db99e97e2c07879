"""Puts the emulator in Triton's place, for everyone but torch.

Torch imports `triton` when it can, and then reaches for the compiler's internals. So an import made by
torch's own modules finds what it would have found without us: the real Triton if that was already
loaded, and otherwise none.
"""

import builtins
import importlib.machinery
import logging
import sys
from collections.abc import Mapping, Sequence
from types import ModuleType, SimpleNamespace
from typing import Any

from tilewise.emulator.host import real
from tilewise.emulator.host.modules import modules

_plain_import = builtins.__import__
_hidden: dict[str, ModuleType] = {}
"""The real Triton's modules, if any were loaded before the emulator took their names."""
_INDUCTOR_HELPERS = "torch._inductor.runtime.triton_helpers"
_diversions: list[Any] = []


def _is_triton(name: str) -> bool:
    return name == "triton" or name.startswith("triton.")


def _swap_in(wanted: Mapping[str, ModuleType]) -> dict[str, ModuleType]:
    removed = {name: sys.modules.pop(name) for name in list(sys.modules) if _is_triton(name)}
    sys.modules.update(wanted)
    return {name: module for name, module in removed.items() if module is not None}


def is_installed() -> bool:
    return sys.modules.get("triton") is modules()["triton"]


def _for_inductor_helpers() -> Any:
    """Inductor's generated kernels call these helpers, which take their Triton from a module beside them."""
    triton, tl = modules()["triton"], modules()["triton.language"]
    return SimpleNamespace(
        triton=triton,
        tl=tl,
        JITFunction=triton.JITFunction,
        libdevice=tl.extra.libdevice,
        math=tl.math,
        _log2=tl.core._log2,
        builtins_use_semantic_kwarg=False,
    )


def _import(
    name: str,
    globals: Mapping[str, Any] | None = None,
    locals: Mapping[str, Any] | None = None,
    fromlist: Sequence[str] | None = (),
    level: int = 0,
) -> ModuleType:
    __tracebackhide__ = True
    if (
        name == "triton_compat"
        and globals
        and globals.get("__name__") == _INDUCTOR_HELPERS
        and is_installed()
    ):
        return _for_inductor_helpers()
    importer = str(globals.get("__name__", "")).partition(".")[0] if globals else ""
    wants_triton = importer == "triton" if level else _is_triton(name)
    if not wants_triton or not is_installed():
        return _plain_import(name, globals, locals, fromlist or (), level)
    if importer not in ("torch", "triton"):
        if "gluon" in f"{name} {fromlist}":
            raise ModuleNotFoundError("Tilewise's emulator does not support Gluon.", name=name)
        if name not in sys.modules:
            raise ModuleNotFoundError(f"Tilewise's emulator does not support {name}.", name=name)
        return _plain_import(name, globals, locals, fromlist or (), level)
    if not _hidden:
        raise ModuleNotFoundError("No module named 'triton'", name="triton")
    ours = _swap_in(_hidden)
    try:
        return _plain_import(name, globals, locals, fromlist or (), level)
    finally:
        _hidden.update(_swap_in(ours))


def install() -> None:
    if is_installed():
        return
    # Kernels that the real Triton has already wrapped must run on the emulator too, from now on.
    _diversions.append(diversion := real.diverted())
    diversion.__enter__()
    for module in modules().values():
        module.__spec__ = module.__spec__ or importlib.machinery.ModuleSpec(module.__name__, None)
    _hidden.update(_swap_in(modules()))
    builtins.__import__ = _import
    if torch := sys.modules.get("torch"):
        # They wrap a kernel for torch's compiler, and check that it is the real Triton's.
        torch.library.wrap_triton = lambda kernel: kernel
        torch._library.capture_triton = lambda kernel: kernel
    # A CUDA build of torch would warn that Triton is missing, when we have only hidden it.
    for name in ("torch.utils.flop_counter", "torch._library.triton"):
        logging.getLogger(name).addFilter(lambda record: "triton not " not in str(record.msg).lower())
