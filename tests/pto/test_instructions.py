"""Every row of the table, run on the machine, against values worked out by hand."""

import math

import numpy as np
import pytest
import torch

from tilewise import pto
from tilewise.pto import (
    BLayout,
    GlobalTensor,
    RoundMode,
    SaturationMode,
    Shape,
    Stride,
    Tile,
    TileType,
    arithmetic,
)
from tilewise.pto.hardware import DTYPES

E, MATRIX = math.e, [[1, 2], [3, 4]]
BY_HAND = {
    **{key: MATRIX for key, row in pto.INSTRUCTIONS.items() if row.name in ("TLOAD", "TSTORE", "TMOV")},
    "TEXTRACT_M2L": [[2], [4]],
    "TEXTRACT_M2R": [[2], [4]],
    "TMATMUL": [[10], [22]],
    "TMATMUL_ACC": [[20], [42]],
    "TMATMUL_BIAS": [[110], [122]],
    "TLRELU": [[1, -4, 3]],
    "TPOW": [[1, -8, 9]],
    "TPOWS": [[1, -8, 27]],
    "TCMP": [[0b100]],
    "TCMPS": [[0b101]],
    "TSEL": [[1, 5, 3]],
    "TCOLEXPAND": [[1, 2], [1, 2]],
    "TCOLEXPANDADD": [[3, 6], [5, 8]],
    "TCOLEXPANDSUB": [[-1, -2], [1, 0]],
    "TCOLEXPANDMUL": [[2, 8], [6, 16]],
    "TCOLEXPANDDIV": [[0.5, 0.5], [1.5, 1]],
    "TCOLEXPANDMAX": [[2, 4], [3, 4]],
    "TCOLEXPANDMIN": [[1, 2], [2, 4]],
    "TADD": [[5, 3, -3]],
    "TSUB": [[-3, -7, 9]],
    "TMUL": [[4, -10, -18]],
    "TDIV": [[0.25, -0.4, -0.5]],
    "TMAX": [[4, 5, 3]],
    "TMIN": [[1, -2, -6]],
    "TADDS": [[3, 0, 5]],
    "TSUBS": [[-1, -4, 1]],
    "TMULS": [[2, -4, 6]],
    "TDIVS": [[0.5, -1, 1.5]],
    "TDIVS_SCALAR_FIRST": [[6, -3, 2]],
    "TMAXS": [[2, 2, 3]],
    "TMINS": [[1, -2, 2]],
    "TEXP": [[E, E**-2, E**3]],
    "TLOG": [[0, math.log(4), -math.log(4)]],
    "TSQRT": [[1, 2, 0.5]],
    "TRSQRT": [[1, 0.5, 2]],
    "TRECIP": [[1, 0.25, 4]],
    "TABS": [[1, 2, 3]],
    "TNEG": [[-1, 2, -3]],
    "TRELU": [[1, 0, 3]],
    "TEXPANDS": [[7]],
    "TCVT": [[0, 2, -3]],
    "TROWSUM": [[3], [7]],
    "TROWMAX": [[2], [4]],
    "TROWMIN": [[1], [3]],
    "TROWEXPAND": [[1, 1], [3, 3]],
    "TROWEXPANDADD": [[3, 4], [7, 8]],
    "TROWEXPANDSUB": [[-1, 0], [-1, 0]],
    "TROWEXPANDMUL": [[2, 4], [12, 16]],
    "TROWEXPANDDIV": [[0.5, 1], [0.75, 1]],
    "TROWEXPANDMAX": [[2, 2], [4, 4]],
    "TROWEXPANDMIN": [[1, 2], [3, 4]],
    "TROWEXPANDEXPDIF": [[1 / E, 1], [1 / E, 1]],
}


def test_each_example_gives_what_it_should():
    assert BY_HAND.keys() == pto.INSTRUCTIONS.keys()
    for key, row in pto.INSTRUCTIONS.items():
        np.testing.assert_allclose(row.example_result, BY_HAND[key], rtol=1e-6, err_msg=key)


