"""What the book asks of a lecture. The tests hold every deck to it; an instructor's own may differ."""

from tilewise.publish.slides import layout
from tilewise.publish.slides.model import Deck, Items, Paragraph, Picture, Slide
from tilewise.publish.stored_figure import StoredFigure

SLIDES = range(15, 31)
MAX_WORDS = 70
MIN_PREDICTIONS = 2


def _words(slide: Slide) -> int:
    blocks = [block for column in slide.columns for block in column]
    texts = [block.spans for block in blocks if isinstance(block, Paragraph)]
    texts += [item for block in blocks if isinstance(block, Items) for item in block.items]
    return sum(len("".join(s.text if s.kind == "text" else "x" for s in spans).split()) for spans in texts)


def violations(deck: Deck) -> list[str]:
    """Returns a message for each rule that the deck breaks."""
    name, slides, found = f"slides/{deck.stem}.md", deck.slides, []
    if len(slides) not in SLIDES:
        found.append(f"{name}: has {len(slides)} slides, not {SLIDES[0]} to {SLIDES[-1]}")
    if sum(slide.kind == "predict" for slide in slides) < MIN_PREDICTIONS:
        found.append(f"{name}: needs at least {MIN_PREDICTIONS} slides titled `Predict: …`")
    if not any(
        isinstance(block, StoredFigure | Picture) for s in slides for own in s.columns for block in own
    ):
        found.append(f"{name}: shows no figure")
    for slide, following in zip(slides, [*slides[1:], None], strict=True):
        if not slide.notes:
            found.append(f"{slide.where}: has no notes")
        if not all(slide.columns):
            found.append(f"{slide.where}: has nothing under its title, or an empty column")
        if _words(slide) > MAX_WORDS:
            found.append(
                f"{slide.where}: has {_words(slide)} words, over {MAX_WORDS}. Move some to the notes"
            )
        if not all(layout.fits(placed) for column in layout.arrange(slide) for placed in column):
            found.append(f"{slide.where}: does not fit in the .pptx")
        if slide.kind == "predict" and (following is None or following.kind == "predict"):
            found.append(f"{slide.where}: is a prediction with no answer on the next slide")
    return found
