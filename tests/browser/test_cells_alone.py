"""Each runnable cell works in an empty namespace on Pyodide, and prints what it did in the built book."""

import re

import nbformat
import pytest

from tilewise.browser.planning import plan
from tilewise.core import paths
from tilewise.publish.chapters import paired

# Random numbers differ from torch's, and a browser's exp() may differ in its last bit.
INEXACT = re.compile(r"torch\.rand|\.exp\(|exp\(x|tanh|gelu|softmax|layernorm")
NUMBER = re.compile(r"-?\d[\d,]*\.\d*(e[-+]\d+)?")


def comparable(text, exact):
    """Without spaces, which the build changes where it joins the pieces of a stream."""
    return "".join((text if exact else NUMBER.sub("#", text)).split())


def built_text(cell, stream):
    if stream == "result":
        shown = (output.get("data", {}) for output in cell.outputs)
        return "".join(data.get("text/plain", "") for data in shown if "text/html" not in data)
    # The build adds the later pieces of a stream to the first.
    return next((output.text for output in cell.outputs if output.get("name") == stream), "")


@pytest.mark.parametrize("chapter", paired.chapters(paths.CHECKOUT))
def test_a_chapter(pyodide, built, chapter):
    notebook = nbformat.read(built / f"jupyter_execute/book/{chapter}.ipynb", 4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"][:-1]  # The test's build adds one.
    sources = [cell.source for cell in cells]
    for index, (cell, one) in enumerate(zip(cells, plan(sources), strict=True)):
        if not one.runnable or "tilewise.check(" in cell.source:  # tests/page judges the exercises.
            continue
        pyodide.ask("reset")
        reply = pyodide.run(*sources[: index + 1])
        assert reply.ok, f"{cell.source}\n{reply.error}"
        assert {number - 1 for number in reply.ran_first} == set(one.needs), cell.source
        if ".setup()" not in cell.source:  # It says where kernels run.
            exact = not any(INEXACT.search(sources[at]) for at in (*one.needs, index))
            for stream in ("stdout", "stderr", "result"):
                shown, expected = reply.text(stream), built_text(cell, stream)
                assert comparable(shown, exact) == comparable(expected, exact), f"{cell.source}\n{shown}"