@pytest.mark.parametrize("dtype", ["float", "half"])
@pytest.mark.parametrize("key", [key for key, row in pto.INSTRUCTIONS.items() if row.pipe == "V"])
def test_a_vector_instruction_runs_its_example(key, dtype):
    row, wanted = pto.INSTRUCTIONS[key], np.array(BY_HAND[key])
    out = np.zeros(
        wanted.shape, DTYPES["int32_t" if key == "TCVT" else "uint8_t" if row.rule == "compare" else dtype]
    )
    given = [np.array(one, DTYPES[dtype]) if isinstance(one, list) else one for one in row.example]
    if key == "TSEL":
        given[0] = given[0].astype(np.uint8)

    @pto.kernel(auto=True, target="A3" if dtype in row.dtypes else "A5")
    def kernel(out, *inputs):
        dst, operands = Tile(TileType.Vec, out.dtype, 16, 32, BLayout.RowMajor, *wanted.shape), []
        for operand, value, host in zip(row.inputs, inputs, given, strict=False):
            if operand.role == "read":
                form = (1, BLayout.ColMajor) if operand.name == "per_row" else (32, BLayout.RowMajor)
                pointer, value = value, Tile(TileType.Vec, value.dtype, 16, *form, *host.shape)
                pto.TLOAD(value, GlobalTensor(pointer, host.shape))
            operands.append(value)
        tmp = Tile(
            TileType.Vec, "uint32_t" if key == "TSEL" else dtype, 16, 32, BLayout.RowMajor, *wanted.shape
        )
        scratch = [tmp for one in row.operands if one.role == "scratch"]
        getattr(pto, row.name)(dst, *operands, *scratch)
        pto.TSTORE(GlobalTensor(out, wanted.shape), dst)

    assert key in [step.key for step in kernel[1](out, *given).cores[0].steps]
    np.testing.assert_allclose(out, wanted, rtol=2e-3 if dtype == "half" else 1e-6)


@pytest.mark.parametrize(
    ("dtype", "sums"),
    [
        (torch.half, torch.float),
        (torch.float, torch.half),
        (torch.bfloat16, torch.float),
        (torch.int8, torch.int32),
    ],
)
def test_the_cube_path_with_windows_and_tails(dtype, sums):
    m, k, n = 19, 70, 5
    generator = torch.Generator().manual_seed(0)
    a, b = (torch.randint(-4, 5, shape, generator=generator).to(dtype) for shape in ((m, k), (k, n)))
    c = torch.zeros(m, n + 3, dtype=sums)

    @pto.kernel(auto=True)
    def kernel(c, a, b):
        a_l1 = Tile(TileType.Mat, a.dtype, 32, 96, BLayout.ColMajor, m, k)
        b_l1 = Tile(TileType.Mat, a.dtype, 96, 32, BLayout.ColMajor, k, n)
        acc = pto.TileAcc(pto.int32_t if a.dtype == pto.int8_t else float, 32, 32, m, n)
        pto.TLOAD(a_l1, GlobalTensor(a, Shape(m, k)))
        pto.TLOAD(b_l1, GlobalTensor(b, Shape(k, n)))
        for start in range(0, k, 32):
            depth = min(32, k - start)
            left, right = pto.TileLeft(a.dtype, 32, 32, m, depth), pto.TileRight(a.dtype, 32, 32, depth, n)
            pto.TEXTRACT(left, a_l1, 0, start)
            pto.TEXTRACT(right, b_l1, start, 0)
            pto.TMATMUL_ACC(acc, acc, left, right) if start else pto.TMATMUL(acc, left, right)
        pto.TSTORE(GlobalTensor(c + 1, Shape(m, n), Stride(n + 3, 1)), acc)

    run = kernel[1](c, a, b)
    assert torch.equal(c.double(), torch.nn.functional.pad(a.double() @ b.double(), (1, 2)))
    assert list(run.cores[0].busy) == ["MTE2", "MTE1", "M", "FIX"]
    assert (run.bytes_loaded, run.bytes_stored) == (a.nbytes + b.nbytes, m * n * c.itemsize)


