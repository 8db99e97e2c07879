"""Inside `tilewise.emulate()`, a TileLang kernel leaves the trace that its Triton twin would."""

from pathlib import Path

import pytest
import torch

import tilewise
from tilewise import viz
from tilewise.errors import KernelFault
from tilewise.trace import Counts
from tilewise.viz.render.scene import NARROW, WIDE

ADD = """@tilelang.jit
def add(X, Y, Out, block=4):
    N = T.const("N")
    X: T.Tensor((N,), T.float32)
    Y: T.Tensor((N,), T.float32)
    Out: T.Tensor((N,), T.float32)
    with T.Kernel(T.ceildiv(N, block)) as bx:
        for i in T.Parallel(block):
            at = bx * block + i
            Out[at] = X[at] + Y[at]
"""


def traced_add(add, n=10, **settings):
    return tilewise.traced(add, torch.ones(n), torch.ones(n), torch.empty(n), **settings)


def test_the_trace_has_every_lane(either, define):
    (launch,) = traced_add(define(ADD)).launches
    assert (launch.kernel, launch.grid, launch.scalars) == ("add", (3,), {"N": 10, "block": 4})
    assert launch.counts == Counts(3, 20, 10, 80, 40, masked=6, flops=12)
    assert (launch.distinct_bytes, launch.arithmetic) == (120, {"fp32": 12})
    last = launch.programs[2]
    assert [(one.kind, one.buffer) for one in last.accesses] == [
        ("load", "X"),
        ("load", "Y"),
        ("store", "Out"),
    ]
    store = last.accesses[-1]
    assert (store.offsets.tolist(), store.mask.tolist()) == ([8, 9, 10, 11], [True, True, False, False])
    shown = {
        value.name: (step.line.number, value.data.tolist()) for step in last.steps for value in step.values
    }
    assert shown == {"bx": (12, 2), "i": (13, [0, 1, 2, 3]), "at": (14, [8, 9, 10, 11])}


def test_the_figures_say_what_the_kernel_did(either, define):
    add = define(ADD)
    trace = traced_add(add)
    assert "3 programs write the 10 elements of Out" in repr(viz.grid(trace))
    assert "Program 2 has 2 live lanes and 2 masked" in repr(viz.mask_tail(trace))
    assert "bytes moved 120" in repr(viz.counts(trace))
    assert "mine" in repr(viz.roofline(kernels={"mine": trace}))
    states = tilewise.sweep(lambda n: traced_add(add, n), n=range(1, 9))
    assert "1 live lane and 3 masked" in repr(viz.mask_tail(states).at(n=5))


def test_a_large_launch_keeps_its_first_and_last_programs(shim, define):
    (launch,) = traced_add(define(ADD), 1000).launches
    assert [one.index for one in launch.programs] == [*range(32), *range(218, 250)]
    assert launch.counts.stored == 1000


def test_a_race_is_drawn(either, define):
    racing = define(ADD.replace("Out[at] =", "Out[i] = bx +"))
    with pytest.raises(KernelFault) as caught:
        traced_add(racing)
    assert "Programs 0 and 1 race for 4 elements of Out" in repr(viz.mask_tail(caught.value))


def test_a_product_is_counted_on_the_tensor_cores_with_each_byte_once(shim, load):
    samples = load(Path(__file__).with_name("samples.py"))
    (launch,) = tilewise.traced(samples.check, "product_of_any_height").launches
    assert launch.arithmetic == {"fp16": 4 * 2 * (2 * 64 * 64 * 32)}
    assert launch.distinct_bytes == 2 * (70 + 72) * 48 + 4 * 70 * 72
    assert launch.counts.loaded == 2 * (70 + 72) * 48


def test_tiles_are_drawn_over_their_matrix(shim, load):
    samples = load(Path(__file__).with_name("samples.py"))
    trace = tilewise.traced(samples.staged_product, torch.ones(5, 6), torch.ones(5, 6))
    assert "1 program reads 30 elements" in repr(viz.tiles(trace))


@pytest.mark.slow
def test_every_sample_can_be_drawn(shim, load):
    samples = load(Path(__file__).with_name("samples.py"))
    for name in samples.SAMPLES:
        trace = tilewise.traced(samples.check, name)
        for draw in (viz.grid, viz.mask_tail, viz.counts):
            for width in (NARROW, WIDE):
                assert draw(trace)._frame.scene(width).height > 0, name
