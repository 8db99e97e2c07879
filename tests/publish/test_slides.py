"""Outlines, on a small made-up chapter."""

import base64
import gzip
import re

import nbformat
import pytest
from myst_nb.core.utils import coalesce_streams
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output
from pptx import Presentation

from tilewise import viz
from tilewise.publish import sync
from tilewise.publish.chapters import executed
from tilewise.publish.files import PublishError
from tilewise.publish.slides import __main__ as command
from tilewise.publish.slides import decks, inspection, layout, listings, outline, reveal, rules, tex
from tilewise.publish.slides.model import CodeBlock
from tilewise.publish.slides.sources import Sources
from tilewise.viz.render.figure import Figure
from tilewise.viz.render.views import Frame

KERNEL = "def kernel(x):\n    a = load(x)\n    b = a + 1\n    c = b * 2\n    store(c)"
TABLE = "<table><tr><th>n</th><th>µs</th></tr><tr><th>1</th><td>4.5</td></tr></table><p>Measured.</p>"
VERSION_1_FRAMES = base64.b64encode(gzip.compress(b'{"tree": 0, "wanted": []}')).decode()
VERSION_1_FIGURE = (
    f'<tilewise-0 class="tw-figure" data-figure="banks" data-frames="{VERSION_1_FRAMES}"></tilewise-0>'
    "<script></script>"
)


def shown(html):
    return [new_output("execute_result", {"text/html": html, "text/plain": "in words"})]


@pytest.fixture(scope="module")
def cells():
    banks = viz.banks({"row": range(32), "column": range(0, 1024, 32)}, "read")
    return [
        new_markdown_cell("# Chapter\n\nProse that says def kernel."),
        new_code_cell(f"# Emulator cell: anywhere.\n{KERNEL}"),
        new_code_cell("show(first)", outputs=[new_output("stream", text="one\ntwo <b>\n")]),
        new_code_cell("viz.banks(reads)", outputs=shown(banks._repr_html_())),
        new_code_cell("show(second)", outputs=shown(TABLE)),
        new_code_cell('remarked = "a  # b"\n# Alone.\nc = 1 // 2  # Wrong.'),
        new_code_cell("%%cuda\n__global__ void k() {}"),
        new_code_cell("\n".join(f"line_{n} = {n}" for n in range(17))),
        new_markdown_cell("Done.\n\n## Exercises\n\n### Fix it: The `mask`"),
        new_code_cell(KERNEL, metadata={"exercise": "stub"}),
    ]


@pytest.fixture
def read(cells, tmp_path):
    def deck(body, cells=cells, start="# Title\n\n## Slide\n"):
        page = executed.Page("book/01_x.md", cells)
        return outline.read(start + body, "slides/01_x.md", Sources(tmp_path, lambda stem: page), page)

    return deck


def blocks(deck):
    return list(deck.slides[1].columns[0])


@pytest.mark.parametrize(
    ("body", "lines"),
    [
        ("@code def kernel", KERNEL.split("\n")),
        ("@code def kernel\n  from: b =\n  to: c =", ["b = a + 1", "c = b * 2"]),
        (
            "@code def kernel\n  from: def\n  to: def\n  from: store",
            ["def kernel(x):", "    ...", "    store(c)"],
        ),
        ("@code def kernel\n  only: load\n  only: store", ["a = load(x)", "...", "store(c)"]),
        ("@code remarked\n  comments: off", ['remarked = "a  # b"', "c = 1 // 2"]),
        ("@code __global__", ["__global__ void k() {}"]),
        ("@output first", ["one", "two <b>"]),
        ("@output show(\n  after: def kernel", ["one", "two <b>"]),
        ("@output second\n  only: words", ["in words"]),
        ("```python\n@jit\n## not a slide\n```", ["@jit", "## not a slide"]),
    ],
)
def test_it_takes_the_lines_that_are_asked_for(read, body, lines):
    (listing,) = blocks(read(body))
    assert list(listing.lines) == lines


