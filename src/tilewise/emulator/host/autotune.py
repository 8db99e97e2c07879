"""`autotune` and `heuristics`. Emulated time says nothing about speed, so no configuration is "fastest".

A GPU may choose any configuration, so each must compile, run with no fault, and agree with the others.
The first one gives the result.
"""

import functools
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewise.core.checks import active_checks
from tilewise.emulator.host import launch, trials
from tilewise.emulator.host.compiled import CompiledKernel
from tilewise.emulator.host.helpers import OutOfResources
from tilewise.emulator.host.jit import JITFunction, KernelInterface
from tilewise.emulator.host.tensors import is_tensor, read_bits, write_bits
from tilewise.emulator.ir import Refusal
from tilewise.emulator.language.basics import StaticAssertion
from tilewise.emulator.wording import diagnose
from tilewise.errors import CompileError

MAX_SIZES_TRIED = 8
"""For each key, the sets of sizes on which every configuration is run."""
_AMD_OPTIONS = ("matrix_instr_nonkdim", "waves_per_eu", "kpack")
"""Scripts often take any backend that is not "cuda" for AMD's, and so offer these."""


@dataclass(eq=False)
class Config:
    """One autotuning candidate: values for constexprs, and launch options."""

    kwargs: dict[str, Any]
    num_warps: int = 4
    num_stages: int = 3
    num_ctas: int = 1
    maxnreg: int | None = None
    pre_hook: Callable[[dict[str, Any]], Any] | None = None
    ir_override: str | None = None

    def all_kwargs(self) -> dict[str, Any]:
        options = {name: getattr(self, name) for name in ("num_warps", "num_ctas", "num_stages", "maxnreg")}
        own = {name: value for name, value in self.kwargs.items() if name not in _AMD_OPTIONS}
        return own | {name: value for name, value in options.items() if value is not None}

    def __str__(self) -> str:
        return ", ".join(f"{name}: {value}" for name, value in self.all_kwargs().items())


PICK: ContextVar[Callable[[Sequence[Config]], Config] | None] = ContextVar("pick", default=None)
"""When set, it chooses among the usable configurations at each launch, so that a judge can try them all."""


def _by_name(kernel: KernelInterface, args: Sequence[Any]) -> dict[str, Any]:
    return dict(zip(kernel.arg_names, args, strict=False))


class Heuristics(KernelInterface):
    """A kernel that computes some of its arguments from the others at each launch."""

    def __init__(
        self, fn: Any, arg_names: list[str], values: dict[str, Callable[[dict[str, Any]], Any]]
    ) -> None:
        self.fn, self.arg_names, self.values = fn, arg_names, values

    def run(self, *args: Any, **kwargs: Any) -> Any:
        for name, rule in self.values.items():
            kwargs[name] = rule(_by_name(self, args) | kwargs)
        return self.fn.run(*args, **kwargs)


