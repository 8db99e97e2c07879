"""One operation whose versions take different inputs."""

import pytest

from tilewise import bench
from tilewise.bench import catalog, command

PLAIN = """
def double(x):
    assert x.element_size() != 8
    return x + x
"""
WIDE = PLAIN.replace("!=", "==")
MORE_SPEC = """
import dataclasses
WIDE = dataclasses.replace(
    SPEC,
    checks=(Case((3,), torch.float64), Case((70,), torch.float64)),
    timed_case=lambda n: Case((n,), torch.float64),
    sweep=(100, 500),
    headline=500,
)
SPEC = dataclasses.replace(SPEC, variants={"triton_2_wide": WIDE, "triton_3_wider": WIDE})
"""


def record():
    return command.run(None, record=True, recorded=False, as_json=False)


def subjects(report):
    return sorted((t.version, t.size) for t in report.timings)


@pytest.fixture
def ladder(toy, gpu):
    (toy / "spec.py").write_text((toy / "spec.py").read_text() + MORE_SPEC)
    for version, text in {"1_plain": PLAIN, "2_wide": WIDE, "3_wider": WIDE}.items():
        (toy / f"triton_{version}.py").write_text(text)
    assert record() == 0
    return {kernel.version: kernel.load() for kernel in catalog.kernels("double")}


def test_each_version_is_recorded_on_its_own_cases_and_in_turn_with_its_like(ladder):
    assert record() == 0  # A second recording replaces the first.
    report = bench.recorded("double")
    wide = [(version, size) for version in ("2_wide", "3_wider") for size in (100, 500)]
    assert subjects(report) == [("1_plain", 100), ("1_plain", 10_000), *wide]
    assert [report.timing(version, 100).time_ms for version in ladder] == [0.5, 0.5, 1.0]
    assert [report.timing(version, 100).dtype == "fp32" for version in ladder] == [True, False, False]


def test_a_version_is_checked_on_its_own_cases(ladder, capsys):
    bench.check("double", ladder["2_wide"], version="2_wide")
    assert "all 2 awkward cases" in capsys.readouterr().out


@pytest.mark.parametrize("present", [True, False], ids=["gpu", "cpu"])
def test_beside_chooses_the_inputs_the_size_and_the_records(ladder, gpu, present):
    gpu.name, gpu.present = "Card B", present
    report = bench.measure("double", ladder["2_wide"], beside="2_wide")
    assert subjects(report) == [("2_wide", 500), *[("yours", 500)] * present]
    report = bench.measure("double", ladder["1_plain"])
    assert subjects(report) == [("1_plain", 100), *[("yours", 100)] * present]


def test_versions_that_take_different_inputs_are_not_timed_together(ladder):
    with pytest.raises(bench.BenchError, match="1_plain, 2_wide, 3_wider take different inputs"):
        bench.measure("double", ladder)
    del ladder["1_plain"]
    assert set(subjects(bench.measure("double", ladder))) == {("2_wide", 500), ("3_wider", 500)}
