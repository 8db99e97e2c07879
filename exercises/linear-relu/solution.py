import tilelang
import tilelang.language as T


@tilelang.jit
def linear_kernel(X, W, Bias, Out, block_M: int = 64, block_N: int = 64, block_K: int = 32):
    M, N, K = T.dynamic("M, N, K")
    X: T.Tensor((M, K), T.float16)
    W: T.Tensor((N, K), T.float16)
    Bias: T.Tensor((N,), T.float16)
    Out: T.Tensor((M, N), T.float16)
    with T.Kernel(T.ceildiv(N, block_N), T.ceildiv(M, block_M)) as (bx, by):
        row, column = by * block_M, bx * block_N  # Where this program's tile of Out starts.
        # BEGIN SOLUTION
        x = T.alloc_shared((block_M, block_K), T.float16)
        w = T.alloc_shared((block_N, block_K), T.float16)
        total = T.alloc_fragment((block_M, block_N), T.float32)
        T.clear(total)
        for k in T.serial(T.ceildiv(K, block_K)):
            T.copy(X[row, k * block_K], x)
            T.copy(W[column, k * block_K], w)
            T.gemm(x, w, total, transpose_B=True)
        for i, j in T.Parallel(block_M, block_N):
            total[i, j] = T.max(total[i, j] + Bias[column + j], 0)
        T.copy(total, Out[row, column])
        # END SOLUTION


def solve(x, w, bias, out, m, n, k):
    linear_kernel(x, w, bias, out)
