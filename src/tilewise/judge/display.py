"""Shows a verdict: as HTML with a figure in a notebook, and as text anywhere else."""

import itertools
import os
import textwrap
from collections.abc import Iterable
from html import escape
from importlib import resources

from tilewise.core.front_end import FRONT_END
from tilewise.core.places import ipython_shell
from tilewise.errors import FigureRequest
from tilewise.judge import drawing
from tilewise.judge.catalog import Exercise
from tilewise.judge.kinds import KINDS
from tilewise.judge.verdict import Verdict

_MARKS = {"passed": "✓", "failed": "✗", "error": "?"}


class Shown(Verdict):
    """What `check` returns."""

    def _ipython_display_(self) -> None:
        """Nothing, or the last line of a cell would show it a second time."""


def show(exercise: Exercise, verdict: Verdict, figure: FigureRequest | None, unedited: bool) -> None:
    """Shows a verdict. An unedited stub gets one calm line, since Run all meets every one of them."""
    front_end = FRONT_END.get()
    if not front_end and not hasattr(ipython_shell(), "kernel"):
        print(verdict)
        return
    if unedited:
        text = f"{exercise.name}: not solved yet. Edit the cell and run it again."
        status, body = "unsolved", f"<p>{escape(text)}</p>"
        if KINDS[exercise.kind].stub_is_an_attempt and os.environ.get("TILEWISE_STATIC") != "1":
            body += (
                f"<details><summary>What the judge says of it now</summary>{_body(verdict, figure)}</details>"
            )
    else:
        text, status, body = str(verdict), verdict.status, _body(verdict, figure)
    html = f'<div class="tw-verdict" data-status="{status}"><style>{styles()}</style>{body}</div>'
    if front_end:
        front_end.show_verdict(exercise.name, status, html)
        return
    from IPython.display import display

    display({"text/html": html, "text/plain": text}, raw=True)


def styles() -> str:
    """Returns the CSS of a verdict."""
    return (resources.files("tilewise.judge") / "assets" / "verdict.css").read_text("utf-8")


def paragraphs(texts: Iterable[str]) -> str:
    """Returns a verdict's paragraphs as HTML. A line that starts with a space quotes code or output."""
    parts = []
    for paragraph in texts:
        for quoted, lines in itertools.groupby(paragraph.splitlines(), lambda line: line.startswith(" ")):
            text = escape(textwrap.dedent("\n".join(lines)))
            # The class keeps a notebook from reading a `$` in the answer's own words as mathematics.
            parts.append(
                f"<pre>{text}</pre>" if quoted else f'<p class="tex2jax_ignore mathjax_ignore">{text}</p>'
            )
    return "".join(parts)


def _body(verdict: Verdict, figure: FigureRequest | None) -> str:
    mark = f'<span aria-hidden="true">{_MARKS[verdict.status]}</span>'
    title = f'<p class="tw-verdict-title">{mark} {escape(verdict.title)}</p>'
    picture = drawing.draw(figure)._repr_html_() if figure else ""
    return title + paragraphs([verdict.headline, *verdict.details]) + picture
