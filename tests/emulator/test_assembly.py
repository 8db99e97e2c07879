"""Inline PTX and `tl.dot_scaled`. With a GPU, each is also compared with the real Triton on random bits."""

import importlib.util

import numpy as np
import pytest
import torch

import tilewise
from tilewise.errors import UnsupportedError

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
F, H, I = "float32", "float16", "int32"  # noqa: E741
INSTRUCTIONS = [
    # The text, the type of the inputs, their values, and the result with its type.
    ("tanh.approx.f32 $0, $1;", F, [0.5], 0.46211716, F),
    ("ex2.approx.ftz.f32 $0, $1;", F, [-130], 0, F),
    ("ex2.approx.f32 $0, $1;", F, [3], 8, F),
    ("lg2.approx.f32 $0, $1;", F, [8], 3, F),
    ("rcp.approx.ftz.f32 $0, $1;", F, [4], 0.25, F),
    ("rsqrt.approx.f32 $0, $1;", F, [4], 0.5, F),
    ("sqrt.rn.f32 $0, $1;", F, [9], 3, F),
    ("div.full.f32 $0, $2, $1;", F, [4, 1], 0.25, F),
    ("{ fma.rn.f32 $0, $1, $2, 0f3F800000; } // x * y + 1", F, [2, 3], 7, F),
    ("mul.f32 $0, $1, 0.5;", F, [3], 1.5, F),
    ("max.f32 $0, $1, $2;", F, [np.nan, 2], 2, F),
    ("cvt.rna.tf32.f32 $0, $1;", F, [1 + 2**-11], 1 + 2**-10, F),
    ("cvt.rni.s32.f32 $0, $1;", F, [2.5], 2, I),
    ("cvt.rmi.f32.f32 $0, $1;", F, [-2.5], -3, F),
    ("cvt.rn.f16.f32 $0, $1;", F, [2049], 2048, H),
    ("cvt.rn.f32.s32 $0, $1;", I, [-3], -3, F),
    ("mov.b32 $0, $1;", F, [1], 0x3F800000, I),
    ("add.f16x2 $0, $1, $2;", H, [1, 2], 3, H),
    ("tanh.approx.f16 $0, $1;", H, [20], 1, H),
    ("shl.b32 $0, $1, $2;", I, [1, 32], 0, I),
    ("shr.s32 $0, $1, $2;", I, [-8, 40], -1, I),
    ("shr.u32 $0, $1, 28;", I, [-8], 15, I),
    ("min.u32 $0, $1, $2;", I, [-1, 5], 5, I),
    ("mad.lo.s32 $0, $1, $2, -1;", I, [3, 4], 11, I),
    ("mul.hi.u32 $0, $1, $2;", I, [-1, 4], 3, I),
    ("and.b32 $0, $1, 0xF0;", I, [0x3C], 0x30, I),
    ("lop3.b32 $0, $1, $2, 0x100, 0xEA;", I, [0b110, 0b011], 0x102, I),
    ("prmt.b32 $0, $1, $2, 0x8430;", I, [0x11223384, 0x55], -0x00AAEE7C, I),
    ("shf.l.wrap.b32 $0, $1, $2, 36;", I, [-(2**28), 1], 0x1F, I),
    ("shf.r.wrap.b32 $0, $1, $2, 4;", I, [16, 1], 0x10000001, I),
    ("bfe.u32 $0, $1, 4, 8;", I, [0xABCD], 0xBC, I),
    ("popc.b32 $0, $1;", I, [-1], 32, I),
    ("clz.b32 $0, $1;", I, [1], 31, I),
    ("brev.b32 $0, $1;", I, [2], 2**30, I),
]


def body(text, source, inputs, result):
    pack = 1 + ("f16x2" in text)
    letters = ["h" if kind == H and pack == 1 else "r" for kind in (result, *[source] * inputs)]
    loads = ", ".join(f"tl.load(x + {n} * 256 + i)" for n in range(inputs))
    call = f"{text!r}, '={','.join(letters)}', [{loads}], tl.{result}, True, {pack}"
    return f"i = tl.arange(0, 256); tl.store(out + i, tl.inline_asm_elementwise({call}))"


@pytest.fixture
def build_real(tmp_path):
    def build(parameters, line):
        path = tmp_path / "real.py"
        path.write_text(
            f"import triton, triton.language as tl\n@triton.jit\ndef k({parameters}):\n    {line}"
        )
        spec = importlib.util.spec_from_file_location("real", path)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        return module.k

    return build


@pytest.mark.parametrize(("text", "source", "values", "expected", "result"), INSTRUCTIONS)
def test_an_instruction(build, text, source, values, expected, result):
    out = np.zeros(256, result)
    build("x, out", body(text, source, len(values), result))[(1,)](
        np.repeat(np.array(values, source), 256), out
    )
    assert out.tolist() == [expected if result == I else pytest.approx(expected, rel=1e-7, abs=0)] * 256


