import json
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import pytest
import torch

from tilewise import bench
from tilewise.bench import catalog, command, compare, store, timer
from tilewise.bench.errors import NoisyTiming
from tilewise.bench.spec import compiled
from tilewise.core import languages


def record(op=None):
    return command.run(op, record=True, recorded=False, as_json=False)


@pytest.fixture
def rows(capsys):
    def read(*keys):
        capsys.readouterr()
        assert command.run(None, record=False, recorded=True, as_json=True) == 0
        return [tuple(row[key] for key in keys) for row in json.loads(capsys.readouterr().out)]

    return read


def test_a_record_holds_the_peer_and_working_rivals_from_the_same_run(toy, gpu, rows, capsys):
    assert record() == 0
    progress = capsys.readouterr().err
    assert "Left out wrong at n=100 fp32: WrongResult" in progress
    assert "Left out absent at n=100 fp32: RuntimeError: no compiler here\n" in progress
    assert gpu.timed_groups[-1][1:] == ["torch.mul", "sum"]
    keys = ("op", "language", "version", "case", "gpu", "time_ms", "peer", "peer_time_ms", "rivals", "stale")
    assert rows(*keys) == [
        ("double", "triton", "1_plain", case, "Card A", 0.5, "torch.mul", 1.0, {"sum": 1.5}, False)
        for case in ("n=100 fp32", "n=10000 fp32")
    ]
    assert rows("versions")[0][0]["torch"] == torch.__version__


def test_a_recorded_rival_is_timed_for_the_records_and_not_in_a_cell(toy, gpu, rows, monkeypatch):
    spec = replace(catalog.load_spec("double"), recorded_rivals={"slow to make": lambda: lambda x: x * 2})
    monkeypatch.setattr(catalog, "load_spec", lambda op: spec)
    assert record() == 0
    assert all("slow to make" in rivals for (rivals,) in rows("rivals"))
    assert list(bench.measure("double", lambda x: x * 2).timing("yours").rivals) == ["sum"]


def test_the_compiled_rival_takes_more_shapes_than_torch_allows_one_function(monkeypatch):
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="eager"))
    make = compiled(torch.neg)["torch.compile"]
    for n in range(2, torch._dynamo.config.recompile_limit + 4):
        assert make()(torch.ones(n)).sum() == -n


def test_a_record_holds_what_a_call_costs_beside_the_gpus_time(toy, gpu, rows, capsys):
    assert record() == 0
    table = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert (table[2][-2:], table[3][-1:]) == (["3,000.0", "7,000.0"], ["7,000.0"])
    assert set(rows("time_ms", "call_ms", "peer_call_ms")) == {(0.5, 7.0, 3.0)}


def test_recording_keeps_another_cards_records_of_format_1(toy, gpu, rows):
    record()
    path = toy / "measurements.json"
    old = path.read_text().replace('"format": 2', '"format": 1')
    path.write_text(old.replace(', "call_ms": 7.0, "peer_call_ms": 3.0', ""))
    gpu.name = "Card B"
    assert record() == 0
    assert set(rows("gpu", "time_ms", "call_ms")) == {("Card A", 0.5, None), ("Card B", 0.5, 7.0)}


def test_a_rivals_warning_is_not_shown_and_the_rival_is_timed(toy, gpu, rows, recwarn):
    spec = toy / "spec.py"
    talkative = 'lambda x: (warnings.warn("split the reduction"), x + x)[1]'
    spec.write_text("import warnings\n" + spec.read_text().replace("lambda x: x + x", talkative))
    assert record() == 0
    assert rows("rivals")[0] == ({"sum": 1.5},)
    assert not [one for one in recwarn if "split the reduction" in str(one.message)]


def test_ceilings_count_both_directions_of_the_copy_and_two_flops_a_term(toy, gpu):
    torch.set_float32_matmul_precision("high")
    try:
        roof = bench.ceilings()[0]
        assert torch.backends.cuda.matmul.allow_tf32
    finally:
        torch.set_float32_matmul_precision("highest")
    assert roof.bandwidth_gb_s == pytest.approx(2 * 2**20 / 0.5e-3 / 1e9)
    assert roof.fp32_tflops == roof.fp16_tflops == pytest.approx(2 * 100**3 / 0.5e-3 / 1e12)


