"""Vector add: the elementwise sum of two floating-point tensors of one shape and dtype."""

import torch

from tilewise.bench.spec import Case, Spec, Tolerance, compiled, elementwise_checks

SPEC = Spec(
    inputs=lambda case, generator: (case.random(generator), case.random(generator)),
    reference=lambda x, y: x + y,
    # One addition rounds once, by at most half of eps.
    tolerance=lambda case: Tolerance(relative=torch.finfo(case.dtype).eps),
    flops=lambda case: case.elements,
    bytes_moved=lambda case: 3 * case.elements * case.dtype.itemsize,
    checks=elementwise_checks(),
    handles=lambda name, case: not name.startswith(("cuda", "tilelang_1")) or case.dtype == torch.float32,
    timed_case=lambda n: Case((n,)),
    sweep=(
        *(1_000, 3_000, 10_000, 30_000, 100_000, 300_000),
        *(1_000_000, 2_000_000, 4_000_000, 10_000_000, 25_000_000, 50_000_000, 100_000_000),
    ),
    headline=25_000_000,
    extra_sizes=(2**24, 2**24 + 1),
    peer_name="torch.add",
    peer=torch.add,
    recorded_rivals=compiled(torch.add),
)