def test_a_product_goes_back_through_l1():
    a = (np.arange(256).reshape(16, 16) % 5).astype(np.float16)
    out = np.zeros_like(a)

    @pto.kernel(auto=True)
    def square(out, a):
        mat, acc = Tile(TileType.Mat, pto.half, 16, 16), pto.TileAcc(float, 16, 16)
        left, right = pto.TileLeft(pto.half, 16, 16), pto.TileRight(pto.half, 16, 16)
        pto.TLOAD(mat, GlobalTensor(a, Shape(16, 16)))
        pto.TMOV(left, mat)
        pto.TMOV(right, mat)
        pto.TMATMUL(acc, left, right)
        pto.TMOV(mat, acc)
        pto.TSTORE(GlobalTensor(out, Shape(16, 16)), mat)

    steps = [step for step in square[1](out, a).cores[0].steps if step.key]
    np.testing.assert_array_equal(out, a @ a)
    # 512 bytes at 78.4, 256 and 128 a cycle; one product; 512 bytes at 74.3 and 18.6.
    assert [step.end - step.start for step in steps] == [6, 2, 4, 7, 6, 27]


def test_softmax_over_rows_with_a_tail_on_several_cores():
    x = np.random.default_rng(0).normal(0, 50, (19, 21)).astype(np.float32)
    out = np.zeros_like(x)

    @pto.kernel(auto=True, target="A5")
    def softmax(out, x):
        top = 8 * pto.get_block_idx()
        rows = min(8, 19 - top)
        t, tmp = (Tile(TileType.Vec, float, 8, 24, BLayout.RowMajor, rows, 21) for _ in range(2))
        column = Tile(TileType.Vec, float, 8, 1, BLayout.ColMajor, rows, 1)
        pto.TLOAD(t, GlobalTensor(x + 21 * top, Shape(rows, 21)))
        pto.TROWMAX(column, t, tmp)
        pto.TROWEXPANDEXPDIF(t, t, column)
        pto.TROWSUM(column, t, tmp)
        pto.TROWEXPANDDIV(t, t, column)
        pto.TSTORE(GlobalTensor(out + 21 * top, Shape(rows, 21)), t)

    run = softmax[3](out, x)
    np.testing.assert_allclose(out, torch.tensor(x).double().softmax(1), rtol=1e-5, atol=1e-37)
    assert "pipe_barrier" not in run.cores[0].listing()


@pytest.mark.parametrize(
    ("mode", "integers", "halves"),
    [
        ("RINT", [0, 2, -2, -3], [2048, -2048, 2052, np.inf]),
        ("ROUND", [1, 2, -3, -3], [2050, -2050, 2052, np.inf]),
        ("FLOOR", [0, 1, -3, -3], [2048, -2050, 2050, 65504]),
        ("CEIL", [1, 2, -2, -2], [2050, -2048, 2052, np.inf]),
        ("TRUNC", [0, 1, -2, -2], [2048, -2048, 2050, 65504]),
        ("ODD", [1, 1, -3, -3], [2050, -2050, 2050, 65504]),
    ],
)
def test_rounding(mode, integers, halves):
    mode = RoundMode(f"CAST_{mode}")
    with np.errstate(all="ignore"):
        assert arithmetic.convert(np.float32([0.5, 1.5, -2.5, -2.7]), mode).tolist() == integers
        got = arithmetic.convert(np.float32([2049, -2049, 2051.5, 7e4, 3, -np.inf]), mode, to="half")
    assert got.tolist() == [*halves, 3, -np.inf]


def test_saturation():
    x, mode = np.float16([300, -300]), RoundMode.CAST_RINT
    assert arithmetic.convert(x, mode, to="int8_t").tolist() == [127, -128]
    assert arithmetic.convert(x, mode, SaturationMode.OFF, to="int8_t").tolist() == [44, -44]


def test_the_costs_are_the_published_ones():
    cost = {key: row.cost for key, row in pto.INSTRUCTIONS.items()}
    routes = ("TLOAD", "TLOAD_MAT", "TSTORE_VEC", "TMOV_M2L", "TMOV_M2R", "TSTORE_ACC")
    assert [round(cost[key].bytes_per_cycle, 1) for key in routes] == [58.6, 78.4, 109.4, 256, 128, 40.6]
    assert [cost[key].per_256_bytes for key in ("TMULS", "TADD", "TEXP", "TDIV")] == [1, 2, 2, 4]
    assert cost["TMATMUL"].cycles(17, 32, 48, itemsize=2) == 6 + 2 * 2 * 3
    assert cost["TMATMUL"].cycles(17, 32, 48, itemsize=4) == 6 + 2 * 4 * 3 * 2
