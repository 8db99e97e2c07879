"""A figure as self-contained HTML: every frame at two widths, compressed, and the player that shows them.

The element holds a plain image of the opening frame. That is what remains where scripts do not run, as
in a notebook that is not trusted.
"""

import base64
import functools
import hashlib
import json
from collections.abc import Mapping
from html import escape
from importlib import resources
from string import Template

from tilewise.viz.render import codec, svg, words
from tilewise.viz.render.views import View

MAX_BYTES = 1_000_000


@functools.cache
def _asset(name: str) -> str:
    """Returns a file of assets/, without its indents and its lines of comment."""
    text = (resources.files("tilewise.viz.render") / "assets" / name).read_text("utf-8")
    lines = (line.strip() for line in text.splitlines())
    return "\n".join(line for line in lines if line and not line.startswith(("//", "/*")))


def player() -> tuple[str, str]:
    """Returns the element's tag, and the script that defines it.

    The tag carries a digest of the script. So outputs that different releases saved into one notebook each
    keep the player that can read them.
    """
    styles = [_asset("player.css"), _asset("host.css"), svg.root_attributes(), svg.MONO_ATTRIBUTES]
    script, arguments = _asset("player.js"), json.dumps(styles)
    tag = "tilewise-" + hashlib.sha256((script + arguments).encode()).hexdigest()[:8]
    return tag, f"(() => {{\n{script}\ndefinePlayer({json.dumps(tag)}, ...{arguments});\n}})();"


def fragment(kind: str, view: View, wanted: Mapping[str, str], still: str, alt: str) -> str:
    """Returns a figure's element and its script. Raises ValueError if they pass MAX_BYTES."""
    tag, script = player()
    html = Template(_asset("figure.html")).substitute(
        tag=tag,
        kind=kind,
        frames=codec.pack(view, wanted),
        still=base64.b64encode(still.encode()).decode(),
        alt=escape(alt),
        script=script,
    )
    if len(html) > MAX_BYTES:
        raise ValueError(
            f"This figure would take {words.size(len(html))} of the page, and the limit is "
            f"{words.size(MAX_BYTES)}. Draw fewer settings or launches, or save one state as PNG or SVG."
        )
    return html


def reopened_note() -> str:
    """Returns HTML that shows only where the live controls of `explore`, beside it, have been lost."""
    return _asset("reopened.html")


def document(title: str, body: str) -> str:
    """Returns a whole page around a fragment."""
    return Template(_asset("page.html")).substitute(title=escape(title), body=body)
