"""A deck as a reveal.js page."""

import base64
import shutil
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path
from string import Template

from tilewise.publish.slides import layout, listings, tex, vendor
from tilewise.publish.slides.model import (
    CodeBlock,
    Deck,
    Equation,
    Items,
    Paragraph,
    Picture,
    Slide,
    Spans,
    Table,
)
from tilewise.publish.stored_figure import StoredFigure

ASSETS = Path(__file__).with_name("assets")


def copy_assets(folder: Path) -> None:
    """Copies the scripts, styles and fonts that decks share."""
    (assets := folder / "assets").mkdir(parents=True, exist_ok=True)
    for name in vendor.FILES:
        shutil.copyfile(vendor.path(name), assets / name)
    for name in ("deck.css", "deck.js", "labels.js", "speaker.js", "NOTICE.txt"):
        shutil.copyfile(ASSETS / name, assets / name)


def page(deck: Deck) -> str:
    """Returns the deck's HTML."""
    blocks = [block for slide in deck.slides for column in slide.columns for block in column]
    players = dict.fromkeys(block.player for block in blocks if isinstance(block, StoredFigure))
    return Template((ASSETS / "deck.html").read_text("utf-8")).substitute(
        title=escape(" · ".join(filter(None, (deck.title, deck.series)))),
        slides="\n".join(_slide(slide, deck, number) for number, slide in enumerate(deck.slides, 1)),
        figure_css=(ASSETS / "figure.css").read_text("utf-8"),
        players="".join(f"<script>{player}</script>" for player in players),
    )


def downloads(deck: Path) -> dict[str, str]:
    """Returns the name of each file that is beside a deck's HTML, by its label."""
    files = {".pptx": deck.with_suffix(".pptx"), "PDF": deck.with_suffix(".pdf")}
    return {label: path.name for label, path in files.items() if path.is_file()}


def index(folder: Path, titles: Mapping[str, str]) -> str:
    """Returns the folder's front page, given each deck's title by its stem."""
    rows = []
    for stem, title in titles.items():
        links = "".join(
            f' <a href="{name}" aria-label="{escape(title)}, as {label}" download>{label}</a>'
            for label, name in downloads(folder / f"{stem}.html").items()
        )
        rows.append(f'<li value="{int(stem[:2])}"><a href="{stem}.html">{escape(title)}</a>{links}</li>')
    return Template((ASSETS / "index.html").read_text("utf-8")).substitute(decks="\n".join(rows))


def _slide(slide: Slide, deck: Deck, number: int) -> str:
    columns = "".join(map(_column, layout.arrange(slide)))
    notes = "".join(f"<p>{_spans(spans, typeset=False)}</p>" for spans in slide.notes)
    heading = "h1" if slide.kind == "title" else "h2"
    return (
        f'<section class="{slide.kind}" data-source="{escape(slide.where)}">'
        f'<{heading}>{_spans(slide.title)}</{heading}><div class="body">{columns}</div>'
        f"<footer><span>{escape(deck.footer)}</span><span>{number}</span></footer>"
        f'<aside class="notes">{notes}</aside></section>'
    )


def _column(placed: Sequence[layout.Placed]) -> str:
    drop = placed[0].box.y - layout.BODY.y if placed else 0
    return f'<div class="column" style="padding-top: {drop:g}px">{"".join(map(_block, placed))}</div>'


def _block(placed: layout.Placed) -> str:
    size = f'style="font-size: {placed.size:g}px"'
    match placed.block:
        case Paragraph(spans, quoted):
            tag = "blockquote" if quoted else "p"
            return f"<{tag} {size}>{_spans(spans)}</{tag}>"
        case Items(items, first):
            inside = "".join(f"<li>{_spans(item)}</li>" for item in items)
            tag, start = ("ul", "") if first is None else ("ol", f'start="{first}" ')
            return f"<{tag} {start}{size}>{inside}</{tag}>"
        case Equation(source):
            return f'<div class="maths" {size}>\\[{escape(source)}\\]</div>'
        case Table() as table:
            caption = f'<p class="caption">{escape(table.caption)}</p>' if table.caption else ""
            return f"<div><table {size}>{_table(table)}</table>{caption}</div>"
        case CodeBlock() as listing:
            return f'<pre class="{"code" if listing.language else "output"}" {size}>{_listing(listing)}</pre>'
        case Picture(data, media_type, _, alt):
            source = f"data:{media_type};base64,{base64.b64encode(data).decode()}"
            return f'<img src="{source}" alt="{escape(alt)}">'
        case figure:
            place = "aside" if layout.has_aside(figure, placed.box) else "above"
            return (
                f'<{figure.tag} class="tw-figure" data-figure="{figure.kind}" data-words="{place}" '
                f'data-prevent-swipe data-frames="{figure.packed}"></{figure.tag}>'
            )


def _table(table: Table) -> str:
    markup = ""
    for number, row in enumerate(table.rows):
        tag = "td" if number else "th"
        cells = (
            f'<{tag} class="{"right" if right else "left"}">{_spans(cell)}</{tag}>'
            for cell, right in zip(row, table.right, strict=True)
        )
        markup += f"<tr>{''.join(cells)}</tr>"
    return markup


def _listing(listing: CodeBlock) -> str:
    markup = ""
    for number, pieces in enumerate(listings.coloured(listing)):
        line = "".join(f'<span style="color: #{colour}">{escape(text)}</span>' for text, colour in pieces)
        markup += f'<span class="line{" marked" if number in listing.marked else ""}">{line or " "}</span>'
    return markup


def _spans(spans: Spans, *, typeset: bool = True) -> str:
    """Returns the spans as HTML. Notes are not `typeset`, as the speaker's window has no MathJax."""
    markup = ""
    for span in spans:
        text = escape(span.text)
        if span.kind == "code":
            text = f"<code>{text}</code>"
        elif span.kind == "maths" and typeset:
            text = f'<span class="maths">\\({text}\\)</span>'
        elif span.kind == "maths":
            forms = {1: "<sup>{}</sup>", 0: "{}", -1: "<sub>{}</sub>"}
            runs = [run for line in tex.linear(span.text) for run in line]
            text = "".join(forms[run.level].format(escape(run.text)) for run in runs)
        text = f"<strong>{text}</strong>" if span.bold else text
        text = f"<em>{text}</em>" if span.italic else text
        markup += f'<a href="{escape(span.link)}">{text}</a>' if span.link else text
    return markup
