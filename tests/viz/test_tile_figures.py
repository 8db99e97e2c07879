"""The figures of tiles and reductions: what they say, what lies where, and what they refuse."""

import contextlib
import runpy
from pathlib import Path

import pytest
import torch

import tilewise
import tilewise.emulator as triton
import tilewise.emulator.language as tl
from tilewise import viz
from tilewise.viz.render.scene import WIDE


@triton.jit
def turn_kernel(x_ptr, out_ptr, m, n, row_stride, col_stride, M: tl.constexpr, N: tl.constexpr):
    rows = tl.program_id(0) * M + tl.arange(0, M)[:, None]
    cols = tl.program_id(1) * N + tl.arange(0, N)[None, :]
    mask = (rows < m) & (cols < n)
    x = tl.load(x_ptr + rows * row_stride + cols * col_stride, mask=mask)
    tl.store(out_ptr + cols * m + rows, x, mask=mask)


@triton.jit
def wrapping_kernel(x_ptr):
    offsets = tl.arange(0, 4)[:, None] * 6 + tl.program_id(0) * 4 + tl.arange(0, 4)[None, :]
    tl.store(x_ptr + offsets, 2 * tl.load(x_ptr + offsets, mask=offsets < 24), mask=offsets < 24)


@triton.jit
def flat_kernel(x_ptr):
    tl.store(x_ptr + tl.program_id(0) * 4 + tl.arange(0, 4), 1.0)


@triton.jit
def total_kernel(x_ptr, out_ptr, n, HOW: tl.constexpr):
    offsets = tl.program_id(0) * 4 + tl.arange(0, 4)
    part = tl.sum(tl.load(x_ptr + offsets, mask=offsets < n, other=0.0))
    if HOW == "race":
        tl.store(out_ptr, tl.load(out_ptr) + part)
    elif HOW == "atomic":
        tl.atomic_add(out_ptr, part)
    else:
        tl.store(out_ptr + tl.program_id(0), part)


def turned(x, m=4, n=4):
    grid = (triton.cdiv(x.shape[0], m), triton.cdiv(x.shape[1], n))
    with tilewise.emulate() as trace:
        turn_kernel[grid](x, x.new_empty(x.T.shape), *x.shape, *x.stride(), M=m, N=n)
    return trace


def wrapped():
    with pytest.raises(tilewise.KernelFault) as caught, tilewise.emulate():
        wrapping_kernel[(2,)](torch.ones(4, 6))
    return caught.value


def totalled(how, n=8, skip=("races",)):
    programs = triton.cdiv(n, 4)
    checks = tilewise.emulator.skip_checks(*skip)
    with contextlib.suppress(tilewise.KernelFault), checks, tilewise.emulate() as trace:
        total_kernel[(programs,)](torch.arange(1.0, n + 1), out := torch.zeros(programs), n, how)
        if how == "passes":
            total_kernel[(1,)](out, torch.zeros(1), programs, how)
    return trace


def said(figure):
    return {spot.name: spot.say[0] for spot in figure._frame.scene(WIDE).spots}


def test_the_tile_map_has_tails_on_both_axes():
    figure = viz.tiles(turned(torch.ones(6, 10)))
    assert repr(figure).startswith("6 programs read 60 elements of x_ptr (6 × 10), with 36 masked lanes")
    cells = said(figure)
    assert cells.keys() == {f"cell-{r}-{c}" for r in range(8) for c in range(12)}
    assert cells["cell-5-9"] == "Program (1, 2) reads x_ptr[5, 9], at offset 59."
    assert cells["cell-0-10"].endswith("masked lane at row 0, column 10. Offset 10 is x_ptr[1, 0].")
    assert cells["cell-7-0"].endswith("Offset 70 is outside the matrix.")
    stored = said(figure.at(tensor="out_ptr"))
    assert stored.keys() == {f"cell-{r}-{c}" for r in range(12) for c in range(8)}
    assert stored["cell-9-0"] == "Program (0, 2) writes out_ptr[9, 0], at offset 54."


def test_a_tile_is_one_run_for_each_row(show):
    shown = show(viz.tiles(turned(torch.ones(6, 10))))
    shown.choose("program", "(1, 1)")
    assert shown.text("headline") == "Program (1, 1) reads 8 elements, in 2 runs of memory"
    assert shown.point("cell-5-4") == "Program (1, 1) reads x_ptr[5, 4], at offset 54."


def test_the_tile_map_follows_a_views_strides():
    x = torch.ones(6, 10)
    assert said(viz.tiles(turned(x.T)))["cell-5-2"] == "Program (1, 0) reads x_ptr[5, 2], at offset 25."
    gaps = viz.tiles(turned(x[:, ::2])).at(program="(0, 0)")
    assert "The offsets are 0, 2, 4, 6, 10," in repr(gaps)
    assert "reads 16 elements, in 16 runs" in repr(gaps)


