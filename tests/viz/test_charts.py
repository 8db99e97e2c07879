"""What the figures of measurements show. The records have round numbers: see `made_up_run`."""

import math
from dataclasses import replace

import pytest
import torch

from tilewise import bench, viz
from tilewise.measurements import Report


def test_roofline_tells_measured_from_modelled(show, reports):
    figure = show(viz.roofline(reports["recorded"]))
    assert figure.text("origin") == "Measured on NVIDIA H100 80GB HBM3, recorded 2030-01-02"
    assert "Measured: copy 3,000 GB/s, matmul 60 TFLOP/s" in figure.labels()
    assert "Data sheet: 3,350 GB/s, 66.9 TFLOP/s" in figure.labels()
    assert figure.point("ridge") == "The ridge: 60 TFLOP/s ÷ 3,000 GB/s = 20 FLOPs per byte."
    assert "Measured 222 GFLOP/s, 89% of the roof (45 µs" in figure.point("kernel-add")

    figure.choose("gpu", "T4")
    assert figure.text("origin").startswith("Modelled")
    assert "add (modelled)" in figure.labels()
    assert not any("Measured" in label for label in figure.labels())
    assert "Modelled: at most 26.7 GFLOP/s, or at least 375 µs" in figure.point("kernel-add")
    figure.choose("arithmetic", "fp16")
    assert figure.point("ridge").endswith("= 203 FLOPs per byte.")


def test_roofline_places_points_on_logarithmic_axes(show, reports):
    kernels = {"a": 0.1, "b": 1, "c": 10, "d": 100, "e": 200}
    figure = show(viz.roofline(reports["recorded"].ceilings, kernels=kernels))
    a, b, c, d, e = (figure.cell(f"kernel-{name}") for name in kernels)
    decade = b[0] - a[0]
    assert c[0] - b[0] == pytest.approx(decade, abs=0.5)
    assert a[1] - b[1] == pytest.approx(b[1] - c[1], abs=0.5)
    assert a[1] > b[1] > c[1] > d[1] == e[1]
    assert figure.cell("ridge") == pytest.approx((c[0] + decade * math.log10(2), d[1]), abs=0.5)


def test_roofline_opens_on_this_run_and_takes_a_trace(reports, traced):
    figure = viz.roofline(reports["fresh"], kernels={"mine": traced("exact")})
    assert "Tesla T4, in this run" in repr(figure)
    assert "mine: 0.0833 FLOPs per byte. Modelled: at most 26.7 GFLOP/s" in repr(figure)
    assert "The roof predicts 20 GFLOP/s" in repr(figure)
    assert "recorded 2030-01-02" in repr(figure.at(gpu="H100"))
    assert repr(viz.roofline(reports["unknown card"])).startswith("No roof is known")


def test_size_sweep_sets_prediction_and_record_beside_the_run(show, reports):
    figure = show(viz.size_sweep(reports["fresh"]))
    assert figure.text("headline") == "At n = 10,000,000, add takes 505 µs; its bytes predict 500 µs"
    assert figure.point("recorded-10000000") == (
        "H100 (recorded), n = 10,000,000: 45 µs, or 2,667 GB/s. Predicted 40 µs; torch.add took 90 µs."
    )
    assert figure.cell("live-10000000")[1] < figure.cell("recorded-10000000")[1]
    figure.choose("show", "bandwidth")
    assert "238 GB/s" in figure.text("headline")
    assert figure.cell("live-10000000")[1] > figure.cell("recorded-10000000")[1]


def test_a_ladder_and_the_standings_compare_with_the_fastest_rival_but_not_with_a_copy(show, reports):
    small, *_, large = reports["recorded"].timings
    rivals = {"torch.compile": large.time_ms / 2, "copy": large.time_ms / 10}
    timings = (replace(small, peer_time_ms=3 * small.time_ms, rivals={}), replace(large, rivals=rivals))
    report = replace(reports["recorded"], timings=timings, size_label="columns")
    assert show(viz.size_sweep(report)).text("headline") == (
        f"The best add version has 3.00× the speed of PyTorch's fastest way at size {small.size:,}, "
        f"and 0.50× at {large.size:,}"
    )
    figure = show(viz.standings(report))
    assert figure.cell("peer-add")[0] > figure.cell("kernel-add-triton-1_block")[0]


