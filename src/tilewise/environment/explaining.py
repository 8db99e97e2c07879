"""Collects what `tilewise explain` reports: one entry for each distinct launch that some code makes."""

import contextlib
import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from unittest import mock

import torch

from tilewise.compiler.kernel_listing import Listing, ListingError
from tilewise.core.checks import setting
from tilewise.emulator import testing
from tilewise.emulator.engine.sampling import SAMPLING, Sampling
from tilewise.emulator.host import launch as launching
from tilewise.emulator.host.compiled import CompiledKernel
from tilewise.emulator.host.jit import AFTER_LAUNCH
from tilewise.emulator.tracing import emulate
from tilewise.errors import CompileError, Diagnostic, KernelError
from tilewise.gpus import GPU
from tilewise.trace import Launch, Line
from tilewise.viz.traces.coalescing import used_share

FORMAT = 1
MAX_ENTRIES = 200


@dataclass
class Entry:
    """The launches of one kernel with the same grid, shapes and integers. `launch` is the first."""

    launch: Launch
    launches: int = 0
    compiled: CompiledKernel | None = None
    diagnoses: list[Diagnostic] = field(default_factory=list)
    listing: Listing | None = None
    not_compiled: str = ""
    """Why there is no listing."""

    @property
    def lines(self) -> set[Line]:
        return {
            *self.launch.source,
            *(op.line for op in (self.compiled.plan.body.walk() if self.compiled else ())),
        }

    def compile(self, gpu: GPU) -> None:
        """Asks Triton's compiler for the registers and the shared memory."""
        try:
            self.listing = self.compiled.listing(gpu.arch) if self.compiled else None
            self.not_compiled = (
                "Triton is not installed" if self.compiled else "only finished Triton launches are compiled"
            )
        except (CompileError, ListingError) as error:
            self.not_compiled = str(error).partition("\n")[0]
        if self.listing and not self.listing.fits:
            needs = f"{self.listing.shared_bytes:,} bytes of shared memory"
            problem = f"each program needs {needs}, but the {gpu.name} has {self.listing.shared_limit:,}."
            self.diagnoses.append(
                Diagnostic("resources", self.launch.source[0], problem, "Use smaller blocks.")
            )

    def bounds_us(self, gpu: GPU) -> dict[str, float]:
        """Returns the least time for memory and for each kind of arithmetic. At best they all overlap."""
        arithmetic = {
            str(kind): n / gpu.peak_tflops(kind) / 1e6 for kind, n in self.launch.arithmetic.items()
        }
        return {"memory": self.launch.distinct_bytes / gpu.bandwidth_gb_s / 1e3, **arithmetic}

    def row(self, gpu: GPU) -> dict[str, Any]:
        """Returns the entry as JSON data."""
        launch, bounds, listing = self.launch, self.bounds_us(gpu), self.listing
        return {
            "format": FORMAT,
            "kernel": launch.kernel,
            "place": str(launch.source[0]) if launch.source else "",
            "launches": self.launches,
            "grid": list(launch.grid),
            "programs": launch.size,
            "programs_run": launch.counts.programs - launch.estimated_programs,
            "sampled": launch.estimated_programs > 0,
            "flops": launch.counts.flops,
            "bytes_loaded": launch.counts.bytes_loaded,
            "bytes_stored": launch.counts.bytes_stored,
            "distinct_bytes": launch.distinct_bytes,
            "coalescing": used_share(launch),
            "gpu": gpu.name,
            "min_time_us": max(bounds.values()),
            "limited_by": max(bounds, key=bounds.__getitem__),
            "registers": listing and listing.registers,
            "spilled_bytes": listing and listing.spilled_bytes,
            "shared_bytes": listing and listing.shared_bytes,
            "diagnoses": [
                {
                    "kind": one.kind,
                    "place": str(one.place or ""),
                    "message": one.message,
                    "advice": one.advice,
                }
                for one in self.diagnoses
            ],
        }


class Explanation:
    """What the code inside `watching` launched."""

    def __init__(self, exact: bool) -> None:
        self.sampling = None if exact else Sampling()
        self.left_out = 0
        """Launches that came after `MAX_ENTRIES` distinct ones."""
        self.stopped_by: BaseException | None = None
        """An error that is not about one of the entries."""
        self._entries: dict[str, Entry] = {}
        self._recent: list[Entry] = []
        self._warnings: list[Diagnostic] = []

    @property
    def entries(self) -> list[Entry]:
        return list(self._entries.values())

    @property
    def has_sampled(self) -> bool:
        return self.sampling is not None and self.sampling.has_sampled

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        with contextlib.ExitStack() as undo:
            self._trace = undo.enter_context(emulate())
            undo.enter_context(setting(SAMPLING, self.sampling))
            undo.enter_context(setting(launching.WARNED, self._warnings))
            undo.enter_context(setting(AFTER_LAUNCH, self._collect))
            for owner, name in (
                *((torch, "allclose"), (torch.Tensor, "allclose"), (torch, "equal")),
                *((torch.testing, "assert_close"), (testing, "assert_close")),
            ):
                undo.enter_context(mock.patch.object(owner, name, self._until_sampled(getattr(owner, name))))
            try:
                yield
            finally:
                self._collect(None)

    def _until_sampled(self, compare: Any) -> Any:
        """A sampled launch leaves wrong values, and the script's own test of them must not end the report."""
        return lambda *args, **kwargs: self.has_sampled or compare(*args, **kwargs)

    def _collect(self, compiled: CompiledKernel | None) -> None:
        for launch in self._trace.launches:
            integers = {name: one for name, one in launch.scalars.items() if isinstance(one, int | str)}
            key = repr((launch.source[:1], launch.grid, launch.buffers, integers))
            if launch.fault or key in self._entries or len(self._entries) < MAX_ENTRIES:
                entry = self._entries.setdefault(key, Entry(launch))
                entry.launches += 1
                entry.launch = launch if launch.fault else entry.launch
                if launch is self._trace.launches[-1] and compiled and compiled.line in launch.source:
                    entry.compiled = entry.compiled or compiled
                self._recent = [entry, *self._recent[:1]]
            else:
                self.left_out += 1
        self._trace.launches.clear()
        # An autotuner warns before its launch, or after it.
        while self._recent and self._warnings:
            warning = self._warnings.pop(0)
            entry = next((one for one in self._recent if warning.place in one.lines), self._recent[0])
            if all((one.kind, one.place) != (warning.kind, warning.place) for one in entry.diagnoses):
                entry.diagnoses.append(self._qualified(warning))

    def _qualified(self, diagnostic: Diagnostic) -> Diagnostic:
        if not any(one.launch.estimated_programs for one in self.entries if one is not self._recent[0]):
            return diagnostic
        doubt = (
            "An earlier launch was sampled, and left zeros in its outputs. If those matter here, use --exact."
        )
        return dataclasses.replace(diagnostic, advice=f"{diagnostic.advice}\n{doubt}".lstrip())

    def note_error(self, error: BaseException) -> None:
        """Records what ended the code: with the launch that faulted, if one did."""
        if isinstance(error, KernelError) and getattr(error, "launch", None) and self._recent:
            self._recent[0].diagnoses.append(self._qualified(error.diagnostic))
        else:
            self.stopped_by = error
