"""A chapter's links and images, made to work in a notebook that has left the checkout."""

import base64
import mimetypes
import posixpath
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

from tilewise.publish.addresses import Addresses
from tilewise.publish.files import PublishError

# Code and maths come first, so that `kernel[grid](x)` is never taken for a link.
_PIECE = re.compile(
    r"(?P<ticks>`+).*?(?P=ticks)|\$\$.*?\$\$|\$[^$\n]+\$"
    r"|(?P<image>!?)\[(?P<text>[^\[\]]*)\]\((?P<path>[^()\s#:]+)(?P<anchor>#[^()\s]*)?\)",
    re.DOTALL,
)


def local_paths(prose: str) -> list[str]:
    """Returns the path of each image and link that is no web address."""
    return [unquote(piece["path"]) for piece in _PIECE.finditer(prose) if piece["path"]]


def make_portable(prose: str, book: Path, addresses: Addresses, neighbours: Mapping[str, str]) -> str:
    """Returns the prose with its images embedded, and each link pointed at the best place that is known.

    `neighbours` gives the notebook that will lie beside this one, for each chapter's page.
    """

    def replace(piece: re.Match[str]) -> str:
        if not piece["path"]:
            return piece[0]
        text, path = piece["text"], posixpath.normpath(f"book/{piece['path']}")
        if piece["image"]:
            return f"![{text}]({_embedded(book, unquote(path))})"
        if address := addresses.page(path):
            return f"[{text}]({address}{piece['anchor'] or ''})"
        if path in neighbours:
            return f"[{text}]({neighbours[path]})"
        return f"{text} (`{path}` in Tilewise's source)"

    return _PIECE.sub(replace, prose)


def _embedded(book: Path, path: str) -> str:
    file, kind = book / path.removeprefix("book/"), mimetypes.guess_type(path)[0] or ""
    if not (path.startswith("book/") and kind.startswith("image/") and file.is_file()):
        raise PublishError(
            f"A chapter shows {path}. Its images must be files under book/, to be in the wheel."
        )
    return f"data:{kind};base64,{base64.b64encode(file.read_bytes()).decode()}"