@pytest.mark.parametrize("in_the_book", [False, True])
@pytest.mark.parametrize(
    ("chunks", "rows"),
    [
        (["a\nb\nc\n"], "abc"),
        (["a\n", "b\n", "c\n"], "abc"),
        (["a\nb", "\n", "c\n"], "abc"),
        (["a\nb\nc", "\n"], "abc"),
        (["a\n", "a\n"], "aa"),
        (["a\nb\n", "a\n", "b\n"], "abab"),
    ],
)
def test_a_row_appears_as_often_as_it_was_printed_however_it_was_sent(read, chunks, rows, in_the_book):
    cell = new_code_cell("show(rows)", outputs=[new_output("stream", text=chunk) for chunk in chunks])
    if in_the_book:
        coalesce_streams(cell.outputs)  # The build does this to the notebook that it then saves.
    (listing,) = blocks(read("@output rows", [cell]))
    assert listing.lines == tuple(rows)


def test_it_takes_tables_figures_and_exercises(read):
    table, figure, exercises = blocks(
        read("@output second\n@figure viz.banks\n  at: read=column\n@exercises")
    )
    assert [[cell[0].text for cell in row] for row in table.rows] == [["n", "µs"], ["1", "4.5"]]
    assert table.caption == "Measured."
    assert "32-way conflict" in figure.frame.headline
    assert [span.text for span in exercises.items[0]] == ["Fix it:", " The ", "mask"]


def test_a_figure_that_another_release_stored_is_refused_with_advice(read):
    with pytest.raises(PublishError, match=r"01_x.md:4: another release .* Run the chapter again"):
        read("@figure viz.banks", [new_code_cell("viz.banks(reads)", outputs=shown(VERSION_1_FIGURE))])


def test_a_reference_survives_new_prose_and_moved_cells_but_not_the_loss_of_its_cell(read, cells):
    edited = [new_markdown_cell("New."), *reversed(cells)]
    assert read("@output first", edited) == read("@output first")
    with pytest.raises(PublishError, match=r"slides/01_x.md:4: no code cell of book/01_x.md holds `first`"):
        read("@output first", cells[3:])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("@code show(", "2 code cells of book/01_x.md hold `show(`"),
        ("@code first\n  after: second", "after the one with `second`"),
        ("@code", "needs a quotation"),
        ("@cod kernel", "there is no `@cod`"),
        ("@code def kernel\n  form: a", ":5: `@code` takes"),
        ("@code def kernel\n  mark: gone", "none of these lines holds `gone`"),
        ("@code def kernel\n  from: store\n  to: load", "none of these lines holds `load`"),
        ("@code def kernel\n  to: a\n  to: b", "each `from:` but the last"),
        ("@code line_0", "17 lines of code"),
        ("@figure first", "draws no figure"),
        ("@figure viz.banks\n  number: 2", "only 1, and no figure 2"),
        ("@figure viz.banks\n  at: size=3", "no control called 'size'"),
        ("@output viz.banks", "prints nothing"),
        ("@beside\n@beside", "at most two columns"),
        ("Notes: a\n@code def kernel", "The notes go last"),
        ("- a\n  - b", "no list or other block inside"),
        ("### Deeper", "cannot hold Markdown's `heading`"),
        ("![a](b.png)", "b.png cannot be read"),
        ("![](b.png)", "say what the picture shows"),
        ("![a](https://example.org/b.png)", "beside the outline"),
        ("See ![a](b.png)", "a paragraph of its own"),
        ("@use 99", "a chapter's number from 1 to"),
        ("@use gone.ipynb", "gone.ipynb cannot be read"),
        ("[a](../book/02.md)", "cannot link to"),
        ("```nosuch\nx\n```", "no language is called"),
        ("```python\nx", "never closed"),
        (r"$\underbrace{x}$", r"`\underbrace` cannot be written"),
        (r"$$\frac{a$$", "lacks a brace"),
    ],
)
def test_a_mistake_is_explained(read, body, message):
    with pytest.raises(PublishError, match=re.escape(message)):
        read(body)


