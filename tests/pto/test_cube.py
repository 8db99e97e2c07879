"""The cube's limits, as its makers state them: the order of small products, a row's pitch, and a bias."""

import numpy as np
import pytest

from tilewise import CompileError, KernelFault, pto, viz
from tilewise.errors import UnsupportedError
from tilewise.pto import GlobalTensor, Layout, Shape, Stride, Tile, TileType
from tilewise.pto.generator import generate
from tilewise.viz.render.scene import WIDE


def two_products(c, a, b, m, n, barrier=False):
    a_l1, b_l1 = (
        Tile(TileType.Mat, pto.half, 64, 16, valid_rows=m),
        Tile(TileType.Mat, pto.half, 16, 96, valid_cols=n),
    )
    left, right = pto.TileLeft(pto.half, 64, 16, m, 16), pto.TileRight(pto.half, 16, 96, 16, n)
    acc = pto.TileAcc(float, 64, 96, m, n)
    for tile in (a_l1, b_l1, left, right, acc):
        pto.TASSIGN(tile, a_l1.nbytes * (tile is b_l1))
    pto.TLOAD(a_l1, GlobalTensor(a, Shape(m, 16)))
    pto.TLOAD(b_l1, GlobalTensor(b, Shape(16, n)))
    pto.PtoSetWaitFlag(pto.PIPE_MTE2, pto.PIPE_MTE1)
    pto.TMOV(left, a_l1)
    pto.TMOV(right, b_l1)
    pto.PtoSetWaitFlag(pto.PIPE_MTE1, pto.PIPE_M)
    pto.TMATMUL(acc, left, right)
    if barrier:
        pto.pipe_barrier(pto.PIPE_M)
    pto.TMATMUL_ACC(acc, left, right)
    pto.PtoSetWaitFlag(pto.PIPE_M, pto.PIPE_FIX)
    pto.TSTORE(GlobalTensor(c, Shape(m, n)), acc)


@pytest.mark.parametrize(
    ("m", "n", "is_small"), [(16, 16, True), (48, 48, True), (32, 79, True), (32, 80, False), (64, 96, False)]
)
def test_small_products_on_one_accumulator_need_a_barrier(m, n, is_small):
    arguments = np.zeros((m, n), np.float32), np.ones((m, 16), np.float16), np.ones((16, n), np.float16), m, n
    if is_small:
        with pytest.raises(pto.HazardError, match=rf"result is {m} × {n}\. Put pipe_barrier\(PIPE_M\)"):
            pto.kernel(two_products)[1](*arguments)
    pto.kernel(two_products)[1](*arguments, barrier=is_small)
    steps = pto.kernel(two_products, auto=True)[1](*arguments).cores[0].steps
    assert ("pipe_barrier(PIPE_M)" in map(str, steps)) == is_small
    assert (arguments[0] == 32).all()


@pytest.mark.parametrize("layout", Layout)
def test_a_load_into_l1_has_a_pitch_of_16_bits(layout):
    @pto.kernel(auto=True)
    def load(x, pitch, loc=TileType.Mat):
        stride = Stride(pitch, 1) if layout == Layout.ND else Stride(1, pitch)
        pto.TLOAD(
            Tile(loc, pto.half, 16, 16, valid_rows=2, valid_cols=2),
            GlobalTensor(x, Shape(2, 2), stride, layout),
        )

    x = np.zeros(70_000, np.float16)
    load[1](x, 65_535)
    with pytest.raises(KernelFault, match=r"65,540 elements apart.* would use 4\."):
        load[1](x, 65_540)
    if layout == Layout.ND:
        load[1](x, 65_540, TileType.Vec)
    else:
        with pytest.raises(UnsupportedError, match="only for a load into L1"):
            load[1](x, 8, TileType.Vec)


@pytest.mark.parametrize(
    ("text", "refused"),
    [
        ("a @ b", "depth > 65535 || cols > 65535"),
        ("a @ b.T", "depth > 65535"),
        ("a.T @ b", "rows > 65535 || cols > 65535"),
    ],
)
def test_the_emitted_launcher_refuses_such_a_pitch(text, refused):
    assert f"cores < 1 || {refused}) {{" in generate(text).cpp()


def test_so_does_the_operator():
    with pytest.raises(ValueError, match="at most 65,535 elements, not 65,536"):
        generate("matmul")(np.ones((2, 1)), np.ones((1, 65_536)))


def test_a_bias_is_one_row_that_moves_in_64_bytes():
    @pto.kernel(auto=True)
    def move(x, rows, cols):
        staged = Tile(TileType.Mat, pto.half, rows, cols)
        pto.TLOAD(staged, GlobalTensor(x, Shape(rows, cols)))
        pto.TMOV(Tile(TileType.Bias, float, rows, cols), staged)

    x = np.ones(1024, np.float16)
    move[1](x, 1, 32)
    for shape, words in (((1, 16), "pieces of 64 bytes"), ((16, 16), "one row"), ((1, 512), "BT has 1,024")):
        with pytest.raises(CompileError, match=words):
            move[1](x, *shape)


def test_a_layer_is_drawn_from_its_bias_to_its_relu():
    _, run = generate("relu(x @ w.T + bias)", (16, 16, 16)).run(
        np.ones((8, 20)), np.ones((12, 20)), np.ones(12)
    )
    assert list(run.cores[0].busy) == ["MTE2", "MTE1", "M", "FIX", "V", "MTE3"]
    assert "bias_bt in BT" in repr(viz.buffers(run).at(step=2))
    for figure in (viz.buffers(run).at(step=4), viz.pipes(run)):
        assert all(spot.box.right <= WIDE for spot in figure._frame.scene(WIDE).spots)


def test_an_instruction_that_is_missing_is_refused_by_name():
    with pytest.raises(AttributeError, match=r"no TSORT32\. It has a part of PTO: TLOAD"):
        pto.TSORT32  # noqa: B018