@needs_gpu
@pytest.mark.parametrize(("text", "source", "values", "expected", "result"), INSTRUCTIONS)
def test_an_instruction_on_a_gpu(build_real, text, source, values, expected, result):
    torch.manual_seed(0)
    x = torch.randint(-(2**31), 2**31, (2, 256)) if source == I else 3 * torch.randn(2, 256)
    x[1, :128] = torch.arange(128) % 40 + 1
    x[: len(values), 0] = torch.tensor(values)
    x, kernel = (
        x.to("cuda", getattr(torch, source)),
        build_real("x, out", body(text, source, len(values), result)),
    )
    real, emulated = torch.zeros(2, 256, dtype=getattr(torch, result), device="cuda")
    kernel[(1,)](x, real)
    tilewise.traced(kernel[(1,)], x, emulated)
    bound = 1e-3 if "tanh" in text else 1e-6 if "approx" in text or "full" in text else 0
    torch.testing.assert_close(emulated, real, rtol=bound, atol=bound, equal_nan=True)


@pytest.mark.parametrize(
    ("text", "constraints", "pack", "message"),
    [
        ("mov.u32 $0, %smid;", "=r,r", 1, "operand %smid"),
        ("add.rz.f32 $0, $1, $1;", "=r,r", 1, "instruction add.rz.f32"),
        ("add.sat.s32 $0, $1, $1;", "=r,r", 1, "instruction add.sat.s32"),
        ("neg.f32 $0, $1; neg.f32 $0, $0;", "=r,r", 1, "more than one"),
        ("neg.f32 $0, $1;", "=l,l", 2, "one value"),
    ],
)
def test_any_other_assembly_is_refused_by_name(build, text, constraints, pack, message):
    call = f"tl.inline_asm_elementwise({text!r}, {constraints!r}, [tl.load(x)], tl.float32, True, {pack})"
    with pytest.raises(UnsupportedError, match=message):
        build("x", call)[(1,)](np.zeros(1, F))


FORMATS = {"e4m3": torch.float8_e4m3fn, "e5m2": torch.float8_e5m2, "bf16": torch.bfloat16, "e2m1": None}
PAIRS = [("e2m1", "e2m1"), ("e4m3", "e2m1"), ("e5m2", "e4m3"), ("e2m1", "bf16"), ("bf16", "e4m3")]


def operand(name):
    """Returns 64 rows of 64 numbers as they are stored, their scales, and what the two mean."""
    scales = torch.randint(124, 130, (64, 2), dtype=torch.uint8)
    if name == "e2m1":
        stored = torch.randint(256, (64, 32), dtype=torch.uint8)
        codes = torch.stack([stored & 15, stored >> 4], -1).flatten(1).int()
        sign, exponent, fraction = codes >> 3, codes >> 1 & 3, (codes & 1) / 2
        values = (1 - 2 * sign) * torch.where(exponent > 0, (1 + fraction) * 2.0 ** (exponent - 1), fraction)
    else:
        stored = values = torch.randn(64, 64).to(FORMATS[name])
    factors = 1 if name == "bf16" else (2.0 ** (scales.double() - 127)).repeat_interleave(32, 1)
    return stored, scales, values.double() * factors


def scaled_product(left, right):
    def tile(name, rows, columns):
        return f"{name} + tl.arange(0, {rows})[:, None] * {columns} + tl.arange(0, {columns})[None, :]"

    a, b = (
        f"tl.load({tile(n, 64, 32 if kind == 'e2m1' else 64)})" for n, kind in (("a", left), ("b", right))
    )
    s, t = (
        "None" if kind == "bf16" else f"tl.load({tile(n, 64, 2)})" for n, kind in (("s", left), ("t", right))
    )
    return f"tl.store({tile('out', 64, 64)}, tl.dot_scaled({a}, {s}, {left!r}, {b}.T, {t}, {right!r}))"


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize(("left", "right"), PAIRS)
def test_dot_scaled(build, build_real, left, right, device):
    torch.manual_seed(0)
    (a, s, first), (b, t, second), out = operand(left), operand(right), torch.zeros(64, 64, device=device)
    kernel = (build if device == "cpu" else build_real)("a, s, b, t, out", scaled_product(left, right))
    kernel[(1,)](*(one.to(device) for one in (a, s, b, t)), out)
    torch.testing.assert_close(out.cpu().double(), first @ second.T, rtol=1e-5, atol=1e-3)


def test_scales_of_the_wrong_shape_are_refused(build):
    zeros = "tl.zeros((32, 32), tl.uint8)"
    with pytest.raises(tilewise.CompileError, match=r"lhs_scale must be uint8\[32, 2\]"):
        build("", f"tl.dot_scaled({zeros}, {zeros}, 'e2m1', {zeros}, None, 'e2m1')")[(1,)]()
