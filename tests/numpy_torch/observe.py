"""Runs each piece of code in `expressions.py`, and describes all that it did.

The arguments are a file to write, `numpy` or `torch`, and the devices to put the inputs on.
"""

import copy
import json
import math
import runpy
import sys
import warnings
from pathlib import Path

import numpy as np

if sys.argv[2:3] == ["numpy"]:
    from tilewise import numpy_torch

    numpy_torch.install()

import torch

from tilewise.bench.eager import TrafficCounter
from tilewise.stand_in.device import standing_in

EXPRESSIONS = runpy.run_path(str(Path(__file__).with_name("expressions.py")))
NUMBERS = [(at * 7919 % 97 - 48) / 17 + at / 1000 for at in range(1, 25)]
TENSORS = {
    "x": lambda: torch.tensor([NUMBERS[at : at + 6] for at in range(0, 24, 6)]),
    "h": lambda: torch.tensor(NUMBERS).view(4, 6).half(),
    "c": lambda: torch.tensor(NUMBERS[::-1]).view(2, 3, 4).clone(),
    "v": lambda: torch.tensor(NUMBERS[::4]),
    "i": lambda: torch.tensor([1, 3, 0, 2, 3, 1]),
    "m": lambda: torch.tensor(NUMBERS).view(4, 6) > 0,
    "s": lambda: torch.tensor([0.0, -0.0, 1, -1, 0.5, 2.5, 1e-20, 500, -1e30, math.inf, -math.inf, math.nan]),
}
MODULES = {
    "torch": torch,
    "F": torch.nn.functional,
    "close": torch.testing.assert_close,
    **{"np": np, "math": math, "copy": copy},
}


def describe(value, inputs):
    if isinstance(value, torch.Tensor):
        shared = [name for name, one in inputs.items() if one.untyped_storage() is value.untyped_storage()]
        return {
            "dtype": str(value.dtype),
            "shape": list(value.shape),
            "strides": list(value.stride()),
            "offset": value.storage_offset(),
            "is": [name for name, one in inputs.items() if one is value],
            "shares": shared,
            "values": [] if value.is_meta else value.flatten().tolist(),
            "repr": repr(value),
        }
    if isinstance(value, np.ndarray):
        return [str(value.dtype), list(value.shape), repr(value.tolist())]
    if isinstance(value, tuple | list):
        return [type(value).__name__, *(describe(one, inputs) for one in value)]
    return repr(value)


def observe(code, device="cpu"):
    """Returns what some statements and a last expression give, and do to their inputs."""
    statements, _, last = code.rpartition("; ")
    steps = compile(statements, "<code>", "exec"), compile(last, "<code>", "eval")
    used = [name for name in TENSORS if any(name in step.co_names for step in steps)]

    def run(inputs):
        torch.manual_seed(0)
        names = MODULES | inputs
        exec(steps[0], names)
        return eval(steps[1], names)

    inputs = {name: TENSORS[name]().to(device) for name in used}
    try:
        result = run(inputs)
    except Exception as error:
        return {"error": type(error).__name__, "message": str(error)}
    seen = {"result": describe(result, inputs), "inputs": describe([*inputs.values()], inputs)}
    inputs = {name: TENSORS[name]().to(device) for name in used}
    try:
        with TrafficCounter() as counter:
            run(inputs)
    except NotImplementedError:
        return seen | {"operations": None}
    return seen | {"operations": [f"{op.name} {op.bytes_read} {op.bytes_written}" for op in counter.ops]}


def observe_all(device="cpu"):
    """Returns the observations by topic and code."""
    topics = EXPRESSIONS["EXACT"] | EXPRESSIONS["ROUNDED"] | {"errors": EXPRESSIONS["ERRORS"]}
    with warnings.catch_warnings(action="ignore"):
        seen = {topic: {code: observe(code, device) for code in codes} for topic, codes in topics.items()}
        with standing_in():
            seen["stand-in"] = {code: observe(code) for code in EXPRESSIONS["ON_THE_STAND_IN"]}
    return seen


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(
        json.dumps({device: observe_all(device) for device in sys.argv[3:]}), "utf-8"
    )
