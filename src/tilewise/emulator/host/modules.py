"""The emulator under Triton's module names."""

from types import ModuleType
from typing import Any

from tilewise.emulator import language
from tilewise.emulator.constants import ConstexprFunction
from tilewise.emulator.frontend.names import TRITON_MODULES
from tilewise.emulator.host import autotune, helpers, jit, tensors, testing, tools
from tilewise.emulator.host.compiled import CompiledKernel
from tilewise.emulator.language import extra, shapes
from tilewise.errors import CompileError


def _module(name: str, **contents: Any) -> ModuleType:
    module = ModuleType(f"tilewise.emulator.{name}")
    vars(module).update(contents, __path__=[])
    return module


def register(package: ModuleType) -> None:
    """Builds the modules under `triton`, with `package` as `triton` itself."""
    errors = {"CompilationError": CompileError, "CompileTimeAssertionFailure": CompileError}
    errors_at_run_time = {"OutOfResources": helpers.OutOfResources}
    kernels = {"JITFunction": jit.JITFunction, "KernelInterface": jit.KernelInterface, "jit": jit.jit}
    kernels |= {"reinterpret": tensors.reinterpret, "TensorWrapper": tensors.TensorWrapper}
    kernels |= {"constexpr_function": ConstexprFunction}
    tuning = {
        name: getattr(autotune, name)
        for name in ("Autotuner", "Config", "Heuristics", "autotune", "heuristics")
    }
    driver = helpers.Driver()
    public = {name: value for name, value in vars(language).items() if not name.startswith("_")}
    core = _module("language.core", **public, item=shapes.item, CONSTEXPR_0=language.constexpr(0))
    vars(core).update(_log2=ConstexprFunction(lambda n: n.bit_length() - 1))
    found = {
        "language": language,
        "language.core": core,
        "language.standard": core,
        "language.math": language.math,
        "language.random": language.random,
        "language.target_info": language.target_info,
        "language.extra": extra,
        "language.extra.libdevice": extra.libdevice,
        "language.extra.cuda": extra.cuda,
        "language.extra.cuda.libdevice": extra.libdevice,
        "testing": testing,
        "runtime": _module("runtime", **kernels, **tuning, **errors_at_run_time, driver=driver),
        "runtime.jit": _module("runtime.jit", **kernels),
        "runtime.autotuner": _module("runtime.autotuner", **tuning, **errors_at_run_time),
        "runtime.errors": _module("runtime.errors", **errors_at_run_time),
        "runtime.driver": _module("runtime.driver", driver=driver),
        "backends": _module("backends"),
        "backends.compiler": _module("backends.compiler", GPUTarget=language.target_info.GPUTarget),
        "compiler": _module("compiler", **errors, CompiledKernel=CompiledKernel),
        "compiler.errors": _module("compiler.errors", **errors),
        "knobs": _module("knobs", **tools.knobs()),
        "profiler": _module("profiler", **tools.profiler()),
        "profiler.viewer": _module("profiler.viewer", **tools.viewer()),
        "tools": _module("tools"),
        "tools.tensor_descriptor": _module(
            "tools.tensor_descriptor", TensorDescriptor=helpers.TensorDescriptor
        ),
    }
    for name, module in found.items():
        parent, _, child = name.rpartition(".")
        if parent and name != "runtime.driver":  # As in Triton, that attribute is the driver itself.
            setattr(found[parent], child, module)
    TRITON_MODULES.update({"triton": package} | {f"triton.{name}": module for name, module in found.items()})


def modules() -> dict[str, ModuleType]:
    """Returns the emulator's modules by the names that they take in `sys.modules`."""
    return dict(TRITON_MODULES)