def test_a_tile_past_the_edge_is_a_mistake_but_a_flat_block_is_not():
    assert repr(viz.tiles(wrapped())).startswith(
        "Program 1 writes past the edge of x_ptr (4 × 6), with 6 live"
    )
    with tilewise.emulate() as trace:
        flat_kernel[(3,)](torch.ones(2, 6))
    assert said(viz.tiles(trace))["cell-1-1"] == "Program 1 writes x_ptr[1, 1], at offset 7."


def test_coalescing_counts_sectors_for_the_dtype():
    x = torch.ones(64, 64)
    figure = viz.coalescing(
        {"row": turned(x, 1, 64), "tile": turned(x, 8, 8), "half": turned(x.half(), 8, 8)}
    )
    assert "72 sectors “row”, 16 sectors “tile” and 16 sectors “half”" in repr(figure)
    assert "row: it writes 64 sectors of out_ptr, and uses 12.5%" in repr(figure)
    assert "half: it reads 8 sectors of x_ptr, and uses 50%" in repr(figure)
    assert len(said(figure)) == 72 + 16 + 16
    assert said(figure)["sector-row-1-2"].endswith("offsets 128 to 135. The program writes 1 of the 8.")


def test_four_of_six_orders_lose_an_update():
    figure = viz.lost_update(totalled("race"))
    assert repr(figure).startswith("out_ptr[0] ends at 26, not 36: program 0's 10 is lost")
    assert "4 of 6 orders go wrong" in repr(figure)
    assert [repr(figure.at(order=order)).split()[3] for order in range(1, 7)] == [
        f"{total}," for total in (36, 26, 10, 26, 10, 36)
    ]


def test_no_order_of_atomics_loses_one():
    figure = viz.lost_update(totalled("atomic"))
    assert "0 of 2 orders go wrong" in repr(figure)
    assert said(figure.at(order=2)) == {
        "atomic-1": "Program 1 adds 26: out_ptr[0] holds 26.",
        "atomic-0": "Program 0 adds 10: out_ptr[0] holds 36.",
    }


def test_dataflow_follows_values_from_launch_to_launch():
    figure = viz.dataflow(totalled("passes", 10))
    assert repr(figure).startswith("2 launches of 3 and 1 programs load 13 elements and store 4")
    values = said(figure)
    assert values["value-1-2-1-0"] == "Program 2 writes out_ptr[2]: 19."
    assert values["value-2-0-0-2"] == "Program 0 reads x_ptr[2]: 19."
    assert values["value-2-0-0-3"] == "Program 0 has a masked lane here, which holds 0."


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: viz.lost_update(totalled("race", 12)), "two programs"),
        (lambda: viz.lost_update(totalled("race", skip=())), "skip_checks"),
        (lambda: viz.lost_update(totalled("passes")), "the same element"),
        (lambda: viz.dataflow(totalled("atomic", 17)), "up to 16 lanes"),
        (lambda: viz.dataflow(totalled("race", skip=())), "A fault stopped"),
    ],
)
def test_what_cannot_be_drawn_is_refused(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()


@pytest.mark.parametrize(
    ("arguments", "tile"),
    [(((6, 10), 1, 1), "1 × 1"), (((2, 2), 64, 64), "2 × 2"), (((64, 96), 32, 32), "32 × 32")],
)
def test_past_what_lanes_can_show_tiles_are_drawn(show, arguments, tile):
    figure = viz.tiles(turned(torch.ones(arguments[0]), *arguments[1:]))
    assert f"writes a {tile} tile" in repr(figure)
    assert " writes rows 0" in show(figure).point("tile-0-0-0")


def test_coalescing_wants_a_dict():
    with pytest.raises(TypeError, match="a dict"):
        viz.coalescing(totalled("atomic"))


def test_any_trace_is_drawn_or_refused_in_the_figures_own_words(any_trace):
    for name, source in {"tiles": any_trace, "dataflow": any_trace, "coalescing": {"it": any_trace}}.items():
        try:
            outcome = getattr(viz, name)(source)._repr_html_()
        except ValueError as error:
            assert str(error).startswith((f"{name} draws", "A fault stopped"))
        else:
            assert f'data-figure="{name}"' in outcome


def test_they_are_small_and_their_text_is_placed_at_both_widths(show):
    x = torch.ones(64, 64)
    figures = [
        viz.tiles(turned(torch.ones(6, 10))),
        viz.tiles(turned(torch.ones(15, 17), 8, 8)),
        viz.tiles(wrapped()),
        viz.coalescing({"by rows": turned(x, 1, 64), "by tiles": turned(x, 8, 8)}),
        viz.lost_update(totalled("race")),
        viz.lost_update(totalled("atomic")),
        viz.dataflow(totalled("passes", 15)),
    ]
    outputs = [figure._repr_html_() for figure in figures]
    assert max(map(len, outputs)) < 400_000
    runpy.run_path(str(Path(__file__).with_name("test_figure.py")))["assert_text_is_placed"](show, outputs)
