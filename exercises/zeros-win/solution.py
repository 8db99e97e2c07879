import tilelang
import tilelang.language as T


@tilelang.jit
def row_max_kernel(X, Out, block_M: int = 4, block_N: int = 128):
    M, N = T.dynamic("M, N")
    X: T.Tensor((M, N), T.float32)
    Out: T.Tensor((M,), T.float32)
    with T.Kernel(T.ceildiv(M, block_M)) as bx:
        tile = T.alloc_fragment((block_M, block_N), T.float32)
        best = T.alloc_fragment((block_M,), T.float32)
        # BEGIN SOLUTION
        T.fill(best, -T.infinity(T.float32))
        for k in T.serial(T.ceildiv(N, block_N)):
            T.copy(X[bx * block_M, k * block_N], tile)
            for i, j in T.Parallel(block_M, block_N):
                tile[i, j] = T.if_then_else(k * block_N + j < N, tile[i, j], -T.infinity(T.float32))
            T.reduce_max(tile, best, dim=1, clear=False)
        # STUB
        # T.clear(best)
        # for k in T.serial(T.ceildiv(N, block_N)):
        #     T.copy(X[bx * block_M, k * block_N], tile)
        #     T.reduce_max(tile, best, dim=1, clear=False)
        # END SOLUTION
        T.copy(best, Out[bx * block_M])


def solve(x, out, rows, cols):
    row_max_kernel(x, out)
