"""Writes decks into the slides folder of a build."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tilewise.publish.chapters import executed
from tilewise.publish.chapters.executed import Page
from tilewise.publish.files import read_text
from tilewise.publish.slides import browser, outline, powerpoint, reveal
from tilewise.publish.slides.model import Deck
from tilewise.publish.slides.sources import Sources


def outlines(root: Path) -> list[str]:
    """Returns the stem of every outline."""
    return sorted(path.stem for path in root.glob("slides/[0-9][0-9]_*.md"))


def read(root: Path, build: Path, stem: str, page: Page) -> Deck:
    """Returns the deck of a chapter's outline, filled from its executed page."""
    name = f"slides/{stem}.md"
    sources = Sources(
        root / "slides", lambda other: executed.execute(root, build, other, reuse=True), root / "book"
    )
    deck = outline.read(read_text(root, name), name, sources, page)
    return replace(deck, series=f"Tilewise, chapter {int(stem[:2])}")


def write(deck: Deck, folder: Path) -> None:
    """Writes the deck into the folder as HTML and as .pptx."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{deck.stem}.html").write_text(reveal.page(deck), "utf-8")
    powerpoint.write(deck, folder / f"{deck.stem}.pptx")


def finish(root: Path, folder: Path, written: Sequence[str]) -> None:
    """Adds the scripts and fonts that decks share, a PDF of each of `written`, and a list of all."""
    reveal.copy_assets(folder)
    browser.write_handouts([folder / f"{stem}.html" for stem in written])
    titles = {
        stem: read_text(root, f"slides/{stem}.md").lstrip().partition("\n")[0].removeprefix("# ")
        for stem in outlines(root)
        if (folder / f"{stem}.html").is_file()
    }
    (folder / "index.html").write_text(reveal.index(folder, titles), "utf-8")
