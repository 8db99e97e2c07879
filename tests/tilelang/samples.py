"""Small kernels for each part of the language, with what each must compute.

The tests load this afresh under the real package and under its stand-in, and on a GPU.
"""

import tilelang
import tilelang.language as T
import torch
import torch.nn.functional as F

SAMPLES = {}


def sample(reference, *shapes, dtype=torch.float32, tolerance=1e-5, in_c=True):
    """`in_c` says whether TileLang's C target can run the kernel too."""

    def add(kernel):
        name = getattr(kernel, "__name__", None) or kernel.func.__name__
        SAMPLES[name] = kernel, reference, shapes, dtype, tolerance, in_c
        return kernel

    return add


@sample(lambda a, b: (a * b).clamp(-0.5, 0.5), (37, 70), (37, 70))
@tilelang.jit
def staged_product(A, B):
    M, N = T.const("M, N")
    shape = (M, N)
    A: T.Tensor(shape, T.float32)
    B: T.Tensor[[M, N], T.float32]
    C = T.empty(shape, T.float32)
    with T.Kernel(T.ceildiv(N, 32), T.ceildiv(M, 16)) as (bx, by):
        a = T.alloc_shared((16, 32), T.float32)
        b = T.alloc_fragment((16, 32), T.float32)
        T.copy(A[by * 16, bx * 32], a)
        T.copy(B[by * 16 : (by + 1) * 16, bx * 32 : (bx + 1) * 32], b)
        for i, j in T.Parallel(16, 32):
            b[i, j] = T.min(T.max(a[i, j] * b[i, j], -0.5), 0.5)
        T.copy(b, C[by * 16, bx * 32])
    return C


