"""Controls that rerun a kernel in a live notebook, and redraw a figure from the new trace."""

import functools
import inspect
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import Any

from tilewise.core.front_end import FRONT_END, Control, Draw
from tilewise.errors import KernelError, KernelFault
from tilewise.trace import Trace

MAX_OPTIONS = 10_000
_MAX_BUTTONS = 6


class _StaticNote:
    """Stands where the controls would, in pages that have no Python behind them."""

    def __repr__(self) -> str:
        return "In a live notebook, controls appear here that rerun the kernel."

    def _repr_html_(self) -> str:
        return f'<p class="tw-note"><em>{self!r}</em></p>'


class _ReopenedNote:
    """Stands where the controls were, in a notebook that is opened again without its kernel."""

    def __repr__(self) -> str:
        return "These controls work only while the notebook is running."

    def _repr_html_(self) -> str:
        from tilewise.viz.render import page

        return page.reopened_note()


def explore(
    figure: Callable[[Trace], object], run: Callable[..., object], /, **settings: Iterable[Any]
) -> Any:
    """Returns one control for each setting. A change reruns a kernel on the emulator, and draws its trace.

        tilewise.explore(viz.mask_tail, run, n=range(1, 33), block_size=[2, 4, 8])

    A list opens on its first value, and a range on its middle one. An error, fault or warning is shown
    in the figure's place, and the controls go on working. With `TILEWISE_STATIC=1`, as when the book is
    built, nothing runs and the result is a one-line note.

    Args:
        figure: Draws a trace, as `viz.mask_tail` does.
        run: Launches the kernel. It is called with one value of each setting.
        **settings: For each of `run`'s arguments, a list or range of the values to choose from.
    """
    if not callable(figure) or not callable(run):
        raise TypeError("explore takes two functions, not their results: explore(viz.grid, run, n=[8, 10]).")
    controls = {name: _control(name, values) for name, values in settings.items()}
    try:
        inspect.signature(run).bind(**controls)
    except TypeError as error:
        raise TypeError(f"explore cannot call its function with these settings: {error}.") from None
    if os.environ.get("TILEWISE_STATIC") == "1":
        return _StaticNote()
    draw = functools.partial(_show, figure, run)
    front_end = FRONT_END.get()
    return front_end.explore(controls, draw) if front_end else _as_widgets(controls, draw)


def _as_widgets(controls: Mapping[str, Control], draw: Draw) -> Any:
    import ipywidgets
    from IPython.display import display

    display(_ReopenedNote())
    widgets = {name: _widget(name, control) for name, control in controls.items()}
    output = ipywidgets.Output()

    def redraw(_change: object = None) -> None:
        with output:
            output.clear_output(wait=True)
            draw({name: controls[name].options[widget.value] for name, widget in widgets.items()}, display)

    for widget in widgets.values():
        widget.observe(redraw, "value")
    redraw()
    box = ipywidgets.VBox([*widgets.values(), output])
    box.add_class("tw-explore")
    return box


def _control(name: str, values: Iterable[Any]) -> Control:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(
            f"{name} needs a list or a range of values to choose from, such as {name}=[{values!r}]."
        )
    options = list(islice(values, MAX_OPTIONS + 1))
    if not 0 < len(options) <= MAX_OPTIONS:
        raise ValueError(f"{name} needs from 1 to {MAX_OPTIONS:,} values. For a long range, use a step.")
    return Control(
        options, len(options) // 2 if isinstance(values, range) else 0, len(options) <= _MAX_BUTTONS
    )


def _widget(name: str, control: Control) -> Any:
    import ipywidgets

    # The widget holds a position, so that a setting's values need not be comparable or hashable.
    common = {
        "options": [(str(value), place) for place, value in enumerate(control.options)],
        "value": control.start,
        "description": name,
    }
    if control.as_buttons:
        return ipywidgets.ToggleButtons(
            **common, style={"button_width": "auto", "description_width": "initial"}
        )
    return ipywidgets.SelectionSlider(
        **common, continuous_update=False, style={"description_width": "initial"}
    )


def _show(
    figure: Callable[[Trace], object],
    run: Callable[..., object],
    chosen: Mapping[str, Any],
    display: Callable[[object], None],
) -> None:
    from tilewise import emulate, viz

    # Everything is caught: it is the reader's code, and their mistake must not stop the controls.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            with emulate() as trace:
                run(**chosen)
            display(figure(trace))
        except Exception as error:
            print(error if isinstance(error, KernelError) else f"{type(error).__name__}: {error}")
            if isinstance(error, KernelFault) and error.fault:
                display(viz.mask_tail(error))
    for message in dict.fromkeys(f"{warning.category.__name__}: {warning.message}" for warning in caught):
        print(message)
