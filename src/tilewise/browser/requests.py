"""Reads the page's requests, and passes each to the code that answers it."""

import json
import uuid
from collections.abc import Callable
from typing import Any

from tilewise.browser import failures
from tilewise.browser.notebook import Notebook
from tilewise.browser.outputs import Exploration, Outputs


class Handler:
    """Keeps what lasts between requests: the namespace, and the controls that each cell has shown."""

    def __init__(self) -> None:
        self._notebook = Notebook()
        self._widgets: dict[str, tuple[Any, Exploration]] = {}
        """By its id, each exploration and the id of its cell."""
        self._cell: Any = None

    def handle(self, request_json: str, emit: Callable[[str], None]) -> str:
        outputs = Outputs(emit, self._register)
        with outputs.capturing():
            try:
                ok = self._answer(json.loads(request_json), outputs)
            except BaseException as error:
                failures.show(error, outputs)
                ok = False
        return json.dumps({"ok": ok})

    def _answer(self, request: Any, outputs: Outputs) -> bool:
        match request:
            case {"op": "run", "source": str(source)} if _are_texts(request.get("earlier", [])):
                self._cell = request.get("id")
                self._widgets = {key: one for key, one in self._widgets.items() if one[0] != self._cell}
                return self._notebook.run(source, request.get("earlier"), outputs)
            case {"op": "control", "widget": str(widget), "values": dict(values)}:
                return self._control(widget, values, outputs)
            case {"op": "explain", "source": str(source)}:
                from tilewise.browser import playground  # Slow to import, and the chapters do not need it.

                return playground.explain(source, outputs)
            case {"op": "reset"}:
                self._notebook, self._widgets = Notebook(), {}
                return True
        raise ValueError(f"This is not a request that the page can make: {request!r:.100}")

    def _register(self, exploration: Exploration) -> str:
        widget = uuid.uuid4().hex  # Controls left from a stopped worker must not find another's exploration.
        self._widgets[widget] = self._cell, exploration
        return widget

    def _control(self, widget: str, values: dict[str, Any], outputs: Outputs) -> bool:
        if widget not in self._widgets:
            outputs.error("These controls are no longer running. Run their cell again.")
            return False
        exploration = self._widgets[widget][1]
        for name, position in values.items():
            control = exploration.controls.get(name)
            if not control or type(position) is not int or not 0 <= position < len(control.options):
                raise ValueError(f"There is no control {name!r} with an option at position {position!r:.20}.")
        exploration.chosen |= values
        outputs.redraw(widget, exploration)
        return True


def _are_texts(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(one, str) for one in value)
