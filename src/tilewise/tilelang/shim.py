"""Makes `import tilelang` give the model, where the real package is not installed."""

import enum
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from tilewise.tilelang import language, model, profiler
from tilewise.tilelang.errors import MissingName


class _PassConfigKey:
    """The keys are for the real compiler, so any name will do."""

    def __getattr__(self, name: str) -> str:
        if not name.isupper():
            raise AttributeError(name)
        return name


def _compile(func: Any = None, out_idx: Any = None, *args: Any, **options: Any) -> model.Kernel:
    return model.Kernel.from_prim_func(func, out_idx)


def _module(name: str, **members: Any) -> ModuleType:
    def missing(attribute: str) -> Any:
        raise MissingName(f"TileLang is not installed, and Tilewise's model of it has no {name}.{attribute}.")

    module = sys.modules[name] = ModuleType(name)
    vars(module).update(members, __all__=list(members), __getattr__=missing, __path__=[])
    module.__spec__ = ModuleSpec(name, None, is_package=True)
    return module


def install() -> ModuleType:
    """Puts the stand-ins in `sys.modules`, and returns the package."""
    sys.modules["tilelang.language"] = language
    arithmetic = {"cdiv": language.cdiv, "next_power_of_2": lambda n: 1 << (n - 1).bit_length()}
    layouts = ("make_swizzled_layout", "make_wgmma_swizzled_layout", "make_linear_layout")
    supplies = ["Integer", "Uniform", "Normal", "Randn", "Zero", "One", "Auto"]
    return _module(
        "tilelang",
        jit=model.jit,
        compile=_compile,
        JITKernel=model.Kernel,
        autotune=profiler.autotune,
        language=language,
        PassConfigKey=_PassConfigKey(),
        TensorSupplyType=enum.Enum("TensorSupplyType", supplies),
        autotuner=_module("tilelang.autotuner", autotune=profiler.autotune),
        profiler=_module("tilelang.profiler", do_bench=profiler.do_bench),
        layout=_module("tilelang.layout", **dict.fromkeys(layouts, language.use_swizzle)),
        math=_module("tilelang.math", **arithmetic),
        testing=_module("tilelang.testing"),
        # The model runs no Ascend kernel. One can be defined, so that its record can be found.
        ascend=_module("tilelang.ascend", language=_module("tilelang.ascend.language")),
        **dict.fromkeys(("disable_cache", "enable_cache", "set_log_level"), lambda *args: None),
        **arithmetic,
    )
