"""The everyday calls of `torch.cuda`, answered for an H100 that does its work at once and keeps no time."""

import contextlib
import math
import warnings
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, cast

import torch

from tilewise.core import stand_in
from tilewise.errors import UnsupportedError
from tilewise.stand_in.placement import DEVICE, is_cuda

NAME = f"NVIDIA {stand_in.CARD.name} (Tilewise's stand-in, on the CPU)"
MEMORY_BYTES = 80 * 10**9
_CAPABILITY = stand_in.CARD.capability
_CpuGenerator = torch.Generator


def _nothing(*args: Any, **kwargs: Any) -> None:
    return None


def _checked(device: Any = None) -> None:
    if device is not None and not (type(device) is int and device < 0) and not is_cuda(device):
        raise ValueError(f"Expected a cuda device, but got: {device}")


def _for_device(answer: Any) -> Any:
    def ask(device: Any = None, **options: Any) -> Any:
        _checked(device)
        return answer()

    return ask


class Guard(contextlib.nullcontext[None]):
    """`torch.cuda.device`. There is one device, so it only checks its argument."""

    def __init__(self, device: Any) -> None:
        _checked(device)
        super().__init__()


class Event:
    """An event that has always happened. It has no time."""

    __init__ = record = wait = synchronize = _nothing

    def query(self) -> bool:
        return True

    def elapsed_time(self, end_event: Any) -> float:
        warnings.warn("There is no GPU to time, so elapsed_time gives NaN.", stacklevel=2)
        return math.nan


class Stream(contextlib.AbstractContextManager["Stream"]):
    """A stream that is always idle, since each launch ends before it returns."""

    device, device_index, cuda_stream, priority = DEVICE, 0, 0, 0
    __init__ = __exit__ = synchronize = wait_event = wait_stream = _nothing
    query = Event.query

    def record_event(self, event: Event | None = None) -> Event:
        return event or Event()


class _AnyGenerator(type(_CpuGenerator)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, _CpuGenerator)


class Generator(_CpuGenerator, metaclass=_AnyGenerator):
    """`torch.Generator`. One for "cuda" draws the CPU's numbers, which are not a GPU's."""

    def __new__(cls, device: Any = "cpu") -> Any:
        return super().__new__(cls) if is_cuda(device) else _CpuGenerator(device)

    def __init__(self, device: Any = "cpu") -> None:
        pass

    device = DEVICE


class DefaultGenerator:
    """`torch.cuda.default_generators[0]`, from whose state kernels take a seed and an offset for Philox."""

    def __init__(self) -> None:
        self._seed, self._offset = torch.initial_seed(), 0

    def initial_seed(self) -> int:
        return torch.initial_seed()

    def manual_seed(self, seed: int) -> "DefaultGenerator":
        _seed(seed)
        return self

    def get_offset(self) -> int:
        return self._offset if self._seed == torch.initial_seed() else 0

    def set_offset(self, offset: int) -> None:
        self._seed, self._offset = torch.initial_seed(), offset

    def get_state(self) -> torch.Tensor:
        return torch.tensor([self.initial_seed(), self.get_offset()], dtype=torch.uint64).view(torch.uint8)

    def set_state(self, state: torch.Tensor) -> None:
        self.set_offset(state.view(torch.uint64).tolist()[1])


def _properties() -> SimpleNamespace:
    card = stand_in.CARD.properties
    return SimpleNamespace(
        name=NAME,
        major=_CAPABILITY[0],
        minor=_CAPABILITY[1],
        multi_processor_count=card["multiprocessor_count"],
        total_memory=MEMORY_BYTES,
        L2_cache_size=50 * 2**20,
        warp_size=32,
        max_threads_per_block=1024,
        max_threads_per_multi_processor=2048,
        regs_per_multiprocessor=card["max_num_regs"],
        shared_memory_per_block=48 * 2**10,
        shared_memory_per_block_optin=card["max_shared_mem"],
        shared_memory_per_multiprocessor=card["max_shared_mem"] + 2**10,
        is_integrated=0,
        is_multi_gpu_board=0,
    )


