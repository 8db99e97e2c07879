"""The Markdown of an outline, as blocks."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from mdit_py_plugins.dollarmath import dollarmath_plugin

from tilewise.publish.files import PublishError
from tilewise.publish.slides import listings, pictures, tex
from tilewise.publish.slides.model import Block, Equation, Items, Paragraph, Span, Spans, Table

# With HTML off, `x <y` stays text. With indented code off, a stray indent makes no listing.
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table").disable("code").use(dollarmath_plugin)


def blocks(text: str, folder: Path) -> list[Block]:
    """Parses Markdown whose pictures are in `folder`. Raises PublishError for what a slide cannot hold."""
    nodes = SyntaxTreeNode(_MARKDOWN.parse(text)).children
    return [block for node in nodes for block in _blocks(node, folder)]


def spans(text: str) -> Spans:
    """Parses one line of Markdown."""
    return tuple(_spans(SyntaxTreeNode(_MARKDOWN.parseInline(text))))


def _blocks(node: SyntaxTreeNode, folder: Path) -> list[Block]:
    match node.type:
        case "paragraph" if [child.type for child in node.children[0].children] == ["image"]:
            (image,) = node.children[0].children
            if "://" in (path := unquote(str(image.attrs["src"]))):
                raise PublishError(f"a deck needs no network, so save {path} beside the outline.")
            return [pictures.read(folder / path, image.content)]
        case "paragraph":
            return [Paragraph(tuple(_spans(node)))]
        case "blockquote":
            return [Paragraph(_only_paragraph([child]), quoted=True) for child in node.children]
        case "bullet_list" | "ordered_list":
            first = int(node.attrs.get("start", 1)) if node.type == "ordered_list" else None
            return [Items(tuple(_only_paragraph(item.children) for item in node.children), first)]
        case "math_block":
            tex.linear(node.content)
            return [Equation(node.content.strip())]
        case "fence":
            return [listings.make(node.content, node.info.strip() or "text", {})]
        case "table":
            rows = [row.children for part in node.children for row in part.children]
            right = tuple("right" in str(cell.attrs.get("style")) for cell in rows[0])
            return [Table(tuple(tuple(tuple(_spans(cell)) for cell in row) for row in rows), right)]
    raise PublishError(f"a slide cannot hold Markdown's `{node.type}`. Start each slide with `## Title`.")


def _only_paragraph(nodes: list[SyntaxTreeNode]) -> Spans:
    if [node.type for node in nodes] != ["paragraph"]:
        raise PublishError("an item or a quotation holds plain text, with no list or other block inside it.")
    return tuple(_spans(nodes[0]))


def _spans(node: SyntaxTreeNode) -> Iterator[Span]:
    for child in node.children:
        match child.type:
            case "text":
                yield from [Span(child.content)] if child.content else []
            case "softbreak" | "hardbreak":
                yield Span(" ")
            case "code_inline":
                yield Span(child.content, "code")
            case "math_inline":
                tex.linear(child.content)
                yield Span(child.content, "maths")
            case "strong":
                yield from (replace(span, bold=True) for span in _spans(child))
            case "em":
                yield from (replace(span, italic=True) for span in _spans(child))
            case "link":
                address = str(child.attrs["href"])
                if not address.startswith("https://"):
                    raise PublishError(f"a deck travels without the book, so it cannot link to {address}.")
                yield from (replace(span, link=address) for span in _spans(child))
            case "image":
                raise PublishError(
                    "a picture is a paragraph of its own, with an empty line before and after it."
                )
            case _:
                yield from _spans(child)
