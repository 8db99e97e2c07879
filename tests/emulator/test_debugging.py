"""Python's `print`, f-strings and `breakpoint()` in a kernel."""

import sys

import numpy as np
import pytest

import tilewise
from tilewise.emulator import debug

BODY = """
pid = tl.program_id(0)
at = x + pid * 2 + tl.arange(0, 2)
block = tl.load(at)
print(block, B)
print(f"{pid}: {tl.sum(block):.1f} at {at}")
"""
X = np.arange(6, dtype=np.float32)


def test_the_chosen_program_prints(build, capsys):
    kernel = build("x, B: tl.constexpr", BODY)
    with debug(1):
        kernel[(3,)](X, 7)
    assert capsys.readouterr().out == "[2. 3.] 7\n1: 5.0 at x + [2 3]\n"
    with pytest.raises(tilewise.CompileError, match="--debug"):  # As a GPU would, again.
        kernel[(3,)](X, 7)


@pytest.mark.parametrize("variable", [("TRITON_INTERPRET", "1"), ("TILEWISE_DEBUG", "all")])
def test_every_program_prints_in_turn(build, capsys, monkeypatch, variable):
    monkeypatch.setenv(*variable)
    build("x, B: tl.constexpr", BODY)[(2,)](X, 7)
    assert capsys.readouterr().out == "[0. 1.] 7\n0: 1.0 at x + [0 1]\n[2. 3.] 7\n1: 5.0 at x + [2 3]\n"


def test_a_program_of_two_axes_prints_on_each_iteration_of_its_own(build, capsys):
    kernel = build("", "for i in range(tl.program_id(0) + tl.program_id(1)):\n    print(i, end=' ')")
    with debug((1, 2)):
        kernel[(4, 4)]()
    assert capsys.readouterr().out == "0 1 2 "


def test_a_breakpoint_has_the_kernels_place_and_variables(build, monkeypatch):
    stops = []

    def hook():
        frame = sys._getframe(1)
        stops.append(
            (frame.f_code.co_name, frame.f_lineno, frame.f_locals["block"].tolist(), frame.f_locals["B"])
        )

    monkeypatch.setattr(sys, "breakpointhook", hook)
    kernel = build(
        "x, B: tl.constexpr", "block = tl.load(x + tl.program_id(0) + tl.arange(0, 2))\nbreakpoint()"
    )
    with debug(2):
        kernel[(4,)](X, 7)
    assert stops == [("kernel", 5, [2, 3], 7)]
    with pytest.raises(tilewise.CompileError, match="cannot stop at a breakpoint"):
        kernel[(4,)](X, 7)


@pytest.mark.parametrize("program", [-1, "first", (1, 2, 3, 4), 0.5])
def test_a_program_is_named_by_its_ids(program):
    with pytest.raises(ValueError, match="3, or 1,2, or all"), debug(program):
        pass
