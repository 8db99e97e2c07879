import tilelang
import tilelang.language as T


@tilelang.jit
def kernel(X, W, Bias, Out):
    M, N, K = T.dynamic("M, N, K")
    X: T.Tensor((M, K), "float16")
    W: T.Tensor((N, K), "float16")
    Bias: T.Tensor((N,), "float16")
    Out: T.Tensor((M, N), "float16")
    with T.Kernel(T.ceildiv(M, 128), T.ceildiv(N, 32)) as (down, across):
        x = T.alloc_shared((128, 16), "float16")
        w = T.alloc_shared((16, 32), "float16")
        total = T.alloc_fragment((128, 32), "float32")
        for i, j in T.Parallel(128, 32):
            total[i, j] = Bias[across * 32 + j]
        for k in range(T.ceildiv(K, 16)):
            T.copy(X[down * 128 : down * 128 + 128, k * 16 : k * 16 + 16], x)
            for i, j in T.Parallel(16, 32):
                w[i, j] = W[across * 32 + j, k * 16 + i]
            T.gemm(x, w, total)
        for i, j in T.Parallel(128, 32):
            Out[down * 128 + i, across * 32 + j] = total[i, j] if total[i, j] > 0 else 0


def solve(x, w, bias, out, m, n, k):
    kernel(x, w, bias, out)