class Autotuner(KernelInterface):
    """A kernel that tries every configuration, and keeps the result of the first that is usable."""

    def __init__(
        self,
        fn: Any,
        arg_names: list[str],
        configs: Sequence[Config],
        key: Sequence[str],
        reset_to_zero: Sequence[str] | None = None,
        restore_value: Sequence[str] | None = None,
        pre_hook: Callable[..., Any] | None = None,
        post_hook: Callable[..., Any] | None = None,
        prune_configs_by: dict[str, Any] | None = None,
        **timing_options: Any,
    ) -> None:
        self.fn, self.arg_names, self.keys = fn, arg_names, key
        self.configs = list(configs) or [Config({})]
        self.reset_to_zero, self.restore_value = list(reset_to_zero or ()), list(restore_value or ())
        self.pre_hook, self.post_hook = pre_hook, post_hook
        self.early_config_prune = (prune_configs_by or {}).get("early_config_prune")
        self.user_defined_pre_hook, self.user_defined_post_hook = bool(pre_hook), bool(post_hook)
        self.cache: dict[tuple[Any, ...], Config] = {}
        self._tried: dict[tuple[Any, ...], set[str]] = {}
        """For each key, the sizes on which every configuration has run."""
        self._kernel = fn
        while not isinstance(self._kernel, JITFunction):
            self._kernel = self._kernel.fn
        self.base_fn = self._kernel.fn

    def run(self, *args: Any, **kwargs: Any) -> Any:
        named = _by_name(self, args) | kwargs
        dtypes = (str(value.dtype) for value in named.values() if hasattr(value, "dtype"))
        key = (*(named[name] for name in self.keys if name in named), *dtypes)
        cache = self.cache if PICK.get() is None else {}
        if key not in cache:
            cache[key] = self._choose(args, kwargs) if len(self.configs) > 1 else self.configs[0]
        self.best_config = cache[key]
        start = functools.partial(self._run_with, self.best_config, args, kwargs)
        if len(self.configs) == 1 or PICK.get() or kwargs.get("warmup") or "autotune" not in active_checks():
            return start()
        # A GPU's choice also serves later launches with this key, whatever their sizes.
        sizes = tuple(getattr(one, "shape", one if isinstance(one, int) else None) for one in named.values())
        tried = self._tried.setdefault(key, set())
        if repr(sizes) in tried or len(tried) >= MAX_SIZES_TRIED:
            return start()
        result = trials.run_all(self._trials(args, kwargs), start)
        tried.add(repr(sizes))
        return result

    def _trials(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[trials.Trial]:
        """Returns the chosen configuration, then the usable ones that the emulator can tell from it."""
        source = self._kernel.src
        options = [name for name in ("num_warps", "num_stages", "num_ctas") if name in self.arg_names]
        options += ["num_warps"] * ("num_warps(" in source or "num_threads(" in source)
        found: dict[str, trials.Trial] = {}
        for config in [self.best_config, *self._candidates(args, kwargs)]:
            identity = repr((config.kwargs, config.pre_hook, [getattr(config, name) for name in options]))
            if identity not in found and (compiled := self._compile(config, args, kwargs)):
                start = functools.partial(self._run_with, config, args, kwargs)
                found[identity] = trials.Trial(str(config), compiled, start)
        return list(found.values())

    def _run_with(self, config: Config, args: Sequence[Any], kwargs: dict[str, Any], **extra: Any) -> Any:
        if clashes := sorted(kwargs.keys() & config.all_kwargs().keys()):
            problem = f"{clashes[0]} is given both in the launch and by the autotuner's configurations"
            raise Refusal(problem, "Leave it out of the launch.").at(self._kernel.lines[0])
        if config.pre_hook is not None:
            config.pre_hook(_by_name(self, args) | kwargs | config.all_kwargs())
        return self.fn.run(*args, **(kwargs | extra), **config.all_kwargs())

    def _candidates(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Config]:
        candidates = self.configs
        if prune := self.early_config_prune:
            candidates = list(prune(candidates, _by_name(self, args), **kwargs))
        if not candidates:
            raise Refusal("early_config_prune left no configuration").at(self._kernel.lines[0])
        return candidates

    def _choose(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Config:
        candidates = self._candidates(args, kwargs)
        usable = [config for config in candidates if self._compile(config, args, kwargs)]
        chosen = pick(usable) if usable and (pick := PICK.get()) else (usable or candidates)[0]
        if not kwargs.get("warmup"):
            if len(usable) > 1 and not self.user_defined_pre_hook and "autotune" in active_checks():
                self._check_repeatable(chosen, args, kwargs)
            self._reset(_by_name(self, args) | kwargs | chosen.all_kwargs())
        return chosen

    def _compile(self, config: Config, args: Sequence[Any], kwargs: dict[str, Any]) -> CompiledKernel | None:
        """Returns None for what Triton's autotuner skips: a false `static_assert`, or too much memory."""
        try:
            compiled = self._run_with(config, args, kwargs, warmup=True)
            compiled._init_handles()
        except CompileError as error:
            if isinstance(error, OutOfResources) or isinstance(error.__cause__, StaticAssertion):
                return None
            raise CompileError(trials.with_config(error.diagnostic, str(config))) from None
        return compiled

    def _reset(self, named: dict[str, Any]) -> None:
        if self.pre_hook is not None and self.user_defined_pre_hook:
            self.pre_hook(named, reset_only=True)
            return
        for name in self.reset_to_zero:
            if named[name] is not None:
                named[name][...] = 0

    def _check_repeatable(self, config: Config, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        """Warns if a second run changes the result, as a GPU's timing runs on these tensors would."""
        named, protected = _by_name(self, args) | kwargs, self.reset_to_zero + self.restore_value
        tensors = {name: value for name, value in named.items() if is_tensor(value)}
        compiled = self._run_with(config, args, kwargs, warmup=True)
        updated = launch.updated_in_place(compiled.plan, compiled.inputs)
        exposed = [name for name in updated if name in tensors and name not in protected]
        if not exposed:
            return
        saved, results = read_bits(tensors), []
        with launch.unobserved():
            try:
                for _ in range(2):
                    write_bits(tensors, {name: saved[name] for name in self.restore_value if name in saved})
                    self._reset(named)
                    self._run_with(config, args, kwargs)
                    results.append(read_bits({name: tensors[name] for name in exposed}))
            finally:
                write_bits(tensors, saved)
        if changed := [name for name in exposed if not np.array_equal(results[0][name], results[1][name])]:
            problem = (
                f"{self._kernel.__name__} updates {changed[0]} in place, and on a GPU the autotuner runs it "
                "hundreds of times on your tensor before the real launch"
            )
            fix = (
                f"Pass restore_value={changed} to triton.autotune, or reset_to_zero if it should "
                "start at zero."
            )
            launch.warn(diagnose("autotune", self._kernel.lines[0], problem, fix))


def autotune(
    configs: Sequence[Config],
    key: Sequence[str],
    prune_configs_by: dict[str, Any] | None = None,
    reset_to_zero: Sequence[str] | None = None,
    restore_value: Sequence[str] | None = None,
    pre_hook: Callable[..., Any] | None = None,
    post_hook: Callable[..., Any] | None = None,
    warmup: Any = None,
    rep: Any = None,
    use_cuda_graph: bool = False,
    do_bench: Any = None,
    cache_results: bool = False,
) -> Callable[[Any], Autotuner]:
    """Returns `triton.autotune`'s decorator. The arguments are Triton's; those on timing are ignored."""
    return lambda fn: Autotuner(
        fn, _arg_names(fn), configs, key, reset_to_zero, restore_value, pre_hook, post_hook, prune_configs_by
    )


def heuristics(values: dict[str, Callable[[dict[str, Any]], Any]]) -> Callable[[Any], Heuristics]:
    """Returns `triton.heuristics`' decorator.

    Args:
        values: For each argument to compute, a function of the other arguments by name.
    """
    return lambda fn: Heuristics(fn, _arg_names(fn), values)


def _arg_names(fn: Any) -> list[str]:
    if not isinstance(fn, KernelInterface):
        raise TypeError(
            "@triton.autotune and @triton.heuristics go above @triton.jit, not below it or alone."
        )
    return fn.arg_names
