"""The decks that the book's build made."""

import io
import re

import pytest
from bs4 import BeautifulSoup
from PIL import Image
from playwright.sync_api import expect
from pptx import Presentation
from pptx.enum.shapes import MSO_SHAPE_TYPE

from tilewise.publish.chapters import executed
from tilewise.publish.slides import decks, inspection, rules
from tilewise.publish.slides.browser import opened
from tilewise.publish.slides.model import CodeBlock
from tilewise.publish.slides.references import CELL_NUMBER
from tilewise.publish.stored_figure import StoredFigure


@pytest.fixture
def deck(root, built, chapter):
    return decks.read(root, built, chapter, executed.read(built, chapter))


@pytest.fixture
def fusion(browser, built):
    """Turns chapter 4's deck to the first slide that holds something."""
    problems = []
    with opened(browser, built / "html/slides/04_fusion.html", problems) as page:

        def turn_to(selector):
            slide = page.locator(f"section:has({selector})").first
            slide.evaluate("(slide) => Reveal.slide(Reveal.getIndices(slide).h)")
            return page, slide

        yield turn_to
    assert problems == []


def test_it_has_a_lecture_of_15_to_30_slides(deck):
    assert 15 <= len(deck.slides) <= 30
    assert rules.violations(deck) == []


def test_each_slide_shows_only_rows_that_its_cell_printed(built, chapter, deck):
    outputs = [displayed_lines(cell) for cell in executed.read(built, chapter).code_cells]
    for slide in deck.slides:
        for block in (block for column in slide.columns for block in column):
            if isinstance(block, CodeBlock) and not block.language:
                rows = [line for line in block.lines if line not in ("", "...")]
                assert any(is_subsequence(rows, lines) for lines in outputs), slide.where


def displayed_lines(cell):
    """The chapter shows only the first chunk of a stream, to which the build has appended the others."""
    texts = {}
    for number, output in enumerate(cell.outputs):
        text = output.get("text") or output.get("data", {}).get("text/plain", "")
        texts.setdefault(output.get("name", number), text)
    lines = (line for text in texts.values() for line in text.expandtabs(4).splitlines())
    return [CELL_NUMBER.sub("", line.rstrip()) for line in lines]


def is_subsequence(rows, lines):
    remaining = iter(lines)
    return all(row in remaining for row in rows)


def test_no_slide_overflows_and_none_needs_a_network(browser, built, chapter):
    assert inspection.faults(browser, built / f"html/slides/{chapter}.html") == []


def test_the_powerpoint_file_has_the_same_slides_with_text_as_text(built, deck):
    presentation = Presentation(built / f"html/slides/{deck.stem}.pptx")
    for slide, page in zip(deck.slides, presentation.slides, strict=True):
        blocks = [block for column in slide.columns for block in column]
        text = "\n".join(shape.text_frame.text for shape in page.shapes if shape.has_text_frame)
        for span in slide.title:
            assert span.kind == "maths" or span.text in page.shapes.title.text, slide.where
        for listing in (block for block in blocks if isinstance(block, CodeBlock)):
            assert set(" ".join(listing.lines).split()) - set(text.split()) <= long_words(listing), (
                slide.where
            )
        assert page.notes_slide.notes_text_frame.text.strip(), slide.where
        pictures = [shape for shape in page.shapes if shape.shape_type == MSO_SHAPE_TYPE.PICTURE]
        alts = [block.frame.alt for block in blocks if isinstance(block, StoredFigure)]
        assert [picture.element.nvPicPr.cNvPr.get("descr") for picture in pictures] == alts, slide.where
        for shape in page.shapes:
            assert shape.left + shape.width <= presentation.slide_width, slide.where
            assert shape.top + shape.height <= presentation.slide_height, slide.where


def long_words(listing):
    """Folding may break these in two."""
    return {word for word in " ".join(listing.lines).split() if len(word) > 24}


