"""Collects what `tilewise explain` reports: one entry for each distinct launch that Python code makes."""

import contextlib
import dataclasses
import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TextIO
from unittest import mock

import torch

from tilewise.compiler.kernel_listing import ListingError
from tilewise.core.checks import setting
from tilewise.core.program import MAX_ENTRIES, Entry, Findings, Resources
from tilewise.emulator import testing
from tilewise.emulator.engine.sampling import SAMPLING, Sampling
from tilewise.emulator.host import launch as launching
from tilewise.emulator.host.compiled import CompiledKernel
from tilewise.emulator.host.jit import AFTER_LAUNCH
from tilewise.emulator.settings import default_target
from tilewise.emulator.tracing import emulate
from tilewise.errors import CompileError, Diagnostic, KernelError
from tilewise.gpus import GPU
from tilewise.trace import Line


@dataclass
class TritonEntry(Entry):
    compiled: CompiledKernel | None = None

    @property
    def lines(self) -> set[Line]:
        return {
            *self.launch.source,
            *(op.line for op in (self.compiled.plan.body.walk() if self.compiled else ())),
        }

    def compile(self, gpu: GPU) -> None:
        """Asks Triton's compiler for the registers and the shared memory."""
        self.not_compiled = (
            "Triton is not installed" if self.compiled else "only finished Triton launches are compiled"
        )
        try:
            listing = self.compiled.listing(gpu.arch) if self.compiled else None
        except (CompileError, ListingError) as error:
            listing, self.not_compiled = None, str(error).partition("\n")[0]
        if listing is None:
            return
        compiler = f"Triton {listing.triton}"
        if not listing.triton.startswith(release := "{}.{}".format(*default_target().release)):
            compiler += f"; the emulator follows {release}"
        self.resources = Resources(
            listing.registers,
            listing.spilled_bytes,
            listing.threads,
            listing.shared_bytes,
            listing.shared_limit,
            compiler,
        )
        if not listing.fits:
            needs = f"{listing.shared_bytes:,} bytes of shared memory"
            problem = f"each program needs {needs}, but the {gpu.name} has {listing.shared_limit:,}."
            self.diagnoses.append(
                Diagnostic("resources", self.launch.source[0], problem, "Use smaller blocks.")
            )


class Explanation:
    """What the code inside `watching` launched."""

    def __init__(self, exact: bool) -> None:
        self.sampling = None if exact else Sampling()
        self.left_out = 0
        """Launches that came after `MAX_ENTRIES` distinct ones."""
        self.stopped_by: BaseException | None = None
        """An error that is not about one of the entries."""
        self._entries: dict[str, TritonEntry] = {}
        self._recent: list[TritonEntry] = []
        self._warnings: list[Diagnostic] = []

    @property
    def entries(self) -> list[TritonEntry]:
        return list(self._entries.values())

    @property
    def has_sampled(self) -> bool:
        return self.sampling is not None and self.sampling.has_sampled

    def findings(self, gpu: GPU, status: int) -> Findings:
        """Compiles each kernel for `gpu`, and returns what a run that ended with `status` has shown."""
        for entry in self.entries:
            entry.compile(gpu)
        return Findings([*self.entries], status, self.left_out, self.stopped_by)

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

    def printing_to(self, stream: TextIO) -> contextlib.AbstractContextManager[object]:
        """Redirects the code's output. After a sampled launch it is dropped, since it would not be true."""
        explanation = self

        class Output(io.TextIOBase):
            def write(self, text: str) -> int:
                return len(text) if explanation.has_sampled else stream.write(text)

        return contextlib.redirect_stdout(Output())

    def _until_sampled(self, compare: Any) -> Any:
        """A sampled launch leaves wrong values, and the script's own test of them must not end the report."""
        return lambda *args, **kwargs: self.has_sampled or compare(*args, **kwargs)

    def _collect(self, compiled: CompiledKernel | None) -> None:
        for launch in self._trace.launches:
            integers = {name: one for name, one in launch.scalars.items() if isinstance(one, int | str)}
            key = repr((launch.source[:1], launch.grid, launch.buffers, integers))
            if launch.fault or key in self._entries or len(self._entries) < MAX_ENTRIES:
                entry = self._entries.setdefault(key, TritonEntry(launch))
                entry.launches += 1
                if launch.fault:
                    entry.launch, entry.is_cut_short = launch, True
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
