"""Sizes and places on a slide, in pixels. Both formats take their type sizes from here.

A browser then flows the blocks itself, by assets/deck.css, which repeats these measures. PowerPoint
needs a box for each.
"""

import functools
import re
from dataclasses import dataclass, replace

from PIL import ImageFont

from tilewise.publish.slides import listings, tex, vendor
from tilewise.publish.slides.model import (
    Block,
    CodeBlock,
    Equation,
    Items,
    Paragraph,
    Picture,
    Slide,
    Span,
    Spans,
    Table,
)
from tilewise.publish.stored_figure import StoredFigure
from tilewise.viz.render.scene import WIDE, Box

WIDTH, HEIGHT = 1280, 720
TITLE = Box(48, 24, 1184, 64)
BODY = Box(48, 104, 1184, 572)
GAP, GUTTER, PADDING, INDENT = 20, 40, 14, 44
LEADING, ITEM_GAP = 1.3, 0.45
TITLE_SIZE, CAPTION_SIZE, MIN_CODE_SIZE = 42, 20, 22
TABLE_SCALE, INLINE_CODE_SCALE = 0.88, 0.86
ASIDE = 300
"""The width of a figure's words and controls, when they stand beside its drawing."""
_ABOVE = 150
"""Their height, when they are above and below it."""
_ELASTIC = StoredFigure | Picture
"""These take the height that the other blocks leave."""
_MONO_ADVANCE = 0.603
_STEPS = ((36, 30), (34, 28), (32, 26), (30, 24), (28, MIN_CODE_SIZE))
"""Sizes of text and of code, of which a slide takes the first that fits."""


@dataclass(frozen=True)
class Placed:
    """A block with its box on the slide, and its type size."""

    block: Block
    box: Box
    size: float


@functools.cache
def _font(bold: bool) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(vendor.path("sans-bold.ttf" if bold else "sans.ttf"), 100)


@functools.lru_cache(maxsize=10_000)
def _ems(word: str, bold: bool) -> float:
    return _font(bold).getlength(word) / 100


def _words(spans: Spans, size: float) -> list[float]:
    """Returns the width of each word, with the space after it."""
    widths = []
    for span in spans:
        if span.kind == "maths":
            runs = [run for line in tex.linear(span.text) for run in line]
            widths.append(sum(len(run.text) * (0.36 if run.level else 0.5) for run in runs))
        elif span.kind == "code":
            widths.append(len(span.text) * _MONO_ADVANCE * INLINE_CODE_SCALE)
        else:
            widths += [_ems(word, span.bold) for word in re.findall(r"\S+ ?| ", span.text)]
    return [width * size for width in widths]


def text_height(spans: Spans, size: float, width: float) -> float:
    """Returns the height of the spans once they are wrapped to `width`."""
    lines, used = 1, 0.0
    for word in _words(spans, size):
        if used and used + word > width:
            lines, used = lines + 1, 0
        used += word
    return lines * size * LEADING


def _bold_header(table: Table) -> list[tuple[Spans, ...]]:
    header = tuple(tuple(replace(span, bold=True) for span in cell) for cell in table.rows[0])
    return [header, *table.rows[1:]]


def _column_widths(table: Table, size: float, limit: float) -> list[float]:
    """Returns each column's width: its cells' up to `limit`, and at least its longest word's."""
    widths = []
    for column in zip(*_bold_header(table), strict=True):
        cells = [_words(cell, size) or [0] for cell in column]
        widths.append(max(min(max(map(sum, cells)), limit), *map(max, cells)) * 1.08 + 2 * PADDING)
    return widths


def table_grid(table: Table, size: float, width: float) -> tuple[list[float], list[float]]:
    """Returns the columns' widths and the rows' heights. A table too wide narrows its widest columns."""
    for limit in (*range(int(width), 0, -20), 0):
        if sum(widths := _column_widths(table, size, limit)) <= width:
            break
    heights = [
        max(text_height(cell, size, own - 2 * PADDING) for cell, own in zip(row, widths, strict=True)) + 13
        for row in _bold_header(table)
    ]
    return widths, heights


