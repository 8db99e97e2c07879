"""Code that must do the same on PyTorch and on NumPy, by topic. `observe.py` defines the tensors."""

import itertools

words = str.split
DTYPES = words("bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64")
COMMON = words("bool int32 int64 float16 bfloat16 float32 float64")
LAYOUTS = [
    *("x", "x.T", "x[:, ::2]", "x[1:, 1:]", "x[:1]", "x[:, :1]", "x[:0]", "x[0].expand(4, 6)", "x[0, 0]"),
    *("v", "v[::2]", "c", "c.permute(2, 0, 1)", "c.transpose(0, 1)[:, :, ::2]", "c[:, :1].mT", "c[:, :0]"),
]
UNARY = words("""
    abs absolute acos acosh arccos arcsin arctan asin asinh atan atanh bitwise_not ceil cos cosh erf erfc
    exp exp2 expm1 fix floor frac isfinite isinf isnan isneginf isposinf log log10 log1p log2 logical_not
    nan_to_num neg negative reciprocal relu round rsqrt sgn sigmoid sign signbit sin sinh sqrt square tan
    tanh trunc
    """)
BINARY = words("""
    add atan2 bitwise_and bitwise_or bitwise_xor copysign div eq floor_divide fmax fmin fmod ge gt hypot le
    logaddexp logaddexp2 logical_and logical_or logical_xor lt max maximum min minimum mul ne pow remainder
    sub
    """)
ACTIVATIONS = words("elu gelu leaky_relu logsigmoid mish relu sigmoid silu softplus tanh")
REDUCTIONS = words(
    "all amax amin any argmax argmin count_nonzero max mean median min nansum norm prod std sum var"
)


def lines(text):
    """Splits at the ends of lines, and at each `¦`."""
    return [one.strip() for line in text.strip().splitlines() for one in line.split(" ¦ ")]


def every(template, *choices):
    return [template.format(*picked) for picked in itertools.product(*choices)]


def on_every_layout(text):
    return [f"t = {layout}; {code}" for code in lines(text) for layout in LAYOUTS]


