"""The figures that compare languages."""

import dataclasses

import pytest
from tilewise.kernels.add.pto_1_tiles import add_tiles_kernel

import tilewise.emulator as triton
import tilewise.emulator.language as tl
from tilewise import cuda, viz
from tilewise.bench import catalog
from tilewise.measurements import Ceilings, Provenance, Report, Timing
from tilewise.viz.render.scene import NARROW, WIDE, Text

CARD = Provenance("Tesla T4", "2026-01-01", {}, "invented")
CEILINGS = Ceilings(100, 1, 10, 0, CARD)
"""A megabyte takes 0.01 ms. A GFLOP takes 1 ms in fp32, and 0.1 ms in fp16."""
TILELANG = """with T.Kernel(4) as bx:  # Nothing here says if the block is whole.
    for i in T.Parallel(8):
        Out[8 * bx + i] = X[8 * bx + i] < 1
"""


@triton.jit
def copy_kernel(x_ptr, out_ptr, n):
    offsets = tl.arange(0, 8)  # The mask comes next.
    tl.store(out_ptr + offsets, tl.load(x_ptr + offsets), mask=offsets < n)


def four():
    source = catalog.Kernel("add", "cuda", "1_thread").path.read_text("utf-8")
    host = cuda.Module(source).add_per_thread
    return viz.duties(triton=copy_kernel, cuda=host, tilelang=TILELANG, pto=add_tiles_kernel)


def timing(language, version, time_ms, **changes):
    plain = Timing(
        "add", language, version, "n=8 fp32", 8, "fp32", 1, 10**6, time_ms, 0, "peer", 0.0125, CARD
    )
    return dataclasses.replace(plain, **changes)


def report(*timings, ceilings=(CEILINGS,)):
    return Report(timings, ceilings)


@pytest.mark.parametrize(
    ("who", "lines"),
    [
        ("index", (1, 1, 3, 1)),
        ("guard", (1, 1, 0, 2)),
        ("move", (1, 1, 1, 5)),
        ("synchronise", (0, 0, 0, 12)),
    ],
)
def test_duties_count_code_and_not_comments(who, lines):
    said = repr(four().at(who=who))
    for language, number in zip(("Triton", "CUDA", "TileLang", "PTO"), lines, strict=True):
        assert f"{language}: {number} line" in said


def test_duties_show_the_chosen_lines_as_text(show):
    figure = show(four())
    figure.choose("who", "guard")
    assert figure.text("headline") == "Who guards the tail? In TileLang, no line does"
    assert "if (i < n) out[i] = x[i] + y[i];" in figure.labels()
    assert figure.point("PTO-synchronise") == "PTO has 12 lines to synchronise."


@pytest.mark.parametrize(
    ("kernels", "error", "message"),
    [
        ({}, TypeError, "one or more kernels"),
        ({"metal": ""}, TypeError, "triton, cuda, tilelang and pto"),
        ({"pto": 3}, TypeError, "not int"),
        ({"cuda": "x[0];\n" * 201}, ValueError, "at most 200 lines"),
    ],
)
def test_duties_refuse(kernels, error, message):
    with pytest.raises(error, match=message):
        viz.duties(**kernels)


@pytest.mark.parametrize("width", [NARROW, WIDE])
def test_a_dot_stands_at_its_share_of_the_roof(width):
    ladder = report(timing("cuda", "1_a", 0.04), timing("cuda", "2_b", 0.02))
    figure = viz.standings(ladder, report(timing("triton", "1_a", 0.01)))
    assert "Of these 3 add kernels, the fastest in each language reaches 50% to 100% of the roof" in repr(
        figure
    )
    x = {spot.name.partition("add")[2]: spot.box.centre[0] for spot in figure._frame.scene(width).spots}
    quarter = x["-cuda-2_b"] - x["-cuda-1_a"]
    assert quarter > 0
    assert x["-triton-1_a"] - x["-cuda-2_b"] == pytest.approx(2 * quarter)
    assert x["-triton-1_a"] - x[""] == pytest.approx(0.8 * quarter), "The peer is at 80%."


@pytest.mark.parametrize(("dtype", "share"), [("fp32", "50%"), ("fp16", "5%")])
def test_the_roof_is_the_slower_resource_in_the_kernels_dtype(dtype, share):
    product = timing("triton", "1_a", 2, op="matmul", flops=10**9, dtype=dtype)
    assert f", {share} of the roof" in repr(viz.standings(report(product)))


def test_standings_take_the_size_asked_for_and_open_on_this_run():
    live = dataclasses.replace(CARD, live=True)
    recorded = timing("triton", "1_a", 0.1), timing("triton", "1_a", 0.05, size=9)
    faster = dataclasses.replace(CEILINGS, bandwidth_gb_s=200, provenance=live)
    both = report(*recorded, timing("triton", "1_a", 0.02, provenance=live), ceilings=(CEILINGS, faster))
    assert "This add kernel reaches 25% of the roof on the T4 (this run)" in repr(viz.standings(both))
    assert "reaches 20%" in repr(viz.standings(both).at(gpu="T4 (recorded)"))
    assert "reaches 10%" in repr(viz.standings(both, sizes={"add": 8}).at(gpu="T4 (recorded)"))


@pytest.mark.parametrize("width", [NARROW, WIDE])
def test_standings_keep_two_dtypes_of_one_operation_apart(width):
    single = timing("cuda", "1_a", 2, flops=10**9)
    half = timing("triton", "1_a", 0.125, flops=10**9, dtype="fp16", case="n=9 fp16", size=9)
    figure = viz.standings(report(single, half))
    assert repr(figure).startswith("These 2 kernels reach 50% to 80% of the roof")
    scene = figure._frame.scene(width)
    names = [spot.name for spot in scene.spots]
    assert len(set(names)) == len(names) == 4 and {"peer-add", "peer-add-fp16"} <= set(names)
    labels = " ".join(shape.text for shape in scene.shapes if isinstance(shape, Text))
    assert "fp32" in labels and "fp16" in labels


def test_a_headline_of_first_attempts_does_not_call_them_the_best():
    figure = viz.standings(report(timing("cuda", "1_a", 0.04), timing("triton", "1_a", 0.01)))
    assert repr(figure).startswith("These 2 add kernels reach 25% to 100% of the roof on the T4")


def test_standings_refuse():
    one = timing("triton", "1_a", 0.1)
    with pytest.raises(TypeError, match="one or more reports"):
        viz.standings([report(one)])
    with pytest.raises(ValueError, match="no timings"):
        viz.standings(report())
    for arguments in ((report(one), {"add": 7}), (report(one, ceilings=()), None)):
        with pytest.raises(ValueError, match="no timing of add"):
            viz.standings(arguments[0], sizes=arguments[1])