def _memory_stats() -> dict[str, int]:
    amounts = {"current": stand_in.devices[0].allocated, "peak": stand_in.devices[0].peak}
    kinds = ("active", "allocated", "requested", "reserved")
    return {f"{kind}_bytes.all.{when}": amount for kind in kinds for when, amount in amounts.items()}


def _reset_peak() -> None:
    stand_in.devices[0].peak = stand_in.devices[0].allocated


def _seed(seed: int) -> None:
    torch.default_generator.manual_seed(int(seed))
    cast(DefaultGenerator, torch.cuda.default_generators[0]).set_offset(0)


@contextlib.contextmanager
def _marked_range(*args: Any, **kwargs: Any) -> Iterator[None]:
    yield


def _no_graphs(*args: Any, **kwargs: Any) -> None:
    raise UnsupportedError("Tilewise's stand-in device cannot capture CUDA graphs. That needs a GPU.")


def classes() -> dict[str, type]:
    """Returns the classes of `torch.cuda` that are replaced, by name."""
    return {"device": Guard, "_DeviceGuard": Guard, "Event": Event, "Stream": Stream}


def functions() -> dict[str, Any]:
    """Returns the functions of `torch.cuda` that are replaced, by name."""
    device, stream = stand_in.devices[0], Stream()
    answers = {
        "current_stream default_stream": lambda: stream,
        "get_device_capability": lambda: _CAPABILITY,
        "get_device_name": lambda: NAME,
        "get_device_properties": _properties,
        "get_rng_state": torch.get_rng_state,
        "max_memory_allocated max_memory_reserved": lambda: device.peak,
        "mem_get_info": lambda: (MEMORY_BYTES - device.allocated, MEMORY_BYTES),
        "memory_allocated memory_reserved": lambda: device.allocated,
        "memory_stats": _memory_stats,
        "memory_summary": lambda: f"{device.allocated:,} bytes, and {device.peak:,} at the peak",
        "reset_max_memory_allocated reset_peak_memory_stats": _reset_peak,
        "set_device synchronize": _nothing,
    }
    calls = {names: _for_device(answer) for names, answer in answers.items()} | {
        "CUDAGraph graph make_graphed_callables": _no_graphs,
        "current_device": lambda: 0,
        "device_count": lambda: 1,
        "device_of stream": lambda _: contextlib.nullcontext(),
        "empty_cache init ipc_collect reset_accumulated_memory_stats set_stream _sleep": _nothing,
        "get_arch_list": lambda: [f"sm_{stand_in.CARD.arch}"],
        "get_rng_state_all": lambda: [torch.get_rng_state()],
        "initial_seed": torch.initial_seed,
        "is_available is_bf16_supported is_initialized is_tf32_supported": lambda *_, **__: True,
        "is_current_stream_capturing": lambda: False,
        "manual_seed manual_seed_all": _seed,
        "set_per_process_memory_fraction": _nothing,
        "set_rng_state": lambda new_state, device=None: torch.set_rng_state(new_state),
        "set_rng_state_all": lambda new_states: torch.set_rng_state(*new_states),
    }
    return {name: call for names, call in calls.items() for name in names.split()}


def accelerator_functions() -> dict[str, Any]:
    """Returns the same for `torch.accelerator`."""
    shared = "current_stream device_count empty_cache is_available max_memory_allocated memory_allocated"
    cuda = functions()
    return {name: cuda[name] for name in [*shared.split(), "reset_peak_memory_stats", "synchronize"]} | {
        "current_accelerator": lambda check_available=False: torch.device("cuda"),
        "current_device_index": cuda["current_device"],
        "device_index": Guard,
        "set_device_index": cuda["set_device"],
    }


def marker_functions() -> dict[str, Any]:
    """Returns the same for `torch.cuda.nvtx`."""
    calls = dict.fromkeys(("mark", "range_end", "range_pop", "range_push", "range_start"), _nothing)
    return {
        **calls,
        "range": _marked_range,
    }