def test_a_figure_is_live_and_a_click_on_it_leaves_the_keys_to_the_deck(fusion):
    page, slide = fusion("[data-figure=step-through]")
    number = page.evaluate("Reveal.getIndices().h")
    expect(slide.locator(".tw-headline")).to_have_text("Program 1 sets gate")
    slide.get_by_label("previous step").click()
    expect(slide.locator(".tw-headline")).to_have_text("Program 1 sets a")
    slide.locator('[data-spot="value-offsets-2"]').hover()
    expect(slide.locator(".tw-readout")).to_contain_text("6")
    page.keyboard.press("ArrowRight")
    page.wait_for_function(f"Reveal.getIndices().h === {number + 1}")


def test_a_figure_with_the_focus_keeps_the_arrows_but_not_the_remote(fusion):
    page, slide = fusion("[data-figure=step-through]")
    number = page.evaluate("Reveal.getIndices().h")
    slide.get_by_role("slider").press("ArrowLeft")
    expect(slide.locator(".tw-headline")).to_have_text("Program 1 sets a")
    assert page.evaluate("Reveal.getIndices().h") == number
    page.keyboard.press("PageDown")
    page.wait_for_function(f"Reveal.getIndices().h === {number + 1}")


def test_the_speaker_sees_the_answer_and_the_room_does_not(fusion):
    page, slide = fusion("blockquote")
    answer = slide.locator(".notes").text_content()
    expect(slide.locator(".notes")).to_be_hidden()
    with page.expect_popup() as opening:
        page.keyboard.press("s")
    expect(opening.value.locator(".speaker-controls-notes")).to_contain_text(answer)


def test_tab_never_reaches_a_hidden_slide(fusion):
    page, _ = fusion("blockquote")
    number = page.evaluate("Reveal.getIndices().h")
    for _ in range(8):
        page.keyboard.press("Tab")
        assert page.evaluate("document.activeElement.closest('section:not(.present)')") is None
    page.keyboard.press("ArrowRight")
    page.wait_for_function(f"Reveal.getIndices().h === {number + 1}")


def test_only_a_prediction_is_yellow(fusion):
    for selector, yellow in (("[data-figure=step-through]", False), ("blockquote", True)):
        page, _ = fusion(selector)
        assert (Image.open(io.BytesIO(page.screenshot())).getpixel((4, 300))[:3] != (255, 255, 255)) == yellow


def test_a_figure_follows_the_speakers_window_and_back(fusion):
    page, slide = fusion("[data-figure=step-through]")
    slide.get_by_label("previous step").click()
    with page.expect_popup() as opening:
        page.keyboard.press("s")
    preview = opening.value.frame_locator("#current-slide iframe").locator("section.present")
    expect(preview.locator(".tw-headline")).to_have_text("Program 1 sets a", timeout=120_000)
    preview.get_by_label("next step").click()
    expect(slide.locator(".tw-headline")).to_have_text("Program 1 sets gate", timeout=120_000)
    preview.locator('[data-spot="value-offsets-2"]').hover()
    expect(slide.locator(".tw-readout")).to_contain_text("6", timeout=120_000)


def test_labels_stay_large_when_a_control_moves(fusion):
    _, slide = fusion("[data-figure=step-through]")
    slide.get_by_label("previous step").click()
    size = "(label) => label.getAttribute('font-size') * label.getScreenCTM().a"
    assert min(slide.locator("svg text").evaluate_all(f"(labels) => labels.map({size})")) > 17.9


def pages_in(pdf):
    return len(re.findall(rb"/Type /Page\b", pdf))


def test_the_handout_has_a_page_for_each_slide(built, deck):
    assert pages_in((built / f"html/slides/{deck.stem}.pdf").read_bytes()) == len(deck.slides)


def test_the_chapter_offers_every_format_under_its_title(built, chapter):
    page = BeautifulSoup((built / f"html/book/{chapter}.html").read_text("utf-8"), "html.parser")
    offered = {link["href"] for link in page.select(".run-chapter a")}
    assert {f"../slides/{chapter}.{suffix}" for suffix in ("html", "pptx", "pdf")} <= offered


def test_the_list_of_lectures_offers_every_format(built, chapter):
    listed = (built / "html/slides/index.html").read_text("utf-8")
    assert f'href="{chapter}.html"' in listed
    assert f'href="{chapter}.pptx"' in listed and f'href="{chapter}.pdf"' in listed
    page = (built / "html/docs/instructors/slides.html").read_text("utf-8")
    assert 'href="../../slides/index.html"' in page
