"""The figure of a matmul's reuse: what it counts, what lies where, and what it refuses."""

import runpy
from dataclasses import replace

import pytest
import torch

from tilewise import cuda, viz
from tilewise.bench.catalog import Kernel
from tilewise.cuda import toolchain
from tilewise.viz.render import palette
from tilewise.viz.render.scene import NARROW, WIDE, Rect, Text

pytestmark = pytest.mark.skipif(toolchain.find_cxx() is None, reason="needs a C++ compiler")
SHAPE = 128, 128, 32


def trace(version, m, n, k):
    with cuda.watch() as launches:
        Kernel("matmul", "cuda", version).load()(torch.ones(m, k), torch.ones(k, n))
    return launches[0]


@pytest.fixture(scope="module")
def traces():
    return {version: trace(version, *SHAPE) for version in ("2_coalesced", "4_registers", "6_warps")}


def test_it_counts_each_level_and_each_memory(show, traces):
    shown = show(viz.reuse(traces, SHAPE))
    assert shown.text("headline") == "FMAs: 0.5 for each float loaded from global memory"
    assert shown.point("part-block").endswith("256 FMAs with 8 floats of A and 32 of B: 6.4 for each float.")
    shown.choose("version", "6_warps")
    assert shown.text("headline").endswith("from global memory, and 5.3 for each from shared memory")
    assert [label for label in shown.labels() if label.startswith("reuse")] == [
        "reuse 64",
        "reuse 32",
        "reuse 5.3",
    ]
    assert "128 FMAs with 8 floats of A and 16 of B" in shown.point("part-thread")


@pytest.mark.parametrize("width", [NARROW, WIDE])
def test_a_threads_elements_are_drawn_where_they_lie(traces, width):
    scene = viz.reuse(traces["4_registers"], SHAPE)._frame.scene(width)
    square = next(spot.box for spot in scene.spots if spot.name == "part-thread")
    boxes = [one.box for one in scene.shapes if isinstance(one, Rect) and one.fill == palette.ORANGE]
    unit = square.width / 128
    places = [(round((box.y - square.y) / unit), round((box.x - square.x) / unit)) for box in boxes]
    inside = [(row, col) for row, col in places if 0 <= row < 128 and 0 <= col < 128]
    assert inside == [(row, col) for row in range(0, 128, 16) for col in range(0, 128, 16)]
    assert not any(one.text.endswith("…") for one in scene.shapes if isinstance(one, Text))


def test_a_tile_is_cut_at_the_edges_of_c():
    figure = viz.reuse(trace("4_registers", 5, 20, 4), (5, 20, 4))
    assert "block does 100 FMAs with 5 floats of A and 20 of B: 4 for each" in repr(figure)
    assert "thread does 2 FMAs with 1 float of A and 2 of B: 0.67 for each" in repr(figure)


@pytest.mark.parametrize("shape", [(128, 128), (128, 0, 32), (513, 128, 32), (128, 128, -1)])
def test_a_bad_shape_is_refused(traces, shape):
    with pytest.raises(ValueError, match=r"shape must be \(M, N, K\)"):
        viz.reuse(traces, shape)


def test_what_is_not_a_launch_of_that_product_is_refused(traces):
    launch = traces["4_registers"]
    with pytest.raises(ValueError, match="just one array, of 64 × 128 elements"):
        viz.reuse(launch, (64, 128, 32))
    with pytest.raises(ValueError, match="just one array"):
        viz.reuse(replace(launch, sites=()), SHAPE)
    with pytest.raises(TypeError, match=r"a launch from cuda\.watch\(\), not a list"):
        viz.reuse([launch], SHAPE)
    with pytest.raises(ValueError, match="from 1 to"):
        viz.reuse({}, SHAPE)


def test_it_fits_a_phone_and_a_desktop(show, traces, pytestconfig):
    helpers = runpy.run_path(str(pytestconfig.rootpath / "tests/viz/test_figure.py"))
    figures = [viz.reuse(launch, SHAPE) for launch in traces.values()]
    figures += [viz.reuse(trace("4_registers", *shape), shape) for shape in ((1, 512, 4), (512, 4, 4))]
    helpers["assert_text_is_placed"](show, [figure._repr_html_() for figure in figures])