def test_a_ladder_has_a_line_for_each_version_and_for_each_of_pytorchs_ways(show, reports):
    first = reports["recorded"].timings
    second = [replace(t, version="2_wide", time_ms=t.time_ms / 2) for t in first[1:]]
    report = Report((*first, *second), (), size_label="columns")
    figure = show(viz.size_sweep(report))
    assert figure.text("headline") == (
        "The best add version has 4.00× the speed of torch.add at size 100,000, and 2.00× at 1,000"
    )
    assert {"1_block", "2_wide", "torch.add", "eager", "Columns"} <= set(figure.labels())
    assert figure.point("2_wide-10000000") == (
        "2_wide at n=10000000 fp32: 22.5 µs, or 5,333 GB/s; 4.00× the speed of torch.add."
    )
    figure.choose("show", "against PyTorch")
    peer, once, twice = (figure.cell(f"{name}-100000")[1] for name in ("torch.add", "1_block", "2_wide"))
    assert once - twice == pytest.approx(2 * (peer - once), abs=0.5)
    assert "45 µs, or 0.222 TFLOP/s" in repr(viz.size_sweep(report, rate="tflops"))
    with pytest.raises(ValueError, match="not 'flops'"):
        viz.size_sweep(report, rate="flops")


def test_timings_says_what_a_call_costs_where_that_was_recorded(show, reports):
    report = reports["recorded"]
    assert "Python" not in repr(viz.timings(report))
    timings = tuple(replace(t, call_ms=0.091, peer_call_ms=0.016) for t in report.timings)
    figure = viz.timings(replace(report, timings=timings))
    sentence = "A call in a loop, with Python included and the cache not flushed, on H100 (recorded): "
    sentence += "add kernel 91 µs; torch.add 16 µs."
    assert sentence in repr(figure)
    assert sentence in " ".join(show(figure).labels())


@pytest.mark.parametrize(("share", "end"), [(0.25, ", and 0.50× that of torch.compile."), (0.99, ".")])
def test_timings_names_the_compiler_where_it_is_the_stronger_peer(reports, share, end):
    report = reports["recorded"]
    timings = tuple(replace(t, rivals={"torch.compile": share * t.peer_time_ms}) for t in report.timings)
    assert f"2.00× the speed of torch.add{end}" in repr(viz.timings(replace(report, timings=timings)))


def test_timings_draws_bars_to_scale_for_each_gpu(show, reports):
    figure = show(viz.timings(reports["fresh"]))
    assert figure.text("headline") == "At n = 10,000,000, add takes 505 µs: 2.00× the speed of torch.add"
    assert "Tesla T4, in this run" in figure.text("origin")
    assert "HBM3, recorded 2030-01-02" in figure.text("origin")
    widths = [bar.bounding_box()["width"] for bar in figure.root.locator(".tw-spot").all()]
    assert [width / widths[0] for width in widths] == pytest.approx([1, 2, 4] * 2, rel=0.01)
    assert "Each group has its own scale." in figure.labels()

    figure.choose("case", "n=100000 fp32")  # Here the two GPUs are near enough to share a scale.
    widths = [bar.bounding_box()["width"] for bar in figure.root.locator(".tw-spot").all()]
    assert widths[0] / widths[3] == pytest.approx(10 / 5.4, rel=0.01)
    figure.choose("case", "n=1000 fp32")
    assert (
        figure.point("bar-H100 (recorded)-eager")
        == "eager on H100 (recorded): 20 µs, 4.00× the kernel's time."
    )


@pytest.mark.parametrize("draw", [viz.roofline, viz.size_sweep, viz.timings])
def test_a_stale_record_says_so(draw, reports):
    assert "Stale: the kernel has changed" in repr(draw(reports["stale"]))
    assert "stale" not in repr(draw(reports["recorded"])).lower()


@pytest.mark.parametrize("draw", [viz.size_sweep, viz.timings])
def test_an_empty_report_is_refused_with_its_notes(draw):
    with pytest.raises(ValueError, match=r"no timings to draw\. Out of memory"):
        draw(Report((), (), ("Out of memory.",)))


def test_traffic_adds_up_each_way(show, traced):
    x = torch.ones(1000)
    eager = bench.count_eager(lambda x: (x * 2 + x).tanh(), x)
    figure = show(viz.traffic({"eager": eager, "fused": traced("thousand")}))
    assert figure.text("headline") == "“eager” moves 2.33× the bytes of “fused”"
    assert {"3 kernels, 28 kB", "1 kernel, 12 kB"} <= set(figure.labels())
    assert figure.point("bar-eager-2") == "add reads 8,000 bytes and writes 4,000."
    assert figure.point("bar-fused-1") == "add_kernel reads 8,000 bytes and writes 4,000."
    assert "emulated" in figure.text("origin")
