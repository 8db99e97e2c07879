"""One recorded call of a launcher, as the judge reads it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from tilewise.core import stand_in
from tilewise.core.execution import Call, Execution, Origin, Writer
from tilewise.core.usage import charged_to_answer
from tilewise.launchers.call_recorder import CallRecorder
from tilewise.launchers.poison import is_poison
from tilewise.launchers.write_tracker import COPIED, FOREIGN, GIVEN, UNWRITTEN, ZEROED


class LauncherExecution(Execution):
    """A language adds the hooks that pass its launches to `recorder`."""

    nan_advice = "Outputs, and tensors from torch.empty, start as NaN here."
    library_advice = (
        "The launcher may allocate, zero, reshape and copy tensors, but a kernel must work out the values."
    )

    def __init__(self, call: Call) -> None:
        self.call, self.recorder = call, CallRecorder(call)
        super().__init__(
            copies=self.recorder.copies, library_calls=self.recorder.computed, replay=self.recorder.replay
        )

    def record(self, solve: Callable[..., Any]) -> None:
        """Calls `solve`, and keeps what it returns or raises."""
        for tensor in (*self.call.inputs.values(), *self.call.outputs.values()):
            stand_in.adopt(tensor)
        try:
            with self.recorder, charged_to_answer():
                self.returned = solve(*self.call.arguments.values())
        except (Exception, SystemExit) as error:
            self.error = error
        self.error = self.recorder.fault or self.error
        if not self.call.inputs:
            read = self.recorder.writes.read
            self.reads_library_data = any((read(one) <= FOREIGN).any() for one in self.recorder.operands)

    def origins(self, name: str, tensor: torch.Tensor) -> NDArray[Any] | Origin:
        codes = self.recorder.writes.read(tensor)
        if (by_kernel := codes >= 0).all():
            return Origin.KERNEL
        kept = (codes == ZEROED) | ((codes == UNWRITTEN) & is_poison(tensor).cpu().numpy())
        kept |= (codes == GIVEN) & (name in self.call.inputs)
        return np.select([by_kernel, kept], [Origin.KERNEL, Origin.KEPT], Origin.LIBRARY)

    def writer(self, name: str, tensor: torch.Tensor, index: int) -> Writer:
        code = int(self.recorder.writes.read(tensor).flat[index])
        if code == GIVEN and name not in self.call.inputs:
            code = COPIED
        elif code == UNWRITTEN and not is_poison(tensor.flatten()[index]):
            code = FOREIGN  # Written behind torch's back.
        return self.recorder.writes.writer(code)
