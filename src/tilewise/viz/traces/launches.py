"""From what a reader passes in to the launches that a figure draws."""

from collections.abc import Callable, Sequence

from tilewise.errors import KernelFault
from tilewise.trace import AccessKind, Launch, Trace
from tilewise.viz.render import words
from tilewise.viz.render.views import Choice, Frame, View, first_and_last, notice

MAX_LAUNCHES = 8
VERBS: dict[AccessKind, str] = {"load": "read", "store": "write", "atomic": "update"}

Traced = Trace | Launch | KernelFault


def launches_of(source: object) -> Sequence[Launch]:
    """Returns the launches of a trace, a launch or a fault. Raises an error if there is none."""
    if isinstance(source, KernelFault):
        if source.launch is None:
            raise ValueError("This fault has no launch to draw. Run the kernel inside tilewise.emulate().")
        return [source.launch]
    if isinstance(source, Launch):
        return [source]
    if not isinstance(source, Trace):
        raise TypeError(
            f"Expected a trace, not {type(source).__name__}. "
            "Get one with `with tilewise.emulate() as trace:` around the kernel's launch."
        )
    if not source.launches:
        raise ValueError(
            "This trace has no launch. Launch the kernel inside the `with tilewise.emulate()` block."
        )
    return source.launches


def each_launch(source: object, view_of: Callable[[Launch], View]) -> View:
    """Returns a `launch` control, numbered from 1. It opens on one that faulted, or else on the first."""
    numbered = list(enumerate(launches_of(source), 1))
    kept = {str(number): launch for number, launch in first_and_last(numbered, MAX_LAUNCHES)}
    faulted = next((label for label, launch in kept.items() if launch.fault), None)
    return Choice("launch", {label: view_of(launch) for label, launch in kept.items()}, faulted)


def origin(launch: Launch | None) -> str:
    """Returns `Emulated: add_kernel · 3 programs · n=10 · BLOCK_SIZE=4`."""
    if launch is None:
        return "Emulated"
    grid = words.count(launch.size, "program")
    if len(launch.grid) > 1 and launch.size != launch.grid[0]:
        grid = f"{' × '.join(map(str, launch.grid))} programs"
    if launch.estimated_programs:
        grid += f", of which {launch.size - launch.estimated_programs:,} ran"
    numbers = [f"{name}={value:,}" for name, value in launch.scalars.items() if type(value) is int]
    shown = numbers if len(numbers) <= 5 else [*numbers[:3], "…", *numbers[-2:]]
    return " · ".join([f"Emulated: {launch.kernel}", grid, *shown])


def program_name(launch: Launch | None, index: int) -> str:
    """Returns `2`, or `(0, 1)` in a grid of several axes."""
    if launch is None or launch.size == launch.grid[0]:
        return f"{index:,}"
    pid = []
    for extent in launch.grid:
        index, along = divmod(index, extent)
        pid.append(along)
    return str(tuple(pid))


def nothing_touched(launch: Launch) -> Frame:
    """Returns a frame that says why a launch has no access to draw."""
    if launch.size == 0:
        why = "The grid is empty, so nothing is read or written. Did its size round down to 0?"
        return notice("No program ran", origin(launch), why)
    if not launch.programs:
        why = "Run the kernel inside tilewise.emulate() to keep what each program does."
        return notice("This launch has no program in detail", origin(launch), why)
    return notice("No load or store to draw", origin(launch), "The traced programs touch no tensor.")