def test_without_record_nothing_is_written_and_stdout_is_only_json(toy, gpu, capsys):
    assert command.run("double", record=False, recorded=False, as_json=True) == 0
    assert [row["size"] for row in json.loads(capsys.readouterr().out)] == [100, 10_000]
    assert not list(toy.parent.rglob("*.json"))


def test_a_noisy_timing_is_not_recorded(toy, gpu, monkeypatch, capsys):
    quiet = timer.time_in_turn

    def noisy(calls):
        if len(calls) > 1:
            warnings.warn(NoisyTiming("Another process is using this GPU."), stacklevel=1)
        return quiet(calls)

    monkeypatch.setattr(timer, "time_in_turn", noisy)
    assert record() == 2 and "Another process" in capsys.readouterr().err
    assert not store.timings_file("double").path.exists()


def test_recording_replaces_only_this_gpus_records(toy, gpu, rows):
    for gpu.name, gpu.time_ms in (("Card A", 1.0), ("Card B", 2.0), ("Card A", 3.0)):
        assert record() == 0
    assert rows("gpu", "time_ms") == [("Card A", 3.0)] * 2 + [("Card B", 2.0)] * 2
    assert [roof.provenance.gpu for roof in bench.recorded("double").ceilings] == ["Card A", "Card B"]


def test_simultaneous_recordings_all_survive(toy, gpu, rows):
    record()
    file = store.timings_file("double")
    first = file.read()[0]
    others = [replace(first, provenance=replace(first.provenance, gpu=f"Card {i}")) for i in range(12)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda timing: store.merge(file, [timing]), others))
    assert len(set(rows("gpu"))) == 13


def test_a_changed_kernel_is_stale_until_its_own_gpu_records_it_again(toy, gpu, rows, capsys):
    kernel = toy / "triton_1_plain.py"
    record()
    kernel.write_text('"""New words."""\ndef double(x):  # More.\n    return x + x\n')
    assert set(rows("stale")) == {(False,)}
    for source in ("def double(x:\n", "def double(x):\n    return 2 * x\n"):
        kernel.write_text(source)
        assert set(rows("stale")) == {(True,)}
    gpu.name = "Card B"
    record()
    assert set(rows("gpu", "stale")) == {("Card A", True), ("Card B", False)}
    command.run(None, record=False, recorded=True, as_json=False)
    assert capsys.readouterr().out.count("(stale)") == 4


def test_a_renamed_kernel_loses_its_old_records_on_this_gpu_only(toy, gpu, rows):
    for gpu.name in ("Card A", "Card B"):
        record()
    (toy / "triton_1_plain.py").rename(toy / "triton_2_new.py")
    record()
    assert set(rows("gpu", "version", "stale")) == {("Card A", "1_plain", True), ("Card B", "2_new", False)}


def test_a_missing_toolchain_skips_its_kernels_and_versions_sort_by_number(
    toy, gpu, rows, capsys, monkeypatch
):
    monkeypatch.setattr(languages.find("tilelang"), "find_missing", lambda: "")
    (toy / "tilelang_1_tile.py").write_text("import a_toolchain_that_is_absent\n")
    for name in ("triton_10_last.py", "triton_2_next.py", "tilelang_2_plain.py"):
        (toy / name).write_text("def double(x):\n    return 2 * x\n")
    assert record() == 0
    assert "Skipped double/tilelang_1_tile: it needs a_toolchain_that_is_absent" in capsys.readouterr().err
    assert [version for (version,) in rows("version")[:4]] == ["2_plain", "1_plain", "2_next", "10_last"]


def test_a_size_that_does_not_fit_is_skipped_and_keeps_its_old_record(toy, gpu, rows, capsys, monkeypatch):
    record()
    gpu.time_ms = 7.0
    monkeypatch.setattr(compare, "fits", lambda spec, case: case.elements < 10_000)
    assert record() == 0
    assert "Skipped double at n=10000 fp32: it does not fit" in capsys.readouterr().err
    assert rows("size", "time_ms") == [(100, 7.0), (10_000, 0.5)]


