"""Run chapters, and write their decks as reveal.js, PowerPoint and PDF, without building the book."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from tilewise.publish import sync
from tilewise.publish.chapters import executed
from tilewise.publish.files import PublishError, find_root
from tilewise.publish.slides import decks, inspection, rules
from tilewise.publish.slides.browser import chromium
from tilewise.publish.slides.model import Deck


def _select(root: Path, names: Sequence[str]) -> list[str]:
    stems, chosen = decks.outlines(root), set()
    for name in names:
        found = [stem for stem in stems if Path(name).stem.zfill(2) in (stem, stem[:2])]
        if not found:
            raise PublishError(f"slides/ has no outline for {name!r}. It has: {', '.join(stems) or 'none'}.")
        chosen.update(found)
    for stem in sorted(chosen) or stems:
        if not (root / f"book/{stem}.md").is_file():
            raise PublishError(f"slides/{stem}.md has no chapter: there is no book/{stem}.md.")
    return sorted(chosen) or stems


def _check(made: Sequence[Deck], build: Path) -> list[str]:
    found = []
    with chromium() as browser:
        for deck in made:
            screenshots: list[bytes] = []
            found += rules.violations(deck)
            found += inspection.faults(browser, build / f"html/slides/{deck.stem}.html", screenshots)
            for sheet in inspection.contact_sheets(screenshots, build / "sheets" / deck.stem):
                print(f"Wrote {sheet}")
    return found


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m tilewise.publish.slides",
        description=__doc__,
        epilog="Exit status: 0 done, 1 --check found a fault, 2 a deck could not be made.",
    )
    parser.add_argument("chapters", nargs="*", help="numbers or names, such as 4 or 04_fusion (default: all)")
    parser.add_argument("--output", type=Path, help="the folder to put _build in (default: the checkout)")
    parser.add_argument(
        "--reuse", action="store_true", help="skip running a chapter whose cells are as last run"
    )
    parser.add_argument(
        "--check", action="store_true", help="report what does not fit, and make contact sheets"
    )
    options = parser.parse_args(arguments)
    try:
        root = find_root(Path.cwd())
        stems = _select(root, options.chapters)
        sync.require_in_step(root, stems)
        build = (options.output or root).resolve() / "_build"
        folder, made = build / "html" / "slides", []
        for stem in stems:
            page = executed.execute(root, build, stem, reuse=options.reuse)
            made.append(decks.read(root, build, stem, page))
            decks.write(made[-1], folder)
            decks.finish(root, folder, [stem])
            print(f"Wrote {folder / stem}.html: {len(made[-1].slides)} slides", flush=True)
        faults = _check(made, build) if options.check else []
    except PublishError as problem:
        print(problem, file=sys.stderr)
        return 2
    if options.check:
        print("\n".join(faults) or "Every slide fits.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
