"""Finds what does not fit in a built deck, and takes a screenshot of every slide."""

import io
import math
from collections.abc import Sequence
from pathlib import Path

from PIL import Image
from playwright.sync_api import Browser

from tilewise.publish.slides import reveal
from tilewise.publish.slides.browser import opened

SMALLEST_DRAWING = 0.9
"""Of a figure's size in the book."""
SMALLEST_LABEL = 18
"""In pixels, on a slide of 1280 by 720."""
_ACROSS, _DOWN, _THUMB, _BORDER = 3, 4, (640, 360), 8


def faults(browser: Browser, deck: Path, screenshots: list[bytes] | None = None) -> list[str]:
    """Returns what is wrong with each slide. Given a list, it adds a PNG of each."""
    found: list[str] = []
    script = (reveal.ASSETS / "faults.js").read_text("utf-8")
    with opened(browser, deck, found) as page:
        for index in range(page.evaluate("Reveal.getTotalSlides()")):
            limits = {"smallestDrawing": SMALLEST_DRAWING, "smallestLabel": SMALLEST_LABEL}
            found += page.evaluate(script, {"index": index, **limits})
            if screenshots is not None:
                screenshots.append(page.screenshot())
    return found


def contact_sheets(screenshots: Sequence[bytes], folder: Path) -> list[Path]:
    """Replaces the folder's pictures: each slide alone, and twelve to a sheet. Returns the sheets."""
    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.glob("*.png"):
        old.unlink()
    width, height = (side + _BORDER for side in _THUMB)
    sheets: list[Path] = []
    for start in range(0, len(screenshots), _ACROSS * _DOWN):
        own = screenshots[start : start + _ACROSS * _DOWN]
        rows = math.ceil(len(own) / _ACROSS)
        sheet = Image.new("RGB", (_ACROSS * width + _BORDER, rows * height + _BORDER), "grey")
        for place, screenshot in enumerate(own):
            (folder / f"slide-{start + place + 1:02}.png").write_bytes(screenshot)
            thumb = Image.open(io.BytesIO(screenshot)).resize(_THUMB, Image.Resampling.LANCZOS)
            sheet.paste(thumb, (_BORDER + place % _ACROSS * width, _BORDER + place // _ACROSS * height))
        sheets.append(folder / f"sheet-{len(sheets) + 1}.png")
        sheet.save(sheets[-1])
    return sheets
