"""The same code on PyTorch and on NumPy: values, dtypes, strides, aliasing, errors, text and operators."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

from tilewise.core.backend import TESTED_TORCH

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not torch.__version__.startswith(TESTED_TORCH)
        or not torch.backends.cpu.get_cpu_capability().startswith("AVX"),
        reason="another release has other messages, and another processor other last bits in randn",
    ),
]
EXPRESSIONS = runpy.run_path(str(Path(__file__).with_name("expressions.py")))
TOPICS = [*EXPRESSIONS["EXACT"], *EXPRESSIONS["ROUNDED"], "errors", "stand-in"]
ROUNDINGS = {"functions": 4, "reductions": 5, "products": 5, "layers": 5}
EPS = {"torch.float16": 2**-10, "torch.bfloat16": 2**-7, "torch.float32": 2**-23, "torch.float64": 2**-52}


def differences(real, ours, roundings):
    """Yields the ways in which two descriptions differ."""
    if isinstance(real, dict) and isinstance(ours, dict):
        for key in real.keys() - {"values", "repr"}:
            if real[key] != ours[key]:
                yield f"{key}: {real[key]} != {ours[key]}"
        if repr(real["values"]) == repr(ours["values"]):
            yield from differences(real["repr"], ours["repr"], roundings)
        elif real["shape"] == ours["shape"]:
            a, b = np.array(real["values"], float), np.array(ours["values"], float)
            error = roundings * EPS.get(real["dtype"], 0)
            # The inputs are of about this size, so a sum that cancels is no more exact.
            size = 2 if roundings > 4 else min(1, np.abs(a[np.isfinite(a)]).max(initial=0))
            wrong = ~np.isclose(b, a, error, error * size, equal_nan=True)
            if wrong.any() or not error:
                yield f"values: {a[wrong][:4].tolist()} != {b[wrong][:4].tolist()}"
    elif isinstance(real, list) and isinstance(ours, list) and len(real) == len(ours):
        for pair in zip(real, ours, strict=True):
            yield from differences(*pair, roundings)
    elif real != ours:
        yield f"{real!r} != {ours!r}"


def difference(topic, real, ours):
    """Returns how two observations differ. Ours has no operations where it refuses to count them."""
    if "error" in real or "error" in ours:
        keys = ("error", "message") if topic in ("errors", "stand-in") else ("error",)
        same = all(real.get(key) == ours.get(key) for key in keys)
        return (
            ""
            if same
            else " != ".join(f"{one.get('error')}: {one.get('message', '')[:70]}" for one in (real, ours))
        )
    found = [
        *differences(
            [real["result"], real["inputs"]], [ours["result"], ours["inputs"]], ROUNDINGS.get(topic, 0)
        )
    ]
    if ours["operations"] not in (None, real["operations"]):
        found.append(f"operations: {real['operations']} != {ours['operations']}")
    return "; ".join(found)


@pytest.fixture(scope="module")
def on_pytorch(results_of):
    return results_of("cpython", "observe.py", "torch", "cpu")["cpu"]


@pytest.fixture(scope="module")
def on_cpython(results_of):
    return results_of("cpython", "observe.py", "numpy", "cpu", "meta")


@pytest.fixture(scope="module")
def on_pyodide(results_of):
    return results_of("pyodide", "observe.py", "numpy", "cpu")


@pytest.mark.parametrize("topic", TOPICS)
@pytest.mark.parametrize("python", ["on_cpython", "on_pyodide"])
def test_it_does_what_pytorch_does(python, topic, on_pytorch, request):
    ours = request.getfixturevalue(python)["cpu"][topic]
    found = {code: difference(topic, real, ours[code]) for code, real in on_pytorch[topic].items()}
    if topic == "errors" and torch.version.cuda:  # Such a build has other words for having no GPU.
        found = {code: text for code, text in found.items() if "cuda" not in code}
    assert {code: text for code, text in found.items() if text} == {}


def test_most_of_the_code_runs_and_is_counted(on_cpython):
    seen = [one for topic in on_cpython["cpu"].values() for one in topic.values()]
    assert not [one for one in seen if one.get("error") == "NameError"]
    assert sum(one.get("operations") is not None for one in seen) > 0.85 * len(seen)


def layouts(described):
    if isinstance(described, dict):
        return [described[key] for key in ("dtype", "shape", "strides")]
    return [layouts(one) for one in described] if isinstance(described, list) else None


@pytest.mark.parametrize("topic", TOPICS)
def test_a_meta_tensor_gets_the_same_layout_unless_that_needs_its_data(topic, on_cpython):
    for code, with_data in on_cpython["cpu"][topic].items():
        without = on_cpython["meta"][topic][code]
        if "result" in with_data and "result" in without:
            assert layouts(without["result"]) == layouts(with_data["result"]), code
        elif "result" in with_data:
            assert any(word in without["message"] for word in ("meta", "einsum", "format string")), code
