"""What a launch returns. Its code and its resources come from the real compiler, when they are asked for."""

import functools
import sys
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

from tilewise.core import real_compiler, stand_in
from tilewise.core.checks import ENFORCED
from tilewise.emulator.engine.plan import Plan
from tilewise.emulator.frontend.structure import map_leaves
from tilewise.emulator.host import shared_memory, tensors
from tilewise.emulator.host.arguments import RunTimeArg
from tilewise.emulator.host.helpers import TensorDescriptor
from tilewise.emulator.settings import nearest_release
from tilewise.errors import CompileError, UnsupportedError


class _Metadata(SimpleNamespace):
    @property
    def shared(self) -> int:
        return int(self._resource("shared_bytes", 1))


class CompiledKernel:
    """With no compiler its resources are placeholders: 1, since occupancy formulas divide by them."""

    def __init__(
        self,
        kernel: Any,
        plan: Plan,
        given: dict[str, Any],
        inputs: list[RunTimeArg],
        options: dict[str, Any],
    ) -> None:
        self._kernel, self.name, self.line, self.plan = kernel, kernel.__name__, kernel.lines[0], plan
        self.given, self.inputs, self.options = given, inputs, options

    @stand_in.bypassed()
    def drop_tensors(self) -> None:
        """A caller may keep this after the launch, but that must not keep the tensors alive."""
        self.given = {name: map_leaves(_without_data, value) for name, value in self.given.items()}
        self.inputs = []

    def listing(self, arch: int) -> Any:
        """Returns the `tilewise.compiler.Listing` for a compute capability, or None with no compiler."""
        return real_compiler.listing(self._kernel, self.options | self.given, arch)

    @functools.cached_property
    def _listing(self) -> Any:
        target = self._kernel.target
        listing = self.listing(target.capability)
        if listing and nearest_release(listing.triton) != target.release:
            emulated, own = (
                "{}.{}".format(*one) for one in (target.release, nearest_release(listing.triton))
            )
            _say_once(
                f"Code and registers come from the installed Triton {listing.triton}, while the emulator "
                f"follows {emulated}. TILEWISE_TRITON={own} makes them the same."
            )
        return listing

    def _resource(self, name: str, placeholder: int) -> int:
        try:
            # A verdict must be the same whether or not the compiler is installed.
            return placeholder if ENFORCED.get() or not self._listing else int(getattr(self._listing, name))
        except CompileError as error:
            _say_once(f"{self.name}'s registers and shared memory are placeholders. {error}")
            return placeholder

    @property
    def n_regs(self) -> int:
        return self._resource("registers", 1)

    @property
    def n_spills(self) -> int:
        return self._resource("spilled_bytes", 0) // 4

    @property
    def metadata(self) -> Any:
        return _Metadata(name=self.name, _resource=self._resource, **self.options)

    @property
    def asm(self) -> Mapping[str, str]:
        if self._listing is None:
            raise UnsupportedError("IR and PTX come from Triton's compiler. To get it: pip install triton")
        return {stage: getattr(self._listing, stage) for stage in ("ttir", "ttgir", "ptx")}

    def _init_handles(self) -> None:
        """Raises `OutOfResources` if the kernel does not fit on the card, as Triton's method does."""
        if self.inputs:
            capability = self._kernel.target.capability
            shared_memory.check(self._kernel, self.plan, self.given, self.inputs, self.options, capability)

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        return self._kernel[grid]


@functools.cache
def _say_once(text: str) -> None:
    print(f"tilewise: {text}", file=sys.stderr)


def _without_data(value: Any) -> Any:
    if type(value).__name__ == "TensorDescriptor":
        base = _without_data(value.base)
        return TensorDescriptor(base, value.shape, value.strides, list(value.block_shape), value.padding)
    return tensors.outline(value) if tensors.is_tensor(value) else value
