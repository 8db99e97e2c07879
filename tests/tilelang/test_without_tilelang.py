"""The grid, the listings and the chapter, none of which needs the real package."""

import os
import random
import subprocess
import sys

import pytest
import torch

import tilewise.core.backend
from tilewise import viz
from tilewise.core import languages
from tilewise.tilelang import Grid, Listing, count, language, lower, records
from tilewise.tilelang.listing import simplify
from tilewise.viz.render.scene import NARROW, WIDE


def test_the_books_grid():
    grid = Grid(1000, 700, 256, 128)
    assert (grid.shape, len(grid), grid.padding, grid.uncovered) == ((6, 4), 24, (24, 68), 0)
    assert [(p.number, p.bx, p.by) for p in grid][5:7] == [(5, 5, 0), (6, 0, 1)]
    assert grid.program(5, 3)[3:] == (768, 640, 232, 60)
    with pytest.raises(IndexError, match="bx = 6"):
        grid.program(6, 0)


@pytest.mark.parametrize("sizes", [(0, 1, 1, 1), (1, 1, 2.5, 1), (1, 1, 1, 1, (0, 1)), (1, 1, 1, 1, (1,))])
def test_a_grid_refuses_bad_sizes(sizes):
    with pytest.raises((ValueError, TypeError), match="must be a"):
        Grid(*sizes)


@pytest.mark.parametrize("width", [NARROW, WIDE])
@pytest.mark.parametrize(
    "grid",
    [Grid(1000, 700, 256, 128), Grid(1000, 700, 256, 128, (4, 6)), Grid(1, 9999, 1, 32), Grid(1, 1, 8, 8)],
)
def test_the_figure_has_a_tile_for_each_program_in_reading_order(grid, width):
    scene = viz.tile_grid(grid)._frame.scene(width)
    boxes = [spot.box for spot in scene.spots]
    assert len(boxes) == len(grid)
    assert boxes == sorted(boxes, key=lambda box: (box.y, box.x))
    assert all(box.x >= 0 and box.right <= width and box.bottom <= scene.height for box in boxes)


def test_the_figure_says_what_it_shows_and_has_limits():
    figure = viz.tile_grid(Grid(1000, 700, 256, 128), Grid(1000, 700, 256, 128, (4, 6)))
    assert "24 programs, with 24 rows and 68 columns of padding" in repr(figure)
    assert "Modelled" in repr(figure)
    assert "188,000 elements left unwritten" in repr(figure.at(tile="256×128 as (4, 6)"))
    with pytest.raises(ValueError, match="at most 400 programs"):
        viz.tile_grid(Grid(10**12, 10**12, 1, 1))
    with pytest.raises(TypeError, match="one or more grids"):
        viz.tile_grid((1000, 700))


def test_only_a_kernel_and_a_known_target_are_taken(shim):
    with pytest.raises(TypeError, match=r"@tilelang\.jit"):
        count(lambda: None)
    with pytest.raises(ValueError, match="not 'cuda'"):
        lower(None, "cuda")


def test_triton_and_cuda_keep_a_gpu_that_tilelang_cannot_use(shim, monkeypatch, capsys):
    monkeypatch.setenv("TILEWISE_BACKEND", "")
    monkeypatch.setattr(tilewise.core.backend, "probe", lambda: tilewise.core.backend.Backend(True, "T4"))
    monkeypatch.setattr("tilewise.tilelang.backend.setup_course", lambda: torch.device("cuda"))
    assert tilewise.tilelang.setup() == torch.device("cuda")
    assert languages.find("triton").backend().gpu
    assert not languages.find("tilelang").backend().gpu
    assert "TileLang is not installed" in capsys.readouterr().out


def test_simplify_changes_no_value():
    """Python gives these operators the same precedence as C does."""
    rng = random.Random(0)

    def expression(depth):
        if not depth or rng.random() < 0.2:
            return rng.choice(["((int)a)", "((int64_t)((int)b))", "(int64_t)3", "7"])
        operator = rng.choice(["+", "-", "*", "&", "^", ">>", "%"])
        return f"({expression(depth - 1)} {operator} {2 if operator in '>>%' else expression(depth - 1)})"

    for _ in range(500):
        line = f"x = {expression(4)};"
        before, after = {"a": 41, "b": 1013}, {"a": 41, "b": 1013}
        exec(line.replace("(int)", "").replace("(int64_t)", ""), before)
        exec(simplify(line), after)
        assert before["x"] == after["x"], line


@pytest.mark.parametrize(
    ("line", "simplified"),
    [
        ("if ((((((int)a) * 32) + (b >> 2)) < 125)) {", "if (a * 32 + (b >> 2) < 125) {"),
        ("if (((a & 3) < 5) && (b < N)) {", "if ((a & 3) < 5 && b < N) {"),
        ("*(float4*)(X + (a)) = f<int>(b);", "*(float4*)(X + a) = f<int>(b);"),
        ("y = (-0x1p+1f/*-2.000000e+00*/ * (a / (b * c)));", "y = -2.0f * (a / (b * c));"),
    ],
)
def test_simplify(line, simplified):
    assert simplify(line) == simplified


def test_a_listing_stays_text():
    assert "&lt;b&gt;" in Listing("k", "sm_90", "1", refusal="<b>")._repr_html_()


def test_records_come_back_as_written_and_another_format_is_refused(tmp_path):
    path = tmp_path / "listings.json"
    records.write(records.read() * 2, path)
    assert records.read(path) == records.read()
    for text, message in (('{"format": 2, "records": []}', "format 2"), ("[", "is damaged")):
        path.write_text(text, "utf-8")
        with pytest.raises(ValueError, match=message):
            records.read(path)


def test_the_chapter_runs_and_shows_each_record(pytestconfig):
    script = """
import runpy, sys
sys.modules["tilelang"] = None
from tilewise.tilelang import records
find, shown = records.find, set()
records.find = lambda wanted: shown.add(wanted.key) or find(wanted)
runpy.run_path("notebooks/14_tilelang.py")
assert shown == {asked.key for asked, _ in records.read()}, "Run scripts/record_tilelang.py."
"""
    environment = os.environ | {"TILEWISE_BACKEND": "emulator"}
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=pytestconfig.rootpath, env=environment, capture_output=True
    )
    assert run.stderr.decode() == ""
    for words in ("run on Tilewise's model", "The same answers: True", "Recorded from TileLang", "188000"):
        assert words in run.stdout.decode()


def test_the_manual_lists_what_the_model_has(pytestconfig):
    manual = (pytestconfig.rootpath / "docs/learners/tilelang.md").read_text("utf-8")
    for topic, names in language.NAMES.items():
        assert f"| {topic} | {', '.join(f'`{name}`' for name in sorted(names, key=str.lower))} |" in manual