def test_every_mistake_is_reported_at_once(read):
    with pytest.raises(PublishError, match=r"(?s)01_x.md:4: .*01_x.md:6: "):
        read("@code gone\n## Next\n@figure lost")
    for text in ("", "## No title slide"):
        with pytest.raises(PublishError, match="starts with `# Title`"):
            read(text, start="")


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (r"\frac{1 + \tanh a}{2}", "(1 + tanh a) / 2"),
        (r"\frac{n}{12n} = \frac{1}{12}", "n / (12n) = 1 / 12"),
        (r"\frac{1}{n} \sum_i x_i", "(1 / n)∑_[i]x_[i]"),
        (r"\frac{a}{\frac{b}{c}}", "a / (b / c)"),
        (r"\frac{a}{b^2}", "a / b^[2]"),
        (r"\left(\frac{a}{b}\right)^2", "(a / b)^[2]"),
        (r"\sqrt{2/\pi}", "√(2/π)"),
        (r"e^{x_i - m}", "e^[x_i−m]"),
        (r"-\infty < 1{,}000", "−∞ < 1,000"),
        (r"\text{block size} \times \lceil n/B \rceil", "block size × ⌈n/B⌉"),
        (r"\begin{aligned} a &= 1 \\ b &= 2 \end{aligned}", "a = 1|b = 2"),
    ],
)
def test_a_formula_keeps_its_meaning_as_text(source, text):
    forms = {0: "{}", 1: "^[{}]", -1: "_[{}]"}
    lines = ["".join(forms[run.level].format(run.text) for run in line) for line in tex.linear(source)]
    assert re.sub(r"\][_^]\[", "", "|".join(lines)) == text


def test_a_long_line_is_folded_and_keeps_its_mark():
    lines = (
        "x = load(pointers + offsets)  # A long remark.",
        "y = call(first(a, b), second(c, d), third(e, f))",
    )
    folded = listings.fold(CodeBlock(lines, "python", frozenset({1})), 40)
    assert folded.lines == (
        "# A long remark.",
        "x = load(pointers + offsets)",
        "y = call(first(a, b), second(c, d),",
        "        third(e, f))",
    )
    assert folded.marked == {2, 3}


@pytest.mark.parametrize("line", ["x" * 300, " " * 60 + "call(a, b)" * 20, "# " + "word " * 60])
def test_code_is_never_set_small_however_long_its_lines(read, line):
    ((_, placed),) = layout.arrange(read(f"Text.\n```python\nif a:\n{line}\n```").slides[1])
    assert placed.size >= layout.MIN_CODE_SIZE
    assert "".join("".join(placed.block.lines).replace("#", "").split()) == "ifa:" + re.sub("[# ]", "", line)


def test_an_outline_s_text_and_a_cell_s_output_stay_text(read, tmp_path):
    deck = read("<script>a & b</script> `<i>`\n@output first\nNotes: <img src=x>")
    assert not re.search("<script>a|<i>|<b>|<img", reveal.page(deck))
    decks.write(deck, tmp_path)
    slide = Presentation(tmp_path / "01_x.pptx").slides[1]
    assert {"<script>a & b</script> <i>", "one\ntwo <b>"} <= {shape.text for shape in slide.shapes}
    assert slide.notes_slide.notes_text_frame.text == "<img src=x>"


def test_the_rules_find_what_is_no_lecture(read):
    found = "\n".join(rules.violations(read("word " * 71 + "\n## Predict: what?")))
    for fault in (
        "3 slides",
        "at least 2",
        "no figure",
        "no notes",
        "71 words",
        "no answer",
        "nothing under",
    ):
        assert fault in found


def test_the_rules_find_what_overflows_in_powerpoint(read):
    wide_table = "|" + " 1,000,000 |" * 14 + "\n|" + "---|" * 14
    for body, overflows in {"- item\n" * 6: False, "- item\n" * 16: True, wide_table: True}.items():
        assert (
            any("does not fit in the .pptx" in fault for fault in rules.violations(read(body))) == overflows
        )


def test_the_browser_finds_each_kind_of_overflow_and_passes_a_slide_that_fits(read, browser, tmp_path):
    slides = [
        "Fits, with $x^2$.\n@figure viz.banks",
        "Tall\n" + "- item\n" * 16,
        "A title that goes on and on, far past the right edge of any slide that there is",
        "Wide\n$$" + "x + " * 40 + "x$$",
        "Word\n`" + "x" * 120 + "`",
        "Squeezed\n@figure viz.banks\n" + "- item\n" * 8,
        "Formula\n$x^2^3$",
        "Column\n@code def kernel\n@beside\n" + "- item\n" * 16,
    ]
    decks.write(read("\n## ".join(slides)), tmp_path)
    reveal.copy_assets(tmp_path)
    found = "\n".join(inspection.faults(browser, tmp_path / "01_x.html"))
    assert not re.search("slide [12]:", found)
    for number, fault in enumerate(
        [
            "body .* tall",
            "title .* wide",
            "body .* wide",
            "line .* wide",
            "squeezed",
            "typeset",
            "body .* tall",
        ],
        3,
    ):
        assert re.search(f"slide {number}: .*{fault}", found), found