@pytest.mark.parametrize("wrong_at", [1025, 10_000], ids=["an awkward size", "a timed size"])
def test_a_wrong_kernel_is_not_recorded(toy, gpu, rows, capsys, wrong_at):
    (toy / "triton_1_plain.py").write_text(f"def double(x):\n    return x + x + (x.numel() == {wrong_at})\n")
    assert record() == 1
    assert f"double is wrong for n={wrong_at} fp32" in capsys.readouterr().err
    assert rows("case") == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 2', '"format": 3', "is in format 3, .* Upgrade"),
        ('"format": 2', '"format": true', "damaged: it needs"),
        ('"format": 2', '"format": 0', "damaged: it needs"),
        ('"call_ms": 7.0', '"call_ms": -7.0', "call_ms cannot be -7"),
        ('"call_ms": 7.0', '"call_ms": "7"', "call_ms cannot be '7'"),
        ("]}", "", "damaged"),
        ('"records"', '"rows"', "damaged: it needs"),
        ('"time_ms": 0.5', '"time_ms": NaN', r"records\[0\].time_ms cannot be nan"),
        ('"time_ms": 0.5', '"time_ms": Infinity', "time_ms cannot be inf"),
        ('"time_ms": 0.5', '"time_ms": 0', "time_ms cannot be 0"),
        ('"time_ms": 0.5', '"time_ms": "0.5"', "time_ms cannot be '0.5'"),
        ('"time_ms": 0.5,', "", r"records\[0\].time_ms is missing"),
        ('"size": 100,', '"size": true,', "size cannot be True"),
        ('"sum": 1.5', '"sum": -1', "rivals.sum cannot be -1"),
        ('"gpu": "Card A"', '"gpu": null', "provenance.gpu cannot be None"),
        ('"op"', '"stale": false, "op"', "unknown field 'stale'"),
    ],
)
def test_a_damaged_or_newer_file_is_named_and_never_overwritten(toy, gpu, capsys, old, new, message):
    record()
    path = toy / "measurements.json"
    path.write_text(damaged := path.read_text().replace(old, new))
    with pytest.raises(bench.BenchError, match=f"measurements.json .*{message}"):
        bench.recorded("double")
    gpu.timed_groups.clear()
    assert record() == command.run(None, record=False, recorded=True, as_json=True) == 2
    assert (path.read_text(), gpu.timed_groups) == (damaged, [])


@pytest.mark.parametrize("content", [b"", b"[]", b"\xff\xfe\xfd", b"[" * 100_000])
def test_a_file_that_is_no_record_at_all(toy, content):
    (toy / "measurements.json").write_bytes(content)
    with pytest.raises(bench.BenchError, match="is damaged"):
        bench.recorded("double")


def test_a_failed_write_leaves_the_old_records_whole(toy, gpu, monkeypatch):
    record()
    file = store.timings_file("double")
    before, first = file.path.read_bytes(), file.read()[0]
    with pytest.raises(bench.BenchError, match="time_ms cannot be nan"):
        store.merge(file, [replace(first, time_ms=float("nan"))])

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(bench.BenchError, match=r"left as it was.*No space"):
        store.merge(file, [replace(first, time_ms=9.0)])
    assert file.path.read_bytes() == before
    assert not list(toy.glob("*.partial"))


@pytest.mark.parametrize(
    ("op", "flags", "message"),
    [
        (None, (False, False), "No GPU is in use"),
        (None, (True, False), "No GPU is in use"),
        (None, (True, True), "Choose one"),
        ("dubble", (False, True), "no operation named 'dubble'. Choose from: double."),
        ("", (False, True), "no operation named ''"),
    ],
)
def test_refusals(toy, gpu, capsys, op, flags, message):
    gpu.present = False
    assert command.run(op, *flags, as_json=True) == 2
    output = capsys.readouterr()
    assert (output.out, message in output.err) == ("", True)


def test_listing_the_books_records_loads_no_toolchain():
    script = (
        "import sys; sys.modules.update(torch=None, triton=None, numpy=None, matplotlib=None)\n"
        "from tilewise.cli import main\n"
        "sys.exit(main())"
    )
    arguments = [sys.executable, "-c", script, "bench", "--recorded", "--json"]
    listed = json.loads(subprocess.run(arguments, capture_output=True, check=True).stdout)
    assert {("add", "n=25000000 fp32"), ("gelu", "n=16777216 fp32")} <= {(r["op"], r["case"]) for r in listed}
