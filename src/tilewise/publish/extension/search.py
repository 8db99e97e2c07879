"""Writes the text that the search page looks through.

Sphinx's own search finds whole pages, and fetches each for its excerpt, which a browser forbids from
file://. This index holds every passage's text, and is a script, which a browser does load from there.
"""

import json
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.config import Config

from tilewise.publish.extension import passages
from tilewise.publish.files import write_text


@dataclass(frozen=True)
class Passage:
    """A paragraph, a block of code or a table row."""

    id: str
    text: str
    code: bool
    bold: list[str]
    """The words in bold, which is how a chapter defines a term."""


@dataclass(frozen=True)
class Topic:
    """What one result stands for: a section, a glossary entry or an object of the API."""

    url: str
    page: str
    id: str
    title: str
    passages: list[Passage] = field(default_factory=list)


def _heading(node: nodes.Element) -> tuple[str, str] | None:
    """Returns the id and the title of the topic that `node` starts, if it starts one."""
    if isinstance(node, nodes.section):
        return node["ids"][0], node[0].astext()
    if isinstance(node, nodes.definition_list_item) and node[0]["ids"]:
        return node[0]["ids"][0], ", ".join(term.astext() for term in node.findall(nodes.term))
    if isinstance(node, addnodes.desc) and node[0]["ids"]:
        return node[0]["ids"][0], node[0]["ids"][0]
    return None


def numbered_title(app: Sphinx, page: str) -> str:
    """Returns a page's title as the contents show it: `2. Masks and tails`."""
    title = app.env.titles[page].astext()
    number = app.env.toc_secnumbers.get(page, {}).get("")
    return f"{number[0]}. {title}" if number else title


def _collect(index: dict[str, list[Topic]], app: Sphinx, doctree: nodes.document, page: str) -> None:
    url, title = app.builder.get_target_uri(page), numbered_title(app, page)
    topics = index[page] = []

    def visit(node: nodes.Element, topic: Topic | None) -> None:
        if heading := _heading(node):
            topics.append(topic := Topic(url, title, *heading))
        if topic and (name := passages.id_of(node)):
            bold = [passages.text_of(words) for words in node.findall(nodes.strong)]
            topic.passages.append(
                Passage(name, passages.text_of(node), isinstance(node, nodes.literal_block), bold)
            )
        for child in node.children:
            if isinstance(child, nodes.Element):
                visit(child, topic)

    visit(doctree, None)


def _write(index: dict[str, list[Topic]], app: Sphinx, error: Exception | None) -> None:
    if not error and app.builder.format == "html":
        topics = [asdict(topic) for page in sorted(index) for topic in index[page]]
        script = f"const TOPICS = {json.dumps(topics, separators=(',', ':'))};\n"
        write_text(Path(app.outdir), "_static/topics.js", script)


def _use_our_page(app: Sphinx, config: Config) -> None:
    config.templates_path = [*config.templates_path, str(Path(__file__).parents[1] / "templates")]


def connect(app: Sphinx) -> None:
    index: dict[str, list[Topic]] = {}
    app.connect("config-inited", _use_our_page)
    app.connect("doctree-resolved", partial(_collect, index))
    app.connect("build-finished", partial(_write, index))