EXACT = {
    "creation": [
        *every("torch.{}(2, 3, dtype=torch.{})", ["zeros", "ones"], DTYPES),
        *every(
            "torch.full((2,), {}, dtype=torch.{})", ["True", "-1", "300", "2.7", "-math.inf", "1e6"], DTYPES
        ),
        *every(
            "torch.tensor([{}], dtype=torch.{})", ["True, 0", "1, 100", "2.7, 0.1", "16777217"], DTYPES[3:]
        ),
        *every("torch.arange(3, 40, 7, dtype=torch.{})", DTYPES),
        *on_every_layout(
            "torch.zeros_like(t) ¦ torch.full_like(t, 2, dtype=int) ¦ torch.empty_like(t).zero_()"
        ),
        *lines("""
        torch.zeros(()) ¦ torch.zeros([2, 0, 3]) ¦ torch.ones(size=(2,)) ¦ torch.ones(x.shape)
        torch.empty(0) ¦ torch.ones(np.int64(2), torch.tensor(3)) ¦ torch.ones(2, dtype=float)
        torch.ones(2.0) ¦ torch.zeros() ¦ torch.ones(2, dtype=np.float32) ¦ torch.full(3, 1.0)
        torch.full((2,), 1) ¦ torch.full((2,), True) ¦ torch.full((2,), torch.tensor(1.5))
        torch.full([], 1.5) ¦ torch.ones(3, device="cpu", requires_grad=False)
        torch.ones_like(x.T, memory_format=torch.contiguous_format) ¦ torch.ones_like([1])
        torch.zeros(2, out=v[:2]) ¦ h.new_zeros(2, 3) ¦ h.new_ones((2,), dtype=torch.int8)
        h.new_full((2,), 3) ¦ h.new_empty(()).fill_(1) ¦ h.new_tensor([1, 2])
        h.new_empty_strided((2, 2), (1, 4)).fill_(1) ¦ torch.scalar_tensor(2)
        torch.empty_strided((2, 3), (1, 5)).zero_() ¦ torch.empty_permuted((2, 3, 4), (2, 0, 1)).zero_()
        torch.tensor(1) ¦ torch.tensor(1.5) ¦ torch.tensor([]) ¦ torch.tensor([[], []])
        torch.tensor([True, 2]) ¦ torch.tensor([[1, 2.5], (3, 4)]) ¦ torch.tensor(range(4))
        torch.tensor([2**40, -2**62]) ¦ torch.tensor([2**63]) ¦ torch.tensor([v[0], v[1]])
        torch.tensor([h[0, 0], 1]) ¦ torch.tensor([np.float64(1)]) ¦ torch.tensor(np.int16(1))
        torch.tensor(np.eye(2)) ¦ torch.tensor(np.ones((2, 3)).T) ¦ torch.tensor([np.ones(2), np.ones(2)])
        torch.tensor(x.T) ¦ torch.as_tensor(x) ¦ torch.as_tensor(x, dtype=torch.float16)
        torch.as_tensor([1, 2]) ¦ torch.tensor([v, v]) ¦ torch.tensor(None) ¦ torch.tensor("a")
        torch.tensor(["a"]) ¦ torch.tensor([1, [2]]) ¦ torch.tensor([300], dtype=torch.int8)
        torch.tensor([-1], dtype=torch.uint8) ¦ torch.tensor([1e6]).half()
        torch.tensor([1e6], dtype=torch.float16) ¦ torch.tensor({1}) ¦ torch.tensor([2, 0], dtype=torch.bool)
        a = np.ones((3, 4), np.float32); t = torch.from_numpy(a[1:, ::2]); t += 1; t, a.tolist()
        a = np.ones(2); torch.as_tensor(a).zero_(); a.tolist() ¦ torch.from_numpy(np.ones(3)[::-1])
        torch.arange(5) ¦ torch.arange(5.0) ¦ torch.arange(0) ¦ torch.arange(10, 0, -3)
        torch.arange(-4.0, 6.0) ¦ torch.arange(0, 2, 0.25) ¦ torch.arange(2**33, 2**33 + 3)
        torch.arange(3, 1) ¦ torch.arange(0, 3, 0) ¦ torch.arange(start=1, end=4) ¦ torch.arange(end=4)
        torch.arange(i[1]) ¦ torch.arange(3000, dtype=torch.float16) ¦ torch.linspace(0, 1, 5)
        torch.linspace(3, 4, 1) ¦ torch.linspace(0, 1, 0) ¦ torch.linspace(-8, 8, 1003) ¦ torch.eye(3)
        torch.eye(2, 4, dtype=torch.bfloat16)
        """),
    ],
    "views": [
        *on_every_layout("""
        t.view(-1) ¦ t.reshape(-1) ¦ t.reshape(2, -1) ¦ t.reshape(1, -1, 1) ¦ t.view(*t.shape, 1)
        t.flatten() ¦ t.flatten(-2) ¦ t.ravel() ¦ t.squeeze() ¦ t.squeeze(0) ¦ t.unsqueeze(0)
        t.unsqueeze(-1) ¦ t.t() ¦ t.T ¦ t.transpose(0, -1) ¦ t.mT ¦ t.movedim(0, -1) ¦ t.expand(2, *t.shape)
        t.expand(1, 1, *t.shape) ¦ t.detach() ¦ t.split(3) ¦ t.chunk(2, -1) ¦ t.unbind(-1)
        t.narrow(-1, 0, 1) ¦ t.select(-1, -1) ¦ t.diagonal(1) ¦ list(t) ¦ t.view(torch.int32)
        t.view(torch.uint8) ¦ t.view(torch.int64) ¦ t.unflatten(-1, (-1, 1)) ¦ len(t)
        t.is_contiguous(), t.numel(), t.dim(), t.ndim, t.nbytes, t.element_size()
        t.size(), t.storage_offset()
        t.size(-1), t.stride(0) ¦ t.data_ptr() % 64, t.untyped_storage().nbytes(), t._base is None
        """),
        *lines("""
        x.view(2, 2, 3, 2) ¦ x.T.view(3, 2, 4) ¦ x[:, :4].view(2, 2, 2, 2) ¦ x.view(size=(24,)) ¦ x.view_as(c)
        x.reshape(shape=[6, 4]) ¦ x.reshape_as(c) ¦ torch.reshape(x, (3, 8)) ¦ x.view(dtype=torch.int32)
        x.view(2.0, 12) ¦ c.permute((1, 0, 2)) ¦ torch.permute(c, dims=(2, 1, 0)) ¦ c.swapaxes(0, 1)
        c.permute(0, 1) ¦ c.permute(0, 0, 1) ¦ v[:1].expand(5) ¦ x[:, :1].expand(-1, 3) ¦ v.expand_as(x)
        torch.broadcast_to(v, (2, 6)) ¦ x.expand(6) ¦ v.expand(-1, 6) ¦ torch.broadcast_tensors(v, x[:, :1])
        torch.broadcast_shapes((2, 1), (3,)) ¦ v.split([1, 5]) ¦ v.split([1, 2]) ¦ v.split(0) ¦ v.chunk(4)
        v.narrow(0, -2, 2) ¦ v.narrow(0, 4, 3) ¦ v.unfold(0, 3, 2) ¦ x.unfold(0, 2, 1) ¦ v.unfold(0, 7, 1)
        x.as_strided((2, 2), (1, 2), 3) ¦ x[1].as_strided((2,), (7,)) ¦ x.as_strided((5, 6), (6, 1))
        x.as_strided((2,), (-1,)) ¦ x.unflatten(1, (2, 2)) ¦ c.diagonal(-1, 2, 0) ¦ c[:1, :1].squeeze((0, 1))
        x.t_() ¦ x.unsqueeze_(1) ¦ x[:1].squeeze_() ¦ c.transpose_(0, 2) ¦ x.resize_(2, 3)
        v.resize_(9)[6:] = 0; v ¦ v.resize_as_(x[:1]) ¦ v.set_(x.untyped_storage()) ¦ v.set_(x.T) ¦ x.data
        +x ¦ torch.atleast_1d(v[0]), torch.atleast_2d(v) ¦ torch.meshgrid(v, v[:2], indexing="ij")
        torch.meshgrid(v, v[:2], v[:3], indexing="xy")
        x.shape[1:], x.shape + (1,), (1,) + x.shape, x.shape.numel() ¦ x.shape() ¦ x.stride[0]
        x.shape == (4, 6), torch.Size([1]) * 2, f"{x.shape}"
        type(x).__name__, str(type(x)), str(type(x.shape))
        """),
    ],
    "copies": [
        *on_every_layout("""
        t.clone() ¦ t.contiguous() ¦ t.half() ¦ t.float() ¦ t.to(t.dtype, copy=True) ¦ t.flip(0) ¦ t.roll(1)
        t.roll(-2, -1) ¦ t.repeat(2, 1, 2) ¦ t.tile(2) ¦ t.repeat_interleave(2) ¦ t.repeat_interleave(2, -1)
        t.tril() ¦ t.triu(1) ¦ torch.cat([t, t]) ¦ torch.cat((t, t.half()), -1) ¦ torch.stack([t, t], -1)
        F.pad(t, (1, 2)) ¦ t.diff() ¦ t.rot90() ¦ t.fill_(2) ¦ t.zero_() ¦ t.copy_(torch.ones(()))
        t.tolist() ¦ t.numpy() ¦ copy.deepcopy(t)
        """),
        *every("x.abs().mul(9).to(torch.{}).to(torch.{})", DTYPES, DTYPES),
        *every(
            "s.to(torch.{0}).float(), torch.finfo(torch.{0}).max",
            ["float8_e4m3fn", "float8_e5m2", "float16", "bfloat16"],
        ),
        *every("x.to(torch.{0}), torch.{0}.itemsize", ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz"]),
        *every("i.to(torch.{}).long()", ["uint16", "uint32", "uint64"]),
        *every("x.{}()", words("double bfloat16 int long short char bool cpu type")),
        *lines("""
        x.to("cpu") ¦ x.to(h) ¦ x.to("cpu", torch.float16)
        x.to(device=x.device, dtype=torch.int32, non_blocking=True) ¦ x.to(int) ¦ x.type(torch.float16)
        x.type_as(h) ¦ x.to("meta") ¦ x.to("meta").cpu() ¦ x.to(np.float32)
        x.T.to(torch.float16, memory_format=torch.contiguous_format)
        x.T.clone(memory_format=torch.contiguous_format) ¦ x.T.to(memory_format=torch.contiguous_format)
        x.copy_(v) ¦ x.copy_(h) ¦ x.copy_(x) ¦ x.copy_(2) ¦ v.copy_(x) ¦ v[1:].copy_(v[:-1]) ¦ x.fill_(v[0])
        x.fill_(v) ¦ i.fill_(2.7) ¦ h.fill_(1e6) ¦ x.rot90(2), x.rot90(-1), x.rot90(4)
        x.roll((1, 2), (0, 1)) ¦ x.roll((1, 2)) ¦ torch.flip(c, [0, 2]) ¦ x.fliplr(), x.flipud() ¦ x.tril_(-1)
        F.pad(x, (1, -2, -1, 3), value=7) ¦ F.pad(x.T, (0, 0)) ¦ F.pad(v, (1,)) ¦ F.pad(v, (1, 1, 1, 1))
        F.pad(i, (0, 1)) ¦ torch.cat([torch.tensor([]), x]) ¦ torch.cat([]) ¦ torch.cat(x, x)
        torch.cat([v, 1]) ¦ torch.cat([x, x], axis=1)
        torch.hstack([v, v]), torch.hstack([x, x]), torch.vstack([v, v]) ¦ v.diag(), x.diag(1) ¦ m.diff()
        x.diff(2, 0) ¦ v.diff(prepend=v[:1]) ¦ v[:3].repeat_interleave(i[:3]) ¦ h.bfloat16().numpy()
        np.asarray(x) ¦ np.array(x, np.float64) ¦ x.numpy()[0] = 0; x ¦ x.numpy(); x.resize_(99).shape
        np.exp2(i.double()) ¦ v + np.ones(6) ¦ np.float32(2) * v
        v[0].item(), i[0].item(), m[0, 0].item(), h[0, :1].item()
        float(v[0]), int(v[0]), bool(v[0]), range(9)[i[1]]
        float(v) ¦ range(v[0]) ¦ 3 in i ¦ reversed(v) ¦ x == None, x != "a" ¦ {x: 1}[x] ¦ sum(v), max(v)
        math.sqrt(i[1])
        """),
    ],
    "indexing": [
        *on_every_layout("""
        t[0] ¦ t[-1, ...] ¦ t[1:] ¦ t[..., 1::2] ¦ t[None, ..., None] ¦ t[()] ¦ t[5:2] ¦ t[[0, 0]]
        t[..., [0, -1]] ¦ t[t > 0] ¦ t[0] = 1; t ¦ t[t > 0] = 0; t ¦ t.masked_fill(t > 0, -math.inf)
        (t > 0).nonzero() ¦ torch.where(t > 0) ¦ torch.where(t > 0, t, 0.0) ¦ t.masked_select(t > 0)
        """),
        *lines("""
        x[i[:3]] ¦ x[i[:3], i[3:]] ¦ x[i[:2, None], i[:3]] ¦ c[[0, 1], :, [1, 2]] ¦ c[0, :, [1, 2]]
        c[:, [0, 1], [1, 2]] ¦ c[:, m[:3, :4]] ¦ x[m[:, 0]] ¦ x[:, m[0]] ¦ x[i[1]] ¦ x[i.int()]
        x[np.array([1, 0], np.int64)] ¦ x[[]] ¦ x[np.int64(1)] ¦ x[i[0] : i[1]]
        x[[True, False, True, False]] ¦ v[i.view(2, 3).T] ¦ x[None, [1]] ¦ x[range(2)] ¦ x[1.0] ¦ x[v]
        x[:1.5] ¦ x["a"] ¦ x[-9:99] ¦ x[::0] ¦ x[[0, 1], [0, 1, 2]] ¦ x[[9]] ¦ x[m[0]] ¦ x[1, 2] = 5; x
        x[:, 0] = v[:4]; x ¦ x[:] = v; x ¦ x[0] = v[None, None]; x ¦ x[1:] = v[0]; x ¦ x[0] = h[0]; x
        i[0] = 2.7; i ¦ x[0] = [1] * 6; x ¦ x[[0, 2]] = v; x ¦ x[[0, 2], [1, 1]] = 3; x ¦ x[m] = x[m] * 2; x
        x[m] += 1; x ¦ x[[0]] = h[0]; x ¦ x[[0]] = v[:2]; x ¦ x[1:] += 1; x ¦ v[1:] = v[:-1]; v
        x[0, 0] = h[0, 0]; x ¦ h[0] = 1e6; h ¦ x[..., None] = 1; x ¦ x[0] = np.ones(6); x
        v.index_put_((i,), v.clone(), accumulate=True) ¦ x.gather(0, i[None]) ¦ x.gather(1, i[:4, None])
        x.gather(0, i) ¦ x.gather(0, i[None] + 9) ¦ x.gather(0, v[None]) ¦ x.scatter(1, i[:4, None], 9.0)
        x.scatter_(0, i[None], x.flip(0)) ¦ v.scatter_add(0, i, v) ¦ x.index_select(0, i)
        x.index_select(1, i.int()) ¦ x.index_select(0, i + 9) ¦ v.index_add(0, i, v)
        x.index_add_(0, i[:2], x[:2].clone(), alpha=2) ¦ x.masked_fill_(m[0], 0) ¦ v.masked_fill(m, 1)
        x.masked_fill(i, 0) ¦ h.masked_fill(m, -1e9) ¦ x.masked_fill(m, v[0]) ¦ m.nonzero(as_tuple=True)
        x.where(m, h) ¦ torch.where(m, 1, 0) ¦ torch.where(m, 1.0, i) ¦ torch.where(m, h, v[0])
        torch.where(x, x, x) ¦ torch.where(m, h, 1e9) ¦ x.index_fill(1, i[:2], math.nan)
        x.index_fill_(0, -i[:1], 2) ¦ F.one_hot(i) ¦ F.one_hot(i, 2) ¦ F.embedding(i.view(2, 3), x)
        """),
    ],
    "promotion": [
        *every("x.abs().to(torch.{}) {} x.abs().flip(0).to(torch.{})", DTYPES, "+-*<", DTYPES),
        *every("x.abs().to(torch.{}) {} torch.tensor(3.3).to(torch.{})", COMMON, "+*/", COMMON),
        *every("torch.tensor(3.3).to(torch.{}) {} x.abs().to(torch.{})", COMMON, "+*/", COMMON),
        *every(
            "(x * 9).abs().to(torch.{}) {} {}",
            DTYPES,
            ["+", "-", "*", "/", ">=", "=="],
            ["True", "300", "0.1", "-2"],
        ),
        *every("{} {} (x * 9).abs().to(torch.{})", ["3", "0.1"], "+-*/", COMMON),
        *every("t = x.abs().to(torch.{}); t {}= x.abs().to(torch.{}); t", COMMON, "+/", COMMON),
        *every(
            "torch.promote_types(torch.{0}, torch.{1}), torch.can_cast(torch.{0}, torch.{1})", DTYPES, DTYPES
        ),
        *every("t = torch.{}; t, t.itemsize, t.is_floating_point, t.is_signed, t.is_complex", DTYPES),
        *every("torch.{}info(torch.{})", "fi", DTYPES),
        *every(
            "f = torch.finfo(torch.{}); f.eps, f.max, f.min, f.tiny, f.smallest_normal, f.bits", DTYPES[6:]
        ),
        *lines(
            "torch.result_type(h, 1.0) ¦ torch.half, torch.float, torch.long, torch.get_default_dtype()"
            " ¦ torch.add(1, 2)"
        ),
    ],
    "arithmetic": [
        *[f"{a} + {b}" for a, b in itertools.product(LAYOUTS, repeat=2)],
        *on_every_layout(
            "-t ¦ t * 2 ¦ t > 0 ¦ t.half() + t ¦ t.int() * 0.5 ¦ t.half() < t ¦ t.add_(1)"
            " ¦ t.clamp(-1, 1) ¦ t ** 2"
        ),
        *every(
            "t = torch.arange(420_000).view(2, 300, 700).{0}; (t * t{1} % 1009).cumsum(1)[:, -1, ::99]",
            ["clone()", "permute(1, 2, 0)", "view(1, 1, -1).mT"],
            ["[0]", "[:, :1]", "[0, 0]", ".flip(0).int()"],
        ),
        *every("(i - 2) {} {}", ["//", "%", "&", "|", "^", "<<", ">>", "**"], ["2", "(i + 1)", "i.int()"]),
        *every("7 {} (i + 1)", ["//", "%", "&", "|", "^", "<<", ">>", "**"]),
        *every("i {}= 2; i", ["//", "%", "&", "|", "^", "<<", ">>", "**", "-", "*", "/"]),
        *every(
            "x.{}(0.75)",
            words("floor_divide remainder fmod clamp_min clamp_max copysign greater less not_equal"),
        ),
        *every("{}.div(-2, rounding_mode={!r})", ["x", "(i - 2)"], ["floor", "trunc", None, "up"]),
        *lines("""
        ~m, m & m[0], m | m[0], m ^ True ¦ ~x ¦ -m ¦ abs(x) ¦ x & 1 ¦ i // 0 ¦ i ** -1 ¦ x + "a" ¦ x.add("a")
        x * None ¦ x.add(v, alpha=0.3) ¦ x.sub(v, alpha=2) ¦ i.add(i, alpha=0.5) ¦ i.add(i, alpha=3)
        torch.rsub(x, 1) ¦ x ** 3 ¦ torch.add(x, v, out=h) ¦ torch.mul(x, 2, out=torch.empty(0))
        torch.add(v, v, out=i) ¦ torch.neg(x, out=None) ¦ torch.maximum(x, 0) ¦ torch.exp(1.0) ¦ x.clamp()
        x.clamp(min=v) ¦ i.clamp(0.5, 2) ¦ x.clip_(max=0) ¦ x.clamp(1, -1) ¦ s.clamp(0, 1)
        s.clamp(s[:, None]) ¦ s.nan_to_num(1, 2, 3) ¦ x.round(decimals=1) ¦ x.square_() ¦ v[1:].add_(v[:-1])
        x.mul_(x) ¦ torch.isclose(x, x + 1e-6) ¦ torch.isclose(s, s, equal_nan=True)
        torch.isclose(i, i + 1, atol=1) ¦ x.isclose(x, 0, 0)
        torch.allclose(x, x + 1e-7), torch.allclose(x, x + 1e-3), torch.allclose(s, s), x.allclose(v, atol=9)
        torch.equal(x, x), torch.equal(x, v), torch.equal(s, s), x.equal(x.double()) ¦ torch.allclose(x, 1.0)
        """),
    ],
    "random": [
        *every("torch.{}({}, dtype=torch.{}), torch.rand(2)", ["rand"], [0, 1, 17, 700], DTYPES[5:]),
        *every("torch.randn({}, dtype=torch.{}), torch.rand(2)", [0, 1, 15, 16, 17, 700], DTYPES[6:9]),
        *every(
            "torch.randint({}, (9,), dtype=torch.{})", ["2", "-5, 100", "2**28", "-2**40, 2**40"], DTYPES[:6]
        ),
        *every(
            "torch.manual_seed({}); torch.rand(3), torch.initial_seed()", [1, -1, 2**32 + 5, "np.int64(3)"]
        ),
        *on_every_layout(
            "torch.randn_like(t) ¦ torch.rand_like(t) ¦ t.uniform_(-2, 3.3)"
            " ¦ t.normal_(1, 0.3) ¦ t.random_(9)"
        ),
        *lines("""
        torch.randn(3), torch.randn(3), torch.randn(40), torch.randn(1) ¦ torch.randn(40_003)
        torch.randn(())
        g = torch.Generator().manual_seed(7); torch.randn(2, 9, generator=g), torch.rand(2), g.initial_seed()
        torch.Generator().device
        torch.rand(2, generator=torch.Generator()) ¦ torch.randperm(9), torch.rand(1) ¦ torch.randperm(0)
        torch.randint(3, 3, (1,)) ¦ torch.randint(low=1, high=5, size=(3,))
        torch.randint(5, size=(3,), dtype=torch.float16) ¦ torch.randint(0, 5, 3) ¦ torch.get_rng_state()
        torch.randn(3); torch.get_rng_state() ¦ torch.rand(624); torch.get_rng_state()
        torch.randn(3); t = torch.get_rng_state(); torch.randn(701); torch.set_rng_state(t); torch.randn(5)
        torch.randint_like(x, 5), torch.randint_like(i, 2, 5) ¦ torch.normal(1.0, 2.0, (20,))
        torch.randn(size=(2,))
        """),
    ],
    "printing": [
        *every("repr(({} * {}).to(torch.{}))", ["x", "s", "i", "v[0]"], [1, 1e-6, 500, 1e9], DTYPES[6:]),
        *every(
            "str(torch.arange({0}).reshape({1}).to(torch.{2}))",
            [1200],
            ["-1", "2, -1", "10, 10, 12", "1, 2, 600, 1"],
            COMMON,
        ),
        *every("str(torch.randn({}).to(torch.{}))", [7, 8, 9, 30, "2, 2, 2, 2", "0", "2, 0"], COMMON),
        *lines("""
        f"{v[0]:.2f} {i[1]:3d} {v[0]} {v} {v[:1]}" ¦ f"{v:.2f}" ¦ repr(torch.zeros(3))
        repr(torch.full((2,), math.nan)) ¦ repr(torch.empty(2, 3, device="meta", dtype=torch.int64))
        repr(x.max(1)) ¦ repr(x.sort()) ¦ repr(torch.tensor([0, 1e-9]))
        x.device, str(x.device), torch.device("cuda:1"), torch.device("cuda", 0).index
        x.device == "cpu", x.layout
        x.is_cuda, x.is_cpu, x.is_meta, x.requires_grad, x.grad, x.get_device()
        torch.is_tensor(x), torch.numel(x)
        """),
        *every(
            "torch.set_printoptions({}); t = str(torch.randn(9, 9)), str(i * 1.0); "
            "torch.set_printoptions(profile='default'); t",
            [
                "precision=2",
                "sci_mode=True",
                "sci_mode=False",
                "linewidth=40",
                "threshold=9, edgeitems=1",
                "profile='short'",
            ],
        ),
    ],
}
"""These must give the same bits."""

ROUNDED = {
    "functions": [
        *every("torch.{}({}.to(torch.{}))", UNARY, ["x"], ["bool", "int32", *DTYPES[6:]]),
        *every("s.{}()", UNARY),
        *every("x.abs().{}_()", [name for name in UNARY if not name.startswith(("is", "signbit"))]),
        *every("torch.{0}(x.to(torch.{1}), (v.abs() + 1).to(torch.{1}))", BINARY, ["int32", *DTYPES[6:]]),
        *every(
            "torch.{}(s[:, None], s)",
            [name for name in BINARY if name not in ("fmod", "remainder", "floor_divide")],
        ),
        *every("F.{}({})", ACTIVATIONS, ["x", "x.T", "h", "x.double() * 30", "x.bfloat16()", "i"]),
        *every("torch.special.{}(x.abs())", words("erf erfc exp2 expit expm1 log1p")),
        *every("x.abs() ** {}", [0, 0.5, -0.5, -1, 1.7, "v"]),
        *lines("""
        F.gelu(x, approximate="tanh") ¦ F.gelu(x, approximate="no") ¦ F.elu(x, 0.3)
        F.leaky_relu(x, 0.2, True) ¦ F.softplus(x, 2, 1) ¦ F.relu(x, inplace=True) ¦ F.silu(x, inplace=True)
        2 ** x.T ¦ x.lerp(v, 0.3) ¦ x.lerp(v, x) ¦ x.addcmul(x, v, value=2) ¦ torch.arange(0, 1, 0.013)
        torch.linspace(-3, 7, 50, dtype=torch.float64) ¦ torch.linspace(-3, 7, 50, dtype=torch.float16)
        torch.randn(3, dtype=torch.float64), torch.randn(35, dtype=torch.float64)
        """),
    ],
    "reductions": [
        *[
            f"t = {layout}; t.{name}({dim})"
            for name in REDUCTIONS
            for layout in LAYOUTS
            for dim in ("", "dim=-1", "dim=0")
            if (name, "expand" in layout) != ("median", True)
        ],  # PyTorch's own is wrong there.
        *every("x.mul(2).to(torch.{}).{}({})", ["bool", "int8", *DTYPES[6:]], REDUCTIONS, ["", "dim=1"]),
        *every("s.{}({})", REDUCTIONS, ["", "dim=0"]),
        *every(
            "c.{}(dim={}, keepdim=True)",
            words("all amax any logsumexp mean norm std sum var"),
            [1, (0, 2), 3, (0, 0)],
        ),
        *on_every_layout("""
        t.logsumexp(-1) ¦ t.cumsum(0) ¦ t.cumprod(-1) ¦ t.softmax(-1) ¦ t.log_softmax(0) ¦ t.sort(stable=True)
        t.max(-1, keepdim=True) ¦ t.argmax(keepdim=True) ¦ t.argsort(dim=0, descending=True, stable=True)
        """),
        *every("x.mul(2).to(torch.{}).{}(1)", COMMON, words("cumsum logsumexp softmax log_softmax")),
        *lines("""
        h.sum(dtype=torch.float32) ¦ x.sum(dtype=torch.int32) ¦ i.mean(dtype=torch.float32)
        x.sum(axis=0, keepdims=True) ¦ x.sum(()) ¦ x.sum(0, 1) ¦ torch.sum(x, 0, out=v)
        i.int().cumsum(0, dtype=torch.int32) ¦ x.cumsum_(1) ¦ x.cumsum() ¦ x.var(1, False) ¦ x.var(False)
        x.std(1, correction=2) ¦ x.var(unbiased=False) ¦ torch.var_mean(x, 1, correction=0)
        torch.std_mean(x) ¦ x.norm(1) ¦ x.norm(math.inf, 1) ¦ x.norm(0) ¦ x.norm(3, dim=0)
        torch.linalg.norm(x) ¦ torch.linalg.norm(x, 1, dim=1) ¦ torch.linalg.vector_norm(c, dim=(0, 1))
        (x * 1e30).norm() ¦ x.topk(2) ¦ x.topk(9) ¦ x.topk(2, 0, largest=False)
        s.sort(descending=True, stable=True) ¦ x.max(1).values, x.min(0).indices ¦ i.bincount()
        i.bincount(v, 9) ¦ i.to(torch.uint8).bincount(minlength=256) ¦ (-i).bincount() ¦ v.bincount()
        i.unique() ¦ i.unique(return_inverse=True, return_counts=True) ¦ s.softmax(0)
        s[:, None].logsumexp(1) ¦ F.softmax(h, dim=1, dtype=torch.float32) ¦ F.softmax(x) ¦ F.log_softmax(c)
        torch.special.logsumexp(x, 0) ¦ torch.ops.aten._softmax_backward_data(x, x.softmax(1), 1, x.dtype)
        torch.randn(100_000).abs().sum()
        """),
    ],
    "products": [
        *every(
            "torch.randn({}) @ torch.randn({})",
            ["3", "2, 3", "0, 3", "4, 2, 3", "1, 2, 3", "2, 1, 2, 3", "()"],
            ["3", "3, 5", "4, 3, 5", "1, 3, 5", "2, 5"],
        ),
        *every("x.to(torch.{0}) @ x.T.to(torch.{0})", COMMON),
        *lines("""
        c.mT @ x[:3] ¦ c.transpose(0, 1) @ x ¦ x.T @ c.mT ¦ c.mT @ v[:3] ¦ v[:4] @ c.mT ¦ x @ 2 ¦ x.mm(v)
        v.dot(v) ¦ x.dot(x) ¦ x.mv(v) ¦ c.bmm(c.mT) ¦ torch.outer(v, i)
        torch.addmm(v[:4], x, x.T, beta=2, alpha=3) ¦ x[:, :0] @ x[:0]
        torch.matmul(x, x.T, out=torch.empty(4, 4)) ¦ torch.matmul(c, x, out=torch.empty(2, 3, 6))
        F.linear(x, x) ¦ F.linear(x, x, v[:4]) ¦ F.linear(c, x.T, v) ¦ F.linear(v, x, v[:4])
        torch.einsum("ij,kj->ik", x, x) ¦ torch.einsum("bij,bkj->bik", [c, c]) ¦ torch.einsum("ij,j", x, v)
        torch.einsum("ij,jk", x, x) ¦ torch.cdist(x, x + 1)
        """),
    ],
    "layers": [
        *every("t = x.to(torch.{}); F.{}_norm(t, (6,), t[0])", COMMON[2:], ["layer", "rms"]),
        *every(
            "q, k, w = torch.randn(3, 2, 2, 5, 8, dtype=torch.{}); F.scaled_dot_product_attention({})",
            DTYPES[6:],
            [
                *("q, k, w", "q, k, w, is_causal=True", "q[0], k[0], w[0], scale=0.1", "q, k, w, m[:1, :5]"),
                *(
                    "q, k, w, q[..., :5]",
                    "q, k[:, :1], w[:, :1], enable_gqa=True",
                    "q[:, :, :3], k, w, is_causal=True",
                ),
                "*(t.transpose(1, 2) for t in (q, k, w))",
            ],
        ),
        *every("F.mse_loss(x, x.flip(0), reduction={!r})", ["mean", "sum", "none", "max"]),
        *every("F.cross_entropy(x, i[:4], ignore_index=3, reduction={!r})", ["mean", "sum", "none"]),
        *lines("""
        F.layer_norm(x, [6], v, v, 0.1) ¦ F.layer_norm(c, (3, 4)) ¦ F.layer_norm(x.T, (4,))
        F.layer_norm(x, (4,)) ¦ F.layer_norm(x[:0], (6,)) ¦ F.rms_norm(x.T, (4,), eps=0.1) ¦ F.normalize(x)
        F.cross_entropy(x, i[:4] + 9)
        """),
    ],
}
"""These may differ by a few roundings."""

ERRORS = lines("""
    x.view(5) ¦ x.T.view(-1) ¦ x.view(-1, -1) ¦ x[:0].view(-1, 0) ¦ x[4] ¦ x[0, 9] ¦ x[0, 0, 0] ¦ v[0][0]
    v[::-1] ¦ v[[9]] ¦ x + v[:5] ¦ v.add_(x) ¦ i.add_(0.5) ¦ i.mean() ¦ x.size(2) ¦ v[0].stride(0)
    v.stride(1) ¦ len(v[0]) ¦ x.item() ¦ bool(x) ¦ x @ x ¦ x @ h.T ¦ torch.cat([x, x.T]) ¦ torch.stack([x, v])
    torch.empty(-1) ¦ torch.tensor([[1], [1, 2]]) ¦ m - m ¦ v.expand(3, 6).add_(1) ¦ v.expand(7)
    x[0] = v[:5]; x ¦ x.sum(2) ¦ x[:0].max() ¦ c.t() ¦ torch.allclose(x, h) ¦ a, b = v.shape; a
    torch.emtpy(3) ¦ x.nummel() ¦ F.gleu(x) ¦ x.cuda() ¦ torch.ones(1, device="cuda") ¦ x.to("cuda:0")
    torch.device("gpu") ¦ torch.cuda.synchronize() ¦ torch.cuda.device(x.device) ¦ x.to("meta").sum().item()
    torch.empty_like(3) ¦ torch.exp(np.ones(2)) ¦ x.view(torch.int16)[:, :3].view(torch.int32)
    torch.full((1,), 300, dtype=torch.int8) ¦ close(x, x) ¦ close(x, x + 1e-7) ¦ close(x, x + 1e-3)
    close(x, x.flip(0), rtol=0, atol=0) ¦ close(x, h) ¦ close(x, x.T) ¦ close(x, h, check_dtype=False)
    close(h, h + 0.1) ¦ close(h.bfloat16(), h.bfloat16() + 1) ¦ close(i, i.flip(0)) ¦ close(m, ~m)
    close(s, s) ¦ close(s, s, equal_nan=True) ¦ close(v[0], v[1]) ¦ close(1.0, 1.1) ¦ close(1, 2)
    close(x, 1.0) ¦ close(x, x, rtol=1) ¦ close([x, v], [x, -v]) ¦ close((x,), (x, x))
    close({"a": v}, {"a": -v}) ¦ close(x, -x, msg="no") ¦ close(x, -x, msg=str.upper)
    close(x.numpy(), -x.numpy()) ¦ close(x, x.numpy()) ¦ close(x, x.T.contiguous().T, check_stride=True)
    close(x, x + 1, atol=0.5, rtol=0.1)
    """)
"""These must also give the same message."""

ON_THE_STAND_IN = lines("""
    torch.ones(2, device="cuda") ¦ x.cuda().device, x.cuda().is_cuda, x.is_cuda, x.cuda().get_device()
    x.cuda().cpu() ¦ x.to("cuda", torch.float16) ¦ x.cuda().T[1:] + 1 ¦ torch.empty_like(x.cuda()).device
    x.cuda().new_zeros(2) ¦ x.to(0) ¦ x.cuda() + x ¦ x.cuda() * v[0] ¦ torch.cat([x.cuda(), x])
    x.cuda() @ x.T ¦ x.cuda().numpy() ¦ x.cuda().tolist() ¦ torch.where(m, x.cuda(), 0) ¦ x.cuda()[i]
    x.copy_(h.cuda()) ¦ x.cuda().max(1) ¦ x.cuda().half().type() ¦ f"{v.cuda()}"
    torch.randn(3, device="cuda", generator=torch.Generator("cuda").manual_seed(1))
    torch.ones(1, device="cuda:1") ¦ torch.tensor([1], device="cuda") ¦ torch.as_tensor(x, device="cuda")
    torch.arange(3, device=x.cuda().device) ¦ close(x.cuda(), x) ¦ close(x.cuda(), x.cuda())
    close(x.cuda(), x, check_device=False) ¦ x.pin_memory().is_pinned()
    torch.cuda.is_available(), torch.cuda.device_count(), torch.cuda.current_device()
    torch.cuda.get_device_capability()
    torch.cuda.get_device_properties(0).multi_processor_count
    torch.cuda.synchronize(), torch.cuda.Stream().query()
    torch.set_default_device("cuda"); t = torch.ones(1), torch.tensor(1); torch.set_default_device(None); t
    F.gelu(i.float().cuda() * 99) ¦ h.round().cuda() @ h.round().cuda().T ¦ x.type_as(h.cuda())
    torch.cuda.manual_seed(1); torch.rand(1)
    """)
"""The same again, with a stand-in for a GPU."""
