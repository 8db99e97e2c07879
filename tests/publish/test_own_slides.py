"""`tilewise slides`: a deck from an instructor's own outline, pictures and notebooks."""

import base64
import io
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output
from PIL import Image
from pptx import Presentation

from tilewise.cli import main
from tilewise.publish.files import PublishError
from tilewise.publish.slides import browser as chromium
from tilewise.publish.slides import pictures

ORIENTATION = 0x0112


def image(kind="png", size=(400, 100), **options):
    Image.new("RGB", size, "teal").save(data := io.BytesIO(), kind, **options)
    return data.getvalue()


@pytest.fixture
def talk(tmp_path, monkeypatch):
    """Writes an outline beside a picture and a notebook that would fail if it were run."""
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "week 1").mkdir()
    (folder / "die photo.png").write_bytes(image())
    plot = {"image/png": base64.b64encode(image()).decode(), "text/plain": "<Figure size 640x480>"}
    table = "<table><tr><th>a</th><th>b</th></tr><tr><td>1</td></tr></table>"
    chunks = [new_output("stream", text="again\n") for _ in range(2)]
    cells = [
        new_code_cell("plot(times)", outputs=[*chunks, new_output("display_data", plot)]),
        new_code_cell("frame.head()", outputs=[new_output("display_data", {"text/html": table})]),
    ]
    nbformat.write(new_notebook(cells=cells), folder / "run.ipynb")

    def talk(body, encoding="utf-8"):
        (folder / "talk.md").write_bytes(f"# Café <b>\r\n\r\n## One\r\n{body}".encode(encoding))
        return ["slides", "week 1/talk.md"]

    return talk


@pytest.fixture
def no_browser(monkeypatch):
    def missing():
        raise chromium.NoBrowser("No Chromium.")

    monkeypatch.setattr(chromium, "chromium", missing)


BODY = """![A "die"](<die photo.png>)
@beside
- Words
## Two
@use run.ipynb
@figure plot
## Three
@output plot
@output head
"""


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_pictures_and_saved_outputs_reach_both_formats(encoding, talk, no_browser, capsys):
    assert main(talk(BODY, encoding)) == 0
    page = Path("decks/talk.html").read_text("utf-8")
    assert "<title>Café &lt;b&gt;</title>" in page and 'alt="A &quot;die&quot;"' in page
    assert page.count("data:image/png") == 2 and page.count("again") == 2 and "640x480" not in page
    (picture,) = (
        shape for shape in Presentation("decks/talk.pptx").slides[1].shapes if shape.name == "Picture"
    )
    assert picture.width / picture.height == pytest.approx(4, abs=0.01)
    assert picture.element.nvPicPr.cNvPr.get("descr") == 'A "die"'
    assert "No PDF was written" in capsys.readouterr().out


@pytest.mark.slow
def test_a_notebook_with_no_outputs_is_run_and_the_deck_is_checked_and_printed(talk, browser, command_line):
    Path("week 1/script.py").write_text("# %%\nprint(len(open('die photo.png', 'rb').read(6)) * 7)\n")
    result = command_line(
        *talk(f"{BODY}## Four\n@use script.py\n@output print\n## Tall\n" + "- item\n" * 16), "--check"
    )
    assert result.returncode == 1, result.stderr
    assert re.findall(r"slide (\d): the body is", result.stdout) == ["6"]
    assert ">42<" in Path("decks/talk.html").read_text("utf-8")
    assert len(re.findall(rb"/Type /Page\b", Path("decks/talk.pdf").read_bytes())) == 6


@pytest.fixture
def command_line():
    """In a process of its own, since a thread can hold only one Playwright."""
    return lambda *words: subprocess.run(
        [sys.executable, "-m", "tilewise", *words], capture_output=True, text=True
    )


def test_a_deck_is_rebuilt_but_an_edited_one_is_kept(talk, no_browser, capsys):
    assert main(talk("First.")) == main(talk("Second.")) == 0
    Path("decks/talk.pptx").write_bytes(b"an evening's work")
    assert main(talk("Third.")) == 2
    assert "talk.pptx was edited" in capsys.readouterr().err
    assert Path("decks/talk.pptx").read_bytes() == b"an evening's work"
    assert "Second." in Path("decks/talk.html").read_text("utf-8")


def test_each_mistake_is_named_once_and_nothing_is_written(talk, capsys):
    Path("week 1/cut.ipynb").write_text('{"cells": [')
    assert main(talk("@figure plot\n@use cut.ipynb\n@figure plot\n@code plot")) == 2
    first, second = capsys.readouterr().err.splitlines()
    assert "talk.md:4: name a chapter or a notebook first" in first
    assert "talk.md:5: cut.ipynb is not a notebook" in second
    assert not Path("decks").exists()


def test_a_photo_is_turned_upright_made_smaller_and_loses_its_record():
    exif = Image.Exif()
    exif[ORIENTATION] = 6
    picture = pictures.decode(image("jpeg", (4000, 2000), exif=exif), "alt", "photo.jpg")
    saved = Image.open(io.BytesIO(picture.data))
    assert (saved.size, picture.aspect, dict(saved.getexif())) == ((720, 1440), 0.5, {})


@pytest.mark.parametrize("data", [b"", b"<svg onload='alert(1)'/>", image()[:60]])
def test_what_is_no_picture_is_named(data):
    with pytest.raises(PublishError, match="mine is not a whole PNG"):
        pictures.decode(data, "alt", "mine")