def drawing_scale(figure: StoredFigure, box: Box, *, aside: bool) -> float:
    """Returns the scale at which a figure fits the box, with its words beside or above it."""
    width, height = (box.width - ASIDE - GAP, box.height) if aside else (box.width, box.height - _ABOVE)
    return min(width / WIDE, height / figure.height)


def has_aside(figure: StoredFigure, box: Box) -> bool:
    """Whether the drawing is larger with its words beside it than with them above."""
    return drawing_scale(figure, box, aside=True) > drawing_scale(figure, box, aside=False)


def _measure(block: Block, width: float, text: float, code: float) -> Placed:
    size = text
    match block:
        case Paragraph(spans, quoted):
            height = text_height(spans, size, width - quoted * 4 * PADDING) + quoted * 2 * PADDING
        case Items(items):
            height = sum(text_height(item, size, width - INDENT) for item in items)
            height += (len(items) - 1) * ITEM_GAP * size
        case Equation(source):
            tall = re.search(r"\\(?:d?frac|sum|prod)", source)
            height = len(tex.linear(source)) * size * (2.6 if tall else 1.6)
        case Table():
            size = int(text * TABLE_SCALE)
            while size > MIN_CODE_SIZE and sum(_column_widths(block, size, 0)) > width:
                size -= 1
            height = sum(table_grid(block, size, width)[1])
            if block.caption:
                height += text_height((Span(block.caption),), CAPTION_SIZE, width) + 8
        case CodeBlock():
            room = (width - 2 * PADDING - 4) / _MONO_ADVANCE
            # Printed prose can be folded anywhere, so it need not shrink to keep its long lines whole.
            flows = not block.language and max(map(len, block.lines)) * MIN_CODE_SIZE > room
            quoted_code = max((len(line) for line in block.lines if line.startswith(" ")), default=1)
            folded_at = max(MIN_CODE_SIZE, min(code, int(room / quoted_code))) if flows else MIN_CODE_SIZE
            block = listings.fold(block, int(room / folded_at))
            size = min(code, int(room / max(1, *map(len, block.lines))))
            height = len(block.lines) * size * LEADING + 2 * PADDING
        case StoredFigure() | Picture():
            height = 0
    return Placed(block, Box(0, 0, width, height), size)


def _stack(blocks: tuple[Block, ...], area: Box, text: float, code: float) -> list[Placed]:
    """Places blocks one below another. Figures share the height that the others leave."""
    measured = [_measure(block, area.width, text, code) for block in blocks]
    spare = area.height - sum(one.box.height + GAP for one in measured) + GAP
    figures = sum(isinstance(block, _ELASTIC) for block in blocks)
    placed, y = [], area.y
    for one in measured:
        height = max(spare / figures, 2 * _ABOVE) if isinstance(one.block, _ELASTIC) else one.box.height
        placed.append(replace(one, box=Box(area.x, y, area.width, height)))
        y += height + GAP
    return placed


def fits(placed: Placed) -> bool:
    """Whether the block's box, as PowerPoint gets it, stays above the footer and inside its column."""
    width = sum(_column_widths(placed.block, placed.size, 0)) if isinstance(placed.block, Table) else 0
    return width <= placed.box.width and placed.box.bottom <= BODY.bottom + GAP / 2


def arrange(slide: Slide) -> list[list[Placed]]:
    """Places each column's blocks, in the largest type that fits, or else the smallest legible."""
    count = len(slide.columns)
    width = (BODY.width - GUTTER * (count - 1)) / count
    areas = [Box(BODY.x + index * (width + GUTTER), BODY.y, width, BODY.height) for index in range(count)]
    has_figure = any(isinstance(block, _ELASTIC) for column in slide.columns for block in column)
    for text, code in _STEPS[-1:] if has_figure else _STEPS:
        columns = [_stack(own, area, text, code) for own, area in zip(slide.columns, areas, strict=True)]
        if all(one.box.bottom <= BODY.bottom - GAP for column in columns for one in column):
            break
    # A slide with room to spare starts a little lower, so that it does not hang from its title.
    spare = BODY.bottom - max((one.box.bottom for column in columns for one in column), default=BODY.bottom)
    drop = 0 if slide.kind == "title" else max(0, round(spare / 4))
    return [[replace(one, box=one.box._replace(y=one.box.y + drop)) for one in own] for own in columns]
