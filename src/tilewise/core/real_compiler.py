"""Lets the emulator put a question to Triton's own compiler, which lies in a layer above it."""

from collections.abc import Callable, Mapping
from typing import Any

shared_bytes: Callable[[Any, Mapping[str, Any], int], int | None]
"""Takes a kernel, its arguments and options by name, and a compute capability such as 90. Returns the shared
memory that a program needs, or None if there is no compiler or it cannot say. The package sets it."""
listing: Callable[[Any, Mapping[str, Any], int], Any]
"""Takes the same, and returns a `tilewise.compiler.Listing`, or None if there is no compiler."""
