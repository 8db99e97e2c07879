"""Records what a launcher asks of torch during one call, and when it launches.

It also keeps the call as steps that can be replayed. A replay repeats the launches and torch's copies, but
whatever else was computed keeps its old value. So on new inputs, only an answer that kernels worked out is
still right, however a library's result was smuggled in.
"""

import functools
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from tilewise.core.execution import Call, Copy, Writer
from tilewise.core.places import innermost_line
from tilewise.core.usage import charged_to_answer
from tilewise.errors import KernelFault
from tilewise.launchers.poison import ALLOCATORS, PoisonMode
from tilewise.launchers.write_tracker import COPIED, FOREIGN, GIVEN, UNWRITTEN, ZEROED, WriteTracker
from tilewise.trace import Line

_ZERO = {"zeros", "zeros_like", "new_zeros", "zero_"}
_FILL = {"full", "full_like", "new_full", "fill_"}
_COPY = {"clone", "_to_copy", "copy_"}
_JOIN = {"cat", "stack", "constant_pad_nd"}


class CallRecorder(PoisonMode):
    """Enter it around the call, and let it make each launch."""

    def __init__(self, call: Call) -> None:
        super().__init__()
        self.writes = WriteTracker()
        self.operands: list[torch.Tensor] = []
        """The tensors that were passed to kernels."""
        self.computed: list[Writer] = []
        """Torch's operations, other than allocating, filling and copying."""
        self.copies: list[Copy] = []
        self.fault: KernelFault | None = None
        """The first, even if the answer caught it."""
        self._inputs = call.inputs
        self._steps: list[Callable[[], object]] = []
        for tensor in call.inputs.values():
            self.writes.open(tensor, GIVEN)
        for tensor in call.outputs.values():
            self._track(tensor, UNWRITTEN)

    def launch(
        self, tensors: Sequence[torch.Tensor], run: Callable[[], None], rerun: Callable[[], object]
    ) -> None:
        """Makes a launch on these tensors with `run`, and keeps `rerun` for a replay."""
        with torch._C._DisableTorchDispatch():
            for tensor in tensors:
                self._track(tensor, FOREIGN)
        self.operands += tensors
        self._steps.append(rerun)
        try:
            with charged_to_answer(False):
                run()
        except KernelFault as fault:
            self.fault = self.fault or fault
            raise

    def replay(self, inputs: Mapping[str, torch.Tensor]) -> bool:
        """Repeats the call's steps on new values of the inputs. False if a launch faults."""
        with torch.inference_mode():  # The one mode in which any tensor may be overwritten.
            for name, values in inputs.items():
                _overwrite(self._inputs[name], values)
            try:
                for step in self._steps:
                    step()
            except KernelFault:
                return False
        return True

    def operate(self, func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        name = func.overloadpacket.__name__
        if func.is_view or torch.Tag.inplace_view in func.tags or name == "_unsafe_view":
            return func(*args, **kwargs)
        for tensor in _tensors((args, kwargs)):
            self._track(tensor, FOREIGN)
        result = super().operate(func, args, kwargs)
        if name in _COPY | _JOIN and _tensors(result):
            # Aliases, since the answer may go on to reshape its own tensors in place.
            self._record_copy(name, func, *tree_map_only(torch.Tensor, torch.detach, (args, kwargs, result)))
            return result
        if name in ALLOCATORS:
            code = UNWRITTEN
        elif name in _ZERO or (name in _FILL and not result.any()):
            code = ZEROED
        else:
            code = self.writes.operation(name, _calling_line())
            self.computed += [] if name in _FILL else [self.writes.writer(code)]
        for tensor in _tensors((result, args[0] if name.endswith("_") else None)):
            if not self._track(tensor, code):
                self.writes.write(tensor, code)
                self._steps.append(functools.partial(_overwrite, tensor.detach(), tensor.clone()))
        return result

    def _track(self, tensor: torch.Tensor, code: int) -> bool:
        """If its storage is new, notes what it holds, for a replay to start from."""
        if is_new := self.writes.open(tensor, code):
            whole = torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())
            self._steps.append(functools.partial(whole.copy_, whole.clone()))
        return is_new

    def _record_copy(
        self, name: str, func: Any, args: Sequence[Any], kwargs: dict[str, Any], result: torch.Tensor
    ) -> None:
        sources = _tensors(args[1] if name == "copy_" else args[0])
        if name in _COPY:
            codes = self.writes.read(sources[0]) if sources else np.array(FOREIGN)
            codes = codes.reshape(codes.shape[max(0, codes.ndim - result.ndim) :])
        else:
            first = tree_map_only(torch.Tensor, lambda one: torch.tensor(self.writes.read(one)), args[0])
            if name == "constant_pad_nd":
                padding = self.writes.operation("pad", _calling_line()) if any(args[2:]) else ZEROED
                codes = func(first, args[1], padding).numpy()
            else:
                codes = getattr(torch, name)(first, *args[1:]).numpy()
        given = codes == GIVEN
        moved = result.nbytes + sum(source.nbytes for source in sources)
        self.copies.append(
            Copy("PyTorch", _calling_line() if given.any() else None, moved, bool(given.any()))
        )
        self.writes.open(result, UNWRITTEN)
        self.writes.write(result, np.where(given, COPIED, codes))
        self._steps.append(lambda: _overwrite(result, func(*args, **kwargs)))


def _overwrite(tensor: torch.Tensor, values: torch.Tensor) -> None:
    """Like `copy_`, which refuses an expanded tensor."""
    once = tuple(slice(None) if stride else slice(1) for stride in tensor.stride())
    tensor[once].copy_(values[once])


def _tensors(tree: Any) -> list[torch.Tensor]:
    leaves = (leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor))
    return [leaf for leaf in leaves if leaf.layout == torch.strided and not leaf.is_meta]


def _calling_line() -> Line | None:
    return innermost_line(traceback.extract_stack(limit=20))
