"""The timeline and the stall reasons, from the book's records and from tables whose answers are known."""

from dataclasses import replace

import pytest

from tilewise import bench, viz
from tilewise.viz.render.scene import NARROW, WIDE, Rect

RUNS = ("large batch", "small batch", "graph replay", "one stream", "two streams")
both_widths = pytest.mark.parametrize("width", [NARROW, WIDE])


def record(name, **changes):
    return replace(bench.experiment(name, recorded_on="H100"), **changes)


def spots(figure, width=WIDE):
    return {spot.name: spot for spot in figure._frame.scene(width).spots}


@pytest.fixture
def overlapping():
    rows = {
        "1. a: first": (1, 0, 10, 10, 50),
        "2. b: second": (2, 10, 20, 30, 60),
        "3. c: last": (1, 70, 80, 80, 100),
    }
    return record("two streams", rows=rows)


def test_kernels_that_overlap_count_once_and_have_rows_of_their_own(overlapping):
    figure = viz.timeline({"run": overlapping})
    assert figure._frame.headline == "The GPU works for 70 of 100 µs with “run”"
    first, second, last = (spot.box for spot in spots(figure).values())
    assert first.y == last.y < second.y
    assert second.x == pytest.approx(first.centre[0])
    assert last.width == pytest.approx(first.width / 2)


def test_runs_share_one_axis(overlapping):
    short = replace(overlapping, rows={"1. a: first": overlapping.rows["1. a: first"]})
    drawn = spots(viz.timeline({"long": overlapping, "short": short}))
    assert drawn["kernel-long-1"].box.width == drawn["kernel-short-1"].box.width


def test_stalls_share_one_scale_and_add_up_to_the_total():
    table = record("stall reasons", columns=("kernel", "barrier", "selected", "all"))
    figure = viz.stalls(replace(table, rows={"a": (6, 1, 10), "b": (3, 1, 9)}))
    assert figure._frame.headline == "A warp's longest state is “barrier” in a, and “other” in b"
    assert "a: barrier 6.0, selected 1.0 and other 3.0 cycles" in repr(figure)
    bars = [shape.box.width for shape in figure._frame.scene(WIDE).shapes if isinstance(shape, Rect)]
    assert [width / bars[1] for width in bars[:6]] == pytest.approx([6, 1, 3, 3, 1, 5])


@both_widths
def test_every_record_fits_and_says_where_it_was_measured(width):
    for figure in (viz.timeline({name: record(name) for name in RUNS}), viz.stalls(record("stall reasons"))):
        assert figure._frame.origin.startswith("Measured on NVIDIA H100 80GB HBM3, recorded ")
        scene = figure._frame.scene(width)
        for box in (shape.box for shape in scene.shapes if isinstance(shape, Rect)):
            assert 0 <= box.x < box.right <= width
            assert 0 <= box.y < box.bottom <= scene.height


def test_a_stale_record_says_so():
    assert "Stale" in repr(viz.stalls(record("stall reasons", stale=True)))
    assert "Stale" in repr(viz.timeline({"run": record("small batch", stale=True)}))


@pytest.mark.parametrize("page_width", [390, 1280])
def test_pointing_reads_a_kernel_and_a_stall(show, page_width):
    figure = show(viz.timeline({"run": record("small batch")}), width=page_width)
    figure.page.mouse.move(*figure.cell("kernel-run-5"))
    assert figure.text("readout").startswith("Kernel 5, cunn_SoftMaxForwardReg, runs for ")
    figure = show(viz.stalls(record("stall reasons").only("torch.softmax")), width=page_width)
    figure.page.mouse.move(*figure.cell("bar-torch.softmax-barrier"))
    assert figure.text("readout").endswith("a warp waits for the other warps of its block.")


def test_another_kind_of_table_is_refused():
    with pytest.raises(TypeError, match="takes a dict"):
        viz.timeline(record("small batch"))
    with pytest.raises(TypeError, match="not list"):
        viz.stalls([1, 2])
    with pytest.raises(ValueError, match="last column is 'kernel ends'"):
        viz.timeline({"run": record("stall reasons")})
    with pytest.raises(ValueError, match="has rows"):
        viz.stalls(record("stall reasons", rows={}))


def test_stalls_names_the_longest_stall_of_kernels_that_mostly_issue():
    table = bench.experiment("gemm stalls", recorded_on="H200").only("6_warps")
    assert "A warp's longest stall is “long scoreboard” in 6_warps" in repr(viz.stalls(table))