def test_the_browser_finds_labels_that_are_small_or_run_together(read, browser, tmp_path):
    def draw(scene):
        scene.text(0, 20, "above", 8)
        scene.text(0, 28, "below", 8)
        scene.height = 560

    figure = Figure("crowded", Frame("Crowded", "Modelled", "", draw))
    decks.write(read("@figure show", [new_code_cell("show", outputs=shown(figure._repr_html_()))]), tmp_path)
    reveal.copy_assets(tmp_path)
    (fault,) = inspection.faults(browser, tmp_path / "01_x.html")
    assert fault.endswith('label "above" runs into "below"')
    (tmp_path / "assets/labels.js").write_text("function enlargeLabels() {}")
    (fault,) = inspection.faults(browser, tmp_path / "01_x.html")
    assert fault.endswith("a label of 8 px")


def test_a_diagnosis_loses_the_number_of_its_cell(read):
    cell = new_code_cell("run()", outputs=[new_output("stream", text="cell 15, line 6: \x1b[31mrace\x1b[0m")])
    assert blocks(read("@output run", [cell]))[0].lines == ("line 6: race",)


def test_powerpoint_says_where_a_figure_is_live(read, tmp_path):
    decks.write(read("@figure viz.banks\nNotes: Drag it."), tmp_path)
    (remark,) = (one for one in Presentation(tmp_path / "01_x.pptx").slides[1].shapes if one.name == "Remark")
    assert "slide 2 of 01_x.html" in remark.text


CHAPTER = """---
jupytext:
  text_representation:
    format_name: myst
kernelspec:
  display_name: Python 3
  name: python3
---

# Small

```{code-cell} ipython3
with open("runs", "a") as runs:
    runs.write("ran ")
print(6 * 7)
```
"""


def test_a_chapter_that_is_run_alone_keeps_a_last_row_that_repeats(read, tmp_path):
    (tmp_path / "book").mkdir()
    printing = 'print("b\\na", flush=True)\nprint("a")'
    (tmp_path / "book/01_x.md").write_text(CHAPTER.replace("print(6 * 7)", printing))
    page = executed.execute(tmp_path, tmp_path / "_build", "01_x")
    (listing,) = blocks(read("@output print(", page.cells))
    assert listing.lines == ("b", "a", "a")


def test_the_command_runs_a_chapter_and_reuses_the_run_only_while_its_code_stands(
    tmp_path, monkeypatch, capsys
):
    for name, text in {"_toc.yml": "", "slides/01_small.md": "# Small\n## Answer\n@output print("}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "book").mkdir()
    monkeypatch.chdir(tmp_path)

    def build(chapter, *arguments):
        (tmp_path / "book/01_small.md").write_text(chapter)
        assert sync.main([]) == 0
        assert command.main(["1", *arguments]) == 0
        page = (tmp_path / "_build/html/slides/01_small.html").read_text("utf-8")
        return (tmp_path / "book/runs").read_text().count("ran"), re.search(r">(4\d)<", page)[1]

    assert build(CHAPTER, "--reuse") == (1, "42")
    assert build(CHAPTER.replace("# Small", "# Small\n\nNew prose."), "--reuse") == (1, "42")
    assert build(CHAPTER.replace("6 * 7", "7 * 7"), "--reuse") == (2, "49")
    assert build(CHAPTER.replace("6 * 7", "7 * 7")) == (3, "49")
    last_run = nbformat.read(path := tmp_path / "_build/jupyter_execute/book/01_small.ipynb", 4)
    last_run.cells[-1].outputs += shown(VERSION_1_FIGURE)
    nbformat.write(last_run, path)
    assert build(CHAPTER.replace("6 * 7", "7 * 7"), "--reuse") == (4, "49")
    assert (tmp_path / "_build/html/slides/assets/LICENSE-reveal.txt").is_file()
    assert command.main(["2"]) == 2
    assert "no outline for '2'. It has: 01_small" in capsys.readouterr().err
