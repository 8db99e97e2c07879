"""A broken kernel for each thing that the model reports, and its nearest right one."""

import textwrap

import pytest
import torch

import tilewise
from tilewise.emulator import skip_checks
from tilewise.errors import CompileError, KernelFault, UnsupportedError
from tilewise.tilelang import count, lower

FIRST_LINE = 12


def kernel_of(body, programs=2):
    return f"""@tilelang.jit
def kernel(X, Y):
    X: T.Tensor((8,), T.float32)
    Y: T.Tensor((8,), T.float32)
    with T.Kernel({programs}, threads=4) as bx:
        tile = T.alloc_shared((4,), T.float32)
{textwrap.indent(body, " " * 8)}
"""


def each(*lines):
    return "for i in T.Parallel(4):\n" + textwrap.indent("\n".join(lines), "    ")


def tensors():
    return torch.arange(1.0, 9), torch.zeros(8)


@pytest.mark.parametrize(
    ("body", "line", "message"),
    [
        (each("Y[i] = X[4 * bx + i]"), 1, r"program 1 writes Y\[0\], which program 0 writes"),
        (each("Y[4 * bx + i] = Y[i] + 1"), 1, r"program 1 reads Y\[0\], which program 0 writes"),
        (each("Y[4 * bx + i] = Y[4 + i] + 1"), 1, r"program 1 writes Y\[4\], which program 0 reads"),
        (each("Y[bx] += X[i]"), 1, r"program 0 writes Y\[0\], which another of its lanes reads"),
        (each("Y[bx] = X[i]"), 1, r"program 0 writes Y\[0\], which another of its lanes writes"),
        (each("X[4 * bx + i] = X[4 * bx + 3 - i]"), 1, "another of its lanes reads"),
        ("T.copy(X[4 * bx], tile)\nT.copy(tile, Y[2 * bx])", 1, r"program 1 writes Y\[2\]"),
        (
            "if bx == 0:\n    Y[0] = 0\n" + each("T.atomic_add(Y[0], X[i])"),
            3,
            r"updates Y\[0\], which program 0",
        ),
        ("T.clear(tile)\n" + each("tile[0] += X[i]"), 2, r"writes tile\[0\], which another of its lanes"),
        ("T.copy(X[0], tile)\n" + each("tile[i] = tile[3 - i]"), 2, r"reads tile\[3\], which another"),
        ("tx = T.get_thread_binding()\nY[bx] = X[tx]", 1, "another of its lanes writes"),
    ],
    ids=range(11),
)
def test_a_race_is_reported_with_its_line(either, define, body, line, message):
    kernel = define(kernel_of(body))
    with pytest.raises(KernelFault, match=message) as caught, tilewise.emulate() as trace:
        kernel(*tensors())
    found = caught.value.diagnostic
    assert (found.kind, found.place.number) == ("race", FIRST_LINE + line)
    assert trace.launches == [caught.value.launch]
    with pytest.raises(KernelFault, match=message):
        kernel(*tensors())
    with skip_checks("races"):
        kernel(*tensors())


@pytest.mark.parametrize(
    ("body", "result"),
    [
        (each("Y[i] = 7"), [7] * 4 + [0] * 4),
        (each("Y[4 * bx + i] = X[i]", "Y[4 * bx + i] += 1"), [2, 3, 4, 5] * 2),
        (each("T.atomic_add(Y[0], X[4 * bx + i])", "T.atomic_max(Y[1], X[i])"), [36, 4] + [0] * 6),
        (each("if i == 0:", "    Y[bx] = X[bx]"), [1, 2] + [0] * 6),
        (each("tile[i] = X[i]") + "\n" + each("Y[4 * bx + i] = tile[3 - i]"), [4, 3, 2, 1] * 2),
        ("T.copy(X[0], tile)\n" + each("Y[4 * bx + i] = tile[i - 1] if i > 0 else 9"), [9, 1, 2, 3] * 2),
        (each("Y[4 * bx + i] = T.atomic_add(X[bx], 1, return_prev=True)"), [1, 2, 3, 4, 2, 3, 4, 5]),
    ],
    ids=range(7),
)
def test_these_are_no_races(either, define, body, result):
    x, y = tensors()
    define(kernel_of(body))(x, y)
    assert y.tolist() == result


def test_a_race_is_found_through_two_names_for_one_tensor(shim, define):
    x, _ = tensors()
    with pytest.raises(KernelFault, match="race"):
        define(kernel_of(each("Y[4 * bx + i] = X[7 - 4 * bx - i]")))(x, x)


REFUSED = [
    (each("Y[i, i] = 1"), "is given 2 indices"),
    (each("Y[i / 2] = 1"), "does not divide integers"),
    (each("Y[i] = X[i] ** 2"), r"no \*\* operator"),
    (each("Y[i] = X[i] % 2"), "takes integers"),
    (each("Y[i] = max(X[i], 0)"), "Use T.max"),
    ("s = 0.0\nfor k in T.serial(4):\n    s = s + X[k]\nY[0] = s", "s got its value inside a loop"),
    (each("if X[i] > 2:", "    y = X[i] * 2", "Y[i] = y"), "y got its value inside"),
    ("T.copy(X, tile)", r"X has shape \(8,\), but tile has \(4,\)"),
    ("T.reduce_sum(tile, tile)", r"gives shape \(1,\), but tile has \(4,\)"),
    ("T.gemm(tile, tile, tile)", "takes matrices"),
]


@pytest.mark.parametrize(("body", "message"), REFUSED, ids=range(len(REFUSED)))
def test_the_model_refuses(shim, define, body, message):
    with pytest.raises(CompileError, match=message) as caught:
        define(kernel_of(body))(*tensors())
    assert caught.value.diagnostic.place.number == FIRST_LINE + body.count("\n")


@pytest.mark.parametrize("body", [body for body, _ in REFUSED], ids=range(len(REFUSED)))
def test_so_does_tilelang(real, define, body):
    assert lower(define(kernel_of(body))).refusal


@pytest.mark.parametrize(
    ("body", "programs", "error", "message"),
    [
        (each("Y[i] = tile[i + 1]"), 1, IndexError, r"uses tile\[4\], but its shape is \(4,\)"),
        ("T.assume(bx > 0)", 1, ValueError, "promise"),
        ("Y[0] = 1", 10**9, UnsupportedError, "100,000 programs at most"),
        ("Y[0] = 1", "1, 70_000", None, None),
        (each("for k in T.serial(4):", "    if k == i:", "        break"), 1, UnsupportedError, "together"),
        ("tx = T.get_thread_binding()\n" + each("Y[i] = tx"), 1, UnsupportedError, "a thread's own value"),
        ("big = T.alloc_shared((2**20, 2**20), T.float32)", 1, UnsupportedError, "fits in no GPU"),
    ],
    ids=range(7),
)
def test_limits(shim, define, body, programs, error, message):
    source = kernel_of(body, programs).replace(" as bx", "" if error is None else " as bx")
    with pytest.raises(error or CompileError, match=message or "cannot launch the grid"):
        count(define(source), *tensors())


def test_a_tile_that_nothing_wrote_shows_even_through_a_maximum(shim, define):
    x, y = tensors()
    define(kernel_of(each("Y[i] = T.max(tile[i], X[i])"), 1))(x, y)
    assert y[:4].isnan().all()


def test_a_python_error_is_at_the_kernels_own_line(shim, define):
    with pytest.raises(ZeroDivisionError) as caught:
        define(kernel_of("Y[0] = 1 // bx"))(*tensors())
    assert str(caught.traceback[-1].statement).strip() == "Y[0] = 1 // bx"
