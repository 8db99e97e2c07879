"""A deck as a .pptx. Everything but a figure's drawing is text that can be edited."""

import io
import re
from pathlib import Path
from typing import Any

from PIL import Image
from pptx import Presentation
from pptx.dml.color import RGBColor
from pptx.enum.dml import MSO_THEME_COLOR
from pptx.enum.text import MSO_ANCHOR, MSO_AUTO_SIZE, PP_ALIGN
from pptx.opc.constants import RELATIONSHIP_TYPE
from pptx.oxml.ns import qn
from pptx.util import Emu, Pt

from tilewise.publish.slides import layout, listings, tex
from tilewise.publish.slides.layout import PADDING, Placed
from tilewise.publish.slides.model import (
    CodeBlock,
    Deck,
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
from tilewise.viz.render import png, svg
from tilewise.viz.render.scene import WIDE, Box

_SANS, _MONO, _SERIF = "Arial", "Consolas", "Times New Roman"
_SANS_SCALE = 0.89
"""Arial at this size is no wider than the font in which `layout` measures."""
_THEME = {"dk1": listings.INK, "dk2": "0d2c47", "lt2": "f1f4f7", "accent1": "0b63a5", "accent2": "8a4b00"}
_MUTED, _CODE = "566270", "7a2e8e"
_COVER, _COVER_TEXT = Box(48, 150, 1184, 170), Box(48, 350, 1184, 300)
_NO_GRID = "{2D5ABB26-0587-4C30-8999-92F81FD0307C}"
# The layouts of python-pptx's template that are kept.
_TITLE_SLIDE, _TITLE_AND_TEXT, _TITLE_ONLY = 0, 1, 5


def write(deck: Deck, path: Path) -> None:
    """Saves the deck as a .pptx file."""
    presentation = Presentation()
    layouts = _restyle(presentation)
    about = presentation.core_properties
    about.title, about.subject, about.comments = deck.title[:255], deck.series, ""
    about.author = about.last_modified_by = "The Tilewise contributors" if deck.series else ""
    for number, slide in enumerate(deck.slides, 1):
        _slide(presentation, layouts, slide, deck, number)
    presentation.save(str(path))


def _emu(pixels: float) -> Emu:
    return Emu(round(pixels * 9525))


def _points(pixels: float) -> Pt:
    return Pt(int(pixels * 1.5) / 2)


def _move(shape: Any, box: Box) -> None:
    shape.left, shape.top, shape.width, shape.height = map(_emu, box)


def _child(parent: Any, tag: str, **attributes: str) -> Any:
    parent.append(parent.makeelement(qn(tag), attributes))
    return parent[-1]


def _fill(fill: Any, colour: str) -> None:
    fill.solid()
    fill.fore_color.rgb = RGBColor.from_string(colour)


def _restyle(presentation: Any) -> dict[int, Any]:
    """Puts the look in the theme and the master, so that a slide which an instructor adds has it too."""
    presentation.slide_width, presentation.slide_height = _emu(layout.WIDTH), _emu(layout.HEIGHT)
    presentation.element.find(qn("p:sldSz")).attrib.pop("type", None)
    master = presentation.slide_master
    theme = master.part.part_related_by(RELATIONSHIP_TYPE.THEME)
    markup = theme.blob.decode().replace('<a:latin typeface="Calibri"/>', f'<a:latin typeface="{_SANS}"/>')
    for name, colour in _THEME.items():
        markup = re.sub(f"(?s)(<a:{name}>).*?(</a:{name}>)", rf'\1<a:srgbClr val="{colour}"/>\2', markup)
    theme.blob = markup.encode()

    (title,) = master.element.xpath("p:txStyles/p:titleStyle/a:lvl1pPr")
    title.set("algn", "l")
    title.find(qn("a:defRPr")).attrib.update({"b": "1", "sz": str(round(layout.TITLE_SIZE * 0.85 * 75))})
    title.find(f".//{qn('a:schemeClr')}").set("val", "accent1")
    footers = [Box(500, 684, 280, 24), Box(48, 684, 440, 24), Box(1112, 684, 120, 24)]
    for shape, box in zip(master.placeholders, [layout.TITLE, layout.BODY, *footers], strict=True):
        _move(shape, box)
        _margins(shape.text_frame, 0, 0)

    layouts = dict(enumerate(presentation.slide_layouts))
    for index in set(layouts) - {_TITLE_SLIDE, _TITLE_AND_TEXT, _TITLE_ONLY}:
        presentation.slide_layouts.remove(layouts.pop(index))
    for shape, box in zip(layouts[_TITLE_SLIDE].placeholders, (_COVER, _COVER_TEXT), strict=False):
        _move(shape, box)
    return layouts


def _margins(frame: Any, across: float, down: float) -> None:
    frame.margin_left = frame.margin_right = _emu(across)
    frame.margin_top = frame.margin_bottom = _emu(down)


def _frame(page: Any, box: Box, name: str, shape: Any = None) -> Any:
    """Returns a new text box, or the given placeholder, at `box`."""
    if shape is None:
        shape = page.shapes.add_textbox(0, 0, 0, 0)
    _move(shape, box)
    shape.name = name
    shape.text_frame.word_wrap, shape.text_frame.auto_size = True, MSO_AUTO_SIZE.NONE
    _margins(shape.text_frame, 0, 0)
    return shape


def _paragraphs(frame: Any, count: int, size: float | None = None) -> list[Any]:
    paragraphs = [frame.paragraphs[0], *(frame.add_paragraph() for _ in range(count - 1))]
    for paragraph in paragraphs if size else []:
        paragraph.line_spacing, paragraph.space_before = _points((size or 0) * layout.LEADING), Pt(0)
        paragraph.alignment = PP_ALIGN.LEFT
    return paragraphs


def _run(paragraph: Any, text: str, size: float | None, colour: str = "", font: str | None = None) -> Any:
    run = paragraph.add_run()
    run.text = text
    if colour:
        run.font.color.rgb = RGBColor.from_string(colour)
    run.font.size, run.font.name = _points(size) if size else None, font
    return run


def _maths(paragraph: Any, runs: list[tex.TextRun], size: float | None, colour: str = "") -> None:
    for text, level, italic in runs:
        run = _run(paragraph, text, size, colour, _SERIF)
        run.font.italic = italic
        if level:
            run.font._element.set("baseline", "30000" if level > 0 else "-25000")


def _write(paragraph: Any, spans: Spans, size: float | None, colour: str = "", bold: bool = False) -> None:
    for span in spans:
        if span.kind == "maths":
            _maths(paragraph, [run for line in tex.linear(span.text) for run in line], size, colour)
            continue
        font, scale = (_MONO, layout.INLINE_CODE_SCALE) if span.kind == "code" else (None, _SANS_SCALE)
        ink = colour or (_CODE if font and size else "")
        run = _run(paragraph, span.text, size and size * scale, ink, font)
        run.font.bold, run.font.italic = span.bold or bold or None, span.italic or None
        if span.link:
            run.hyperlink.address = span.link


def _slide(presentation: Any, layouts: dict[int, Any], slide: Slide, deck: Deck, number: int) -> None:
    placed = [one for column in layout.arrange(slide) for one in column]
    listed = next((one for one in placed if isinstance(one.block, Items)), None)
    is_cover = slide.kind == "title"
    kind = _TITLE_SLIDE if is_cover else _TITLE_AND_TEXT if listed else _TITLE_ONLY
    page = presentation.slides.add_slide(layouts[kind])
    title = page.shapes.title.text_frame
    if is_cover:
        _fill(page.background.fill, _THEME["dk2"])
        title.vertical_anchor = MSO_ANCHOR.BOTTOM
        _write(title.paragraphs[0], slide.title, 68, "ffffff")
        paragraphs = _paragraphs(page.placeholders[1].text_frame, len(placed), 36)
        for paragraph, one in zip(paragraphs, placed, strict=False):
            if isinstance(one.block, Paragraph):
                _write(paragraph, one.block.spans, one.size, "ffffff")
                paragraph.space_after = _points(layout.GAP)
    else:
        _write(title.paragraphs[0], slide.title, None)
        for one in placed:
            _block(page, one, slide.kind == "predict", page.placeholders[1] if one is listed else None)
    if slide.kind == "predict":
        _fill(page.background.fill, "fff6e0")
        for run in title.paragraphs[0].runs:
            run.font.color.theme_color = MSO_THEME_COLOR.ACCENT_2

    colour = "c5dcef" if is_cover else _MUTED
    _run(_frame(page, Box(48, 686, 600, 24), "Footer").text_frame.paragraphs[0], deck.footer, 14, colour)
    counter = _frame(page, Box(1112, 686, 120, 24), "Slide number").text_frame.paragraphs[0]
    counter.alignment = PP_ALIGN.RIGHT
    field = _run(counter, str(number), 14, colour)._r
    field.tag = qn("a:fld")
    field.attrib.update({"id": "{5C1B7E52-3A41-4D0F-9B6E-7A1D2C8F4E90}", "type": "slidenum"})

    if any(isinstance(one.block, StoredFigure) for one in placed):
        # The notes may ask the speaker to point at it, or to move a control.
        remark = f"A still. The live figure is on slide {number} of {deck.stem}.html."
        _run(_frame(page, Box(650, 686, 520, 24), "Remark").text_frame.paragraphs[0], remark, 14, colour)

    notes = _paragraphs(page.notes_slide.notes_text_frame, len(slide.notes))
    for paragraph, spans in zip(notes, slide.notes, strict=False):
        _write(paragraph, spans, None)


def _block(page: Any, placed: Placed, on_colour: bool, placeholder: Any) -> None:
    box, size = placed.box, placed.size
    match placed.block:
        case Paragraph(spans, quoted):
            shape = _frame(page, box, "Text")
            if quoted:
                _fill(shape.fill, "ffffff" if on_colour else "e6f1fa")
                _margins(shape.text_frame, 2 * PADDING, PADDING - 4)
                shape.text_frame.vertical_anchor = MSO_ANCHOR.MIDDLE
            _write(_paragraphs(shape.text_frame, 1, size)[0], spans, size)
        case Items(items, first):
            frame = _frame(page, box, "List", placeholder).text_frame
            for paragraph, item in zip(_paragraphs(frame, len(items), size), items, strict=True):
                paragraph.space_after = _points(size * layout.ITEM_GAP)
                style = paragraph._p.get_or_add_pPr()
                style.attrib.update({"marL": str(_emu(layout.INDENT)), "indent": str(-_emu(layout.INDENT))})
                if first is None:
                    _child(style, "a:buChar", char="•")
                else:
                    _child(style, "a:buAutoNum", type="arabicPeriod", startAt=str(max(first, 1)))
                _write(paragraph, item, size)
        case Equation(source):
            frame, lines = _frame(page, box, "Formula").text_frame, tex.linear(source)
            frame.vertical_anchor = MSO_ANCHOR.MIDDLE
            for paragraph, runs in zip(_paragraphs(frame, len(lines), size * 1.15), lines, strict=True):
                paragraph.alignment = PP_ALIGN.CENTER
                _maths(paragraph, runs, size)
        case Table() as table:
            _table(page, table, box, size)
        case CodeBlock() as listing:
            _listing(page, listing, box, size, on_colour)
        case StoredFigure() as figure:
            _figure(page, figure, box)
        case Picture(data, _, aspect, alt):
            width = min(box.width, box.height * aspect)
            place = Box(box.centre[0] - width / 2, box.centre[1] - width / aspect / 2, width, width / aspect)
            _picture(page, io.BytesIO(data), place, "Picture", alt)


def _table(page: Any, table: Table, box: Box, size: float) -> None:
    widths, heights = layout.table_grid(table, size, box.width)
    grid = page.shapes.add_table(len(heights), len(widths), *map(_emu, box)).table
    grid._tbl.tblPr.find(qn("a:tableStyleId")).text = _NO_GRID
    for column, width in zip(grid.columns, widths, strict=True):
        column.width = _emu(width)
    for number, (row, height, texts) in enumerate(zip(grid.rows, heights, table.rows, strict=True)):
        row.height = _emu(height)
        for cell, spans, right in zip(row.cells, texts, table.right, strict=True):
            _margins(cell, PADDING, 5)
            cell.vertical_anchor = MSO_ANCHOR.MIDDLE
            (paragraph,) = _paragraphs(cell.text_frame, 1, size)
            paragraph.alignment = PP_ALIGN.RIGHT if right else PP_ALIGN.LEFT
            _write(paragraph, spans or (Span(" "),), size, bold=number == 0)
            rule = _child(cell._tc.get_or_add_tcPr(), "a:lnB", w=str(_emu(1 if number else 2)))
            _child(_child(rule, "a:solidFill"), "a:srgbClr", val="d0d7de" if number else _THEME["accent1"])
    if table.caption:
        below = Box(box.x, box.y + sum(heights) + 8, box.width, box.height - sum(heights) - 8)
        paragraph = _frame(page, below, "Caption").text_frame.paragraphs[0]
        _write(paragraph, (Span(table.caption),), layout.CAPTION_SIZE, _MUTED)


def _listing(page: Any, listing: CodeBlock, box: Box, size: float, on_colour: bool) -> None:
    shape = _frame(page, box, "Code" if listing.language else "Output")
    _fill(shape.fill, _THEME["lt2"] if listing.language and not on_colour else "ffffff")
    if not listing.language:
        shape.line.color.rgb = RGBColor.from_string("c3ccd6")
    _margins(shape.text_frame, PADDING, PADDING - 2)
    lines = listings.coloured(listing)
    for number, paragraph in enumerate(_paragraphs(shape.text_frame, len(lines), size)):
        for text, colour in lines[number] or [listings.Piece(" ", listings.INK)]:
            run = _run(paragraph, text, size, colour)
            if number in listing.marked:
                _child(_child(run.font._element, "a:highlight"), "a:srgbClr", val="ffe9a8")
            run.font.name = _MONO


def _figure(page: Any, figure: StoredFigure, box: Box) -> None:
    """Adds a figure's drawing, with its headline and origin cut off the image and typed instead."""
    frame, aside = figure.frame, layout.has_aside(figure, box)
    if aside:
        words = Box(box.right - layout.ASIDE, box.y, layout.ASIDE, box.height)
        room = box._replace(width=box.width - layout.ASIDE - layout.GAP)
    else:
        lines = ((frame.headline, 26), (frame.origin, 19))
        tall = sum(layout.text_height((Span(text, bold=True),), size, box.width) for text, size in lines)
        words, room = box._replace(height=tall), Box(box.x, box.y + tall, box.width, box.height - tall)
    headline, origin = _paragraphs(_frame(page, words, "Figure's headline").text_frame, 2)
    _write(headline, (Span(frame.headline, bold=True),), 26)
    _write(origin, (Span(frame.origin),), 19, _MUTED)
    origin.space_before = Pt(3)

    image = Image.open(io.BytesIO(figure.image(".png")))
    height = figure.height + svg.MARGIN + 6
    drawing = io.BytesIO()
    image.crop((0, round(image.height - height * png.SCALE), *image.size)).convert("RGB").save(drawing, "png")
    width = WIDE + 2 * svg.MARGIN
    scale = min(room.width / width, room.height / height)
    place = Box(room.centre[0] - width * scale / 2, room.y, width * scale, height * scale)
    _picture(page, drawing, place, "Figure", frame.alt)


def _picture(page: Any, image: io.BytesIO, place: Box, name: str, alt: str) -> None:
    picture = page.shapes.add_picture(image, *map(_emu, place))
    picture.name = name
    picture.element.nvPicPr.cNvPr.set("descr", alt)
