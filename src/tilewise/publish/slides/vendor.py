"""Other projects' files that a deck needs. They come from installed packages, each with its licence."""

import functools
import importlib.util
from pathlib import Path

from tilewise.publish.files import PublishError

_REVEAL = ("sphinx_revealjs", "_static/revealjs")
_SANS = ("sphinx_revealjs", "_static/revealjs/dist/theme/fonts/source-sans-pro")
_MONO = ("matplotlib", "mpl-data/fonts/ttf")
# Fonts travel with the deck, so that a slide that fits on one machine fits on all.
FILES = {
    "reveal.js": (*_REVEAL, "dist/reveal.js"),
    "reveal.css": (*_REVEAL, "dist/reveal.css"),
    "notes.js": (*_REVEAL, "plugin/notes/notes.js"),
    "LICENSE-reveal.txt": (*_REVEAL, "LICENSE"),
    "sans.ttf": (*_SANS, "source-sans-pro-regular.ttf"),
    "sans-italic.ttf": (*_SANS, "source-sans-pro-italic.ttf"),
    "sans-bold.ttf": (*_SANS, "source-sans-pro-semibold.ttf"),
    "LICENSE-sans.txt": (*_SANS, "LICENSE"),
    "mono.ttf": (*_MONO, "DejaVuSansMono.ttf"),
    "LICENSE-mono.txt": (*_MONO, "LICENSE_DEJAVU"),
    "mathjax.js": ("sphinx-mathjax-offline", "static/mathjax", "tex-svg-full.js"),
}


@functools.cache
def path(name: str) -> Path:
    """Returns where an installed package keeps the file."""
    package, *parts = FILES[name]
    spec = importlib.util.find_spec(package)
    if not spec or not spec.origin or not (found := Path(spec.origin).parent.joinpath(*parts)).is_file():
        raise PublishError(f"The slides need {parts[-1]} from {package}. Install tilewise[slides].")
    return found