@sample(lambda x: (x.sum(1), x.amax(1), x.amin(1), x.abs().amax(1)), (10, 256))
@tilelang.jit
def row_statistics(X):
    M, N = T.const("M, N")
    X: T.Tensor((M, N), "float32")
    Sum, Max, Min, Largest = (T.empty((M,), "float32") for _ in range(4))
    with T.Kernel(T.ceildiv(M, 4)) as bx:
        x = T.alloc_fragment((4, 128), "float32")
        total = T.alloc_fragment((4,), "float32")
        high = T.alloc_fragment((4,), "float32")
        low = T.alloc_fragment((4,), "float32")
        largest = T.alloc_fragment((4,), "float32")
        T.clear(total)
        T.clear(largest)
        T.fill(high, -1e30)
        T.fill(low, 1e30)
        for k in T.serial(N // 128):
            T.copy(X[bx * 4, k * 128], x)
            T.reduce_sum(x, total, dim=1, clear=False)
            T.reduce_max(x, high, dim=1, clear=False)
            T.reduce_min(x, low, clear=False)
            T.reduce_absmax(x, largest, clear=False)
        T.copy(total, Sum[bx * 4])
        T.copy(high, Max[bx * 4])
        T.copy(low, Min[bx * 4])
        T.copy(largest, Largest[bx * 4])
    return Sum, Max, Min, Largest


@sample(lambda x: x.softmax(1), (3, 100))
@tilelang.jit
def softmax(X):
    M, N = T.dynamic("M"), T.const("N")
    X: T.Tensor((M, N), T.float32)
    Y = T.empty((M, N), T.float32)
    width = 128
    with T.Kernel(M) as row:
        x = T.alloc_fragment((width,), T.float32)
        peak = T.alloc_fragment((1,), T.float32)
        total = T.alloc_fragment((1,), T.float32)
        for j in T.Parallel(width):
            x[j] = T.if_then_else(j < N, X[row, j], -1e30)
        T.reduce_max(x, peak, dim=0)
        for j in T.Parallel(width):
            x[j] = T.exp(x[j] - peak[0])
        T.reduce_sum(x, total, dim=0)
        for j in T.Parallel(width):
            Y[row, j] = x[j] / total[0]
    return Y


@tilelang.jit(out_idx=[-1])
def make_product(M, N, K, dtype="float16"):
    tiles = T.ceildiv(M, 64)

    @T.prim_func
    def main(A: T.Tensor((M, K), dtype), B: T.Tensor((N, K), dtype), C: T.Tensor((M, N), "float32")):
        with T.Kernel(T.ceildiv(N, 64), tiles) as (bx, by):
            a = T.alloc_shared((64, 32), dtype)
            b = T.alloc_shared((64, 32), dtype)
            total = T.alloc_fragment((64, 64), "float32")
            T.clear(total)
            for k in T.Pipelined(T.ceildiv(K, 32), num_stages=2):
                T.copy(A[by * 64, k * 32], a)
                T.copy(B[bx * 64, k * 32], b)
                T.gemm(a, b, total, transpose_B=True)
            T.copy(total, C[by * 64, bx * 64])

    return main


@sample(lambda a, b: a.float() @ b.float().T, (70, 48), (72, 48), dtype=torch.float16, tolerance=1e-4)
def product_of_any_height(a, b):
    return make_product(T.dynamic("rows"), 72, 48)(a, b)


def attention_reference(q, k, v):
    q, k, v = (one.float().transpose(0, 1) for one in (q, k, v))
    return F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(0, 1).half()


@sample(attention_reference, *[(100, 2, 64)] * 3, dtype=torch.float16, tolerance=4e-3, in_c=False)
@tilelang.jit
def attention(Q, K, V):
    S, H, D = T.const("S, H, D")
    Q: T.Tensor((S, H, D), T.float16)
    K: T.Tensor((S, H, D), T.float16)
    V: T.Tensor((S, H, D), T.float16)
    Out = T.empty((S, H, D), T.float16)
    rows = T.GemmWarpPolicy.FullRow
    with T.Kernel(T.ceildiv(S, 64), H) as (tile, head):
        q, k, v = (T.alloc_shared((64, D), T.float16) for _ in range(3))
        scores = T.alloc_fragment((64, 64), T.float32)
        weights = T.alloc_fragment((64, 64), T.float16)
        out = T.alloc_fragment((64, D), T.float32)
        peak, old, total, part = (T.alloc_fragment((64,), T.float32) for _ in range(4))
        T.copy(Q[tile * 64 : tile * 64 + 64, head, :], q)
        T.fill(peak, -T.infinity(T.float32))
        T.clear(total)
        T.clear(out)
        for step in T.serial(tile + 1):
            T.copy(K[step * 64 : step * 64 + 64, head, :], k)
            T.copy(V[step * 64 : step * 64 + 64, head, :], v)
            T.gemm(q, k, scores, transpose_B=True, clear_accum=True, policy=rows)
            for i, j in T.Parallel(64, 64):
                seen = tile * 64 + i >= step * 64 + j
                scores[i, j] = scores[i, j] * 0.125 if seen else -T.infinity(T.float32)
            T.copy(peak, old)
            T.reduce_max(scores, peak, dim=1, clear=False)
            for i, j in T.Parallel(64, 64):
                scores[i, j] = T.exp(scores[i, j] - peak[i])
            T.reduce_sum(scores, part, dim=1)
            for i in T.Parallel(64):
                total[i] = total[i] * T.exp(old[i] - peak[i]) + part[i]
            for i, j in T.Parallel(64, D):
                out[i, j] *= T.exp(old[i] - peak[i])
            T.copy(scores, weights)
            T.gemm(weights, v, out, policy=rows)
        for i, j in T.Parallel(64, D):
            Out[tile * 64 + i, head, j] = out[i, j] / total[i]
    return Out


@T.macro
def add_to(total: T.Ref, value):
    total += value


def doubled(x):
    return T.max(x, x) * 2


@sample(lambda x: torch.where(torch.arange(40) % 3 == 1, -1, 2 * x.tril().sum(1)), (40, 40))
@tilelang.jit
def branches_and_variables(X):
    X: T.Tensor((40, 40), T.float32)
    Y = T.empty((40,), T.float32)
    with T.Kernel(1):
        for i in T.Parallel(64):
            total = T.alloc_var(T.float32, 0)
            if i < 40 and not i % 3 == 1:  # noqa: SIM201
                for j in T.serial(i + 1):
                    add_to(total, doubled(X[i, j]))
            else:
                total = -1
            Y[i] = total
    return Y


@sample(lambda x: x.view(2, 64, 3).sum(2).flip(1).flatten(), (384,), in_c=False)
@tilelang.jit
def threads_share_a_tile(X):
    X: T.Tensor((384,), T.float32)
    Y = T.empty((128,), T.float32)
    with T.Kernel(2, threads=64) as bx:
        own = T.alloc_local((3,), T.float32)
        sums = T.alloc_shared((64,), T.float32)
        tx = T.get_thread_binding()
        for k in T.serial(3):
            own[k] = X[(bx * 64 + tx) * 3 + k]
        sums[tx] = own[0] + own[1] + own[2]
        T.sync_threads()
        Y[bx * 64 + tx] = sums[63 - tx]
    return Y


@sample(lambda x: torch.stack([x.sum(), x.new_tensor(3 * 32.0), x.new_tensor(3.0)]), (300,), in_c=False)
@tilelang.jit
def atomics(X):
    """An atomic outside any `T.Parallel` is made by every thread."""
    X: T.Tensor((300,), T.float32)
    Y = T.empty((3,), T.float32)
    with T.Kernel(1):
        T.clear(Y)
    with T.Kernel(3, threads=32) as bx:
        for i in T.Parallel(128):
            T.atomic_add(Y[0], X[bx * 128 + i])
        T.atomic_add(Y[1], 1.0)
        for i in T.Parallel(1):
            T.atomic_add(Y[2 + i], 1.0)
    return Y


@sample(lambda x: x.sum(0), (32, 64), in_c=False)
@tilelang.jit
def column_sums(X):
    X: T.Tensor((32, 64), T.float32)
    Y = T.empty((64,), T.float32)
    with T.Kernel(1):
        x = T.alloc_fragment((32, 64), T.float32)
        sums = T.alloc_reducer((64,), T.float32)
        result = T.alloc_fragment((64,), T.float32)
        T.copy(X, x)
        T.reducer_init(sums)
        for i, j in T.Parallel(32, 64):
            T.reducer_update(sums[j], x[i, j])
        T.finalize_reducer(sums, result)
        T.copy(result, Y)
    return Y


@sample(lambda x: x.cumsum(1), (4, 64), in_c=False)
@tilelang.jit
def running_sums(X):
    X: T.Tensor((4, 64), T.float32)
    Y = T.empty((4, 64), T.float32)
    with T.Kernel(1):
        x = T.alloc_shared((4, 64), T.float32)
        T.copy(X, x)
        T.cumsum(x, dim=1)
        T.copy(x, Y)
    return Y


@sample(lambda x: torch.stack([x[-1], x[0], x[0], x[0], x[1], x[3], x[7]]), (8,))
@tilelang.jit
def surprises(X):
    """A loop's body is read once, so a name does not count up. A negative number counts from the end."""
    X: T.Tensor((8,), T.float32)
    Y = T.empty((7,), T.float32)
    with T.Kernel(1, threads=1):
        Y[0] = X[-1]
        at = 0
        for k in range(3):
            Y[1 + k] = X[at]
            at += 1  # noqa: SIM113
        index = T.alloc_var(T.int32, 1)
        place = T.alloc_var(T.int32, 4)
        while True and index < 100:
            Y[place] = X[index]
            place += 1
            index = 2 * index + 1
            if index > 7:
                break
    return Y


@sample(
    lambda x: torch.stack([(x * 3 + x).float(), x.float() * 3 + x.float()]),
    (64,),
    dtype=torch.bfloat16,
    tolerance=0,
    in_c=False,
)
@tilelang.jit(compile_flags=["--fmad=false"])
def rounding(X):
    """An integer takes the other side's dtype, and a Python float is fp32."""
    X: T.Tensor((64,), T.bfloat16)
    Y = T.empty((2, 64), T.float32)
    with T.Kernel(1):
        for i in T.Parallel(64):
            Y[0, i] = X[i] * 3 + X[i]
            Y[1, i] = X[i] * 3.0 + X[i]
    return Y


def functions_reference(x):
    size = x.abs() + 0.5
    return torch.stack(
        [
            size.log2() + size.rsqrt() + size.sqrt() + size.log1p() + size**1.5,
            x.exp2() + x.sigmoid() + x.erf() + x.tanh() + x.sin() * x.cos(),
            (4 * x).floor()
            + (4 * x).round()
            + (4 * x).int() // 3
            + (4 * x).int() % 3
            + (4 * x).int().fmod(3),
            x.clamp(min=0) + x.clamp(-0.25, 0.5),
        ]
    )


@sample(functions_reference, (128,), in_c=False)
@tilelang.jit
def functions(X):
    X: T.Tensor((128,), T.float32)
    Y = T.empty((4, 128), T.float32)
    with T.Kernel(1):
        for i in T.Parallel(128):
            x = X[i]
            size, whole = T.abs(x) + 0.5, (4 * x).astype(T.int32)
            Y[0, i] = T.log2(size) + T.rsqrt(size) + T.sqrt(size) + T.log1p(size) + T.pow(size, 1.5)
            Y[1, i] = T.exp2(x) + T.sigmoid(x) + T.erf(x) + T.tanh(x) + T.sin(x) * T.cos(x)
            Y[2, i] = T.floor(4 * x) + T.round(4 * x) + whole // 3 + whole % 3 + T.truncmod(whole, 3)
            Y[3, i] = T.max(T.sqrt(x) * T.sqrt(x), 0) + T.clamp(x, -0.25, 0.5)  # max ignores a NaN.
    return Y


@sample(lambda x: x.T.reshape(8, 16), (8, 16), in_c=False)
@tilelang.jit
def tensor_with_a_layout(X):
    X: T.Tensor((8, 16), T.float32)
    Y = T.empty((8, 16), T.float32)
    with T.Kernel(1):
        T.annotate_layout({Y: T.Layout(Y.shape, lambda i, j: [j, i])})
        for i, j in T.Parallel(8, 16):
            Y[i, j] = X[i, j]
    return Y


@tilelang.jit
def scale_rows(X, Y, factor: T.float32):
    M, N, pitch = T.dynamic("M, N, pitch")
    X: T.StridedTensor((M, N), (pitch, 1), T.float32)
    Y: T.Tensor((M, N), T.float32)
    with T.Kernel(3) as bx:
        for row, column in T.Persistent([M, T.ceildiv(N, 4)], 3, bx):
            for j in T.Parallel(4):
                Y[row, column * 4 + j] = X[row, column * 4 + j] * factor


@sample(lambda x: 2.5 * x[:, :45], (5, 64), in_c=False)
def strided(x):
    y = x.new_empty(5, 45)
    scale_rows(x[:, :45], y, 2.5)
    return y


def check(name, device="cpu"):
    kernel, reference, shapes, dtype, tolerance, _ = SAMPLES[name]
    generator = torch.Generator().manual_seed(0)
    inputs = [torch.randn(shape, generator=generator).to(dtype) for shape in shapes]
    got, wanted = kernel(*(one.to(device) for one in inputs)), reference(*inputs)
    torch.testing.assert_close(got, wanted, rtol=tolerance, atol=tolerance, check_device=False)
