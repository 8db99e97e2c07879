"""`tilewise slides`: an instructor's own outline in, a deck in three formats out."""

import hashlib
import json
from pathlib import Path

from tilewise.core import paths
from tilewise.core.text import printable, read_source
from tilewise.publish.chapters import executed
from tilewise.publish.files import PublishError
from tilewise.publish.slides import browser, decks, inspection, outline, reveal
from tilewise.publish.slides.sources import Sources

MAX_OUTLINE_KB = 500
FORMAT = 1
_WORK = ".tilewise"
"""In the output folder: the chapters that were run, and a digest of each file as it was written."""


def build(path: Path, folder: Path, check: bool) -> int:
    """Writes the deck. Returns 0, or 1 if `check` found a fault. Raises PublishError with advice."""
    try:
        if path.stat().st_size > MAX_OUTLINE_KB * 1000:
            raise PublishError(
                f"{path} is larger than {MAX_OUTLINE_KB} kB, which is the limit for an outline."
            )
        files = [folder / f"{path.stem}{suffix}" for suffix in (".html", ".pptx", ".pdf")]
        record = folder / _WORK / f"{path.stem}.json"
        _refuse_to_lose_edits(files, record)
        sources = Sources(
            path.parent, lambda stem: executed.execute(paths.BOOK.parent, folder / _WORK, stem, reuse=True)
        )
        deck = outline.read(read_source(path), str(path), sources)
        record.parent.mkdir(parents=True, exist_ok=True)
        try:
            decks.write(deck, folder)
            reveal.copy_assets(folder)
            browser.write_handouts(files[:1])
        finally:
            record.write_text(json.dumps({"format": FORMAT, "files": _digests(files)}), "utf-8")
    except OSError as error:
        raise PublishError(f"{error.filename or folder}: {error.strerror}.") from None
    print(
        printable(f"Wrote {len(deck.slides)} slides: {', '.join(str(one) for one in files if one.exists())}")
    )
    if not check:
        return 0
    with browser.chromium() as chromium:
        faults = inspection.faults(chromium, files[0])
    print(printable("\n".join(faults) or "Every slide fits."))
    return 1 if faults else 0


def _digests(files: list[Path]) -> dict[str, str]:
    return {path.suffix: hashlib.sha256(path.read_bytes()).hexdigest() for path in files if path.exists()}


def _refuse_to_lose_edits(files: list[Path], record: Path) -> None:
    written = record.read_text("utf-8") if record.exists() else ""
    for suffix, digest in _digests(files).items():
        if digest not in written:
            raise PublishError(
                f"{files[0].with_suffix(suffix)} was edited, or made by something else, so it is not "
                "overwritten. Move it, or name another folder with -o."
            )
