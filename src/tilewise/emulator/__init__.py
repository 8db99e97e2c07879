"""Triton on NumPy: `import tilewise.emulator as triton`, or call `tilewise.setup()`."""

import sys as _sys

from tilewise.core.checks import skip_checks
from tilewise.emulator import language
from tilewise.emulator.constants import ConstexprFunction as constexpr_function
from tilewise.emulator.frontend.debugging import debug
from tilewise.emulator.host import helpers as _helpers
from tilewise.emulator.host import modules as _modules
from tilewise.emulator.host import testing
from tilewise.emulator.host.autotune import Config, autotune, heuristics
from tilewise.emulator.host.helpers import (
    OutOfResources,
    cdiv,
    must_use_result,
    next_power_of_2,
    set_allocator,
)
from tilewise.emulator.host.jit import JITFunction, KernelInterface, jit
from tilewise.emulator.host.launch import get_stats, reset_stats
from tilewise.emulator.host.tensors import TensorWrapper, reinterpret
from tilewise.emulator.settings import default_target as _default_target
from tilewise.errors import CompileError as CompilationError
from tilewise.errors import KernelError as TritonError

__all__ = [
    "CompilationError", "Config", "JITFunction", "KernelInterface", "OutOfResources", "TensorWrapper",
    "TritonError", "autotune", "cdiv", "constexpr_function", "debug", "get_stats", "heuristics", "jit",
    "language", "must_use_result", "next_power_of_2", "reinterpret", "reset_stats", "runtime",
    "set_allocator", "skip_checks", "testing", "tools",
]  # fmt: skip

__version__ = "{}.{}.0".format(*_default_target().release)
"""The Triton release that it stands in for. Libraries choose their code by this."""

_modules.register(_sys.modules[__name__])
runtime, tools, compiler, knobs, profiler = (
    _modules.modules()[f"triton.{name}"] for name in ("runtime", "tools", "compiler", "knobs", "profiler")
)

compile = _helpers.needs_real_triton("triton.compile", "compiling for a GPU")
aggregate = _helpers.needs_real_triton("triton.aggregate", "classes in kernels")
AsyncCompileMode = _helpers.needs_real_triton("triton.AsyncCompileMode", "compiling for a GPU")
FutureKernel = _helpers.needs_real_triton("triton.FutureKernel", "compiling for a GPU")
MockTensor = _helpers.needs_real_triton("triton.MockTensor", "compiling without tensors")
InterpreterError = TritonError
