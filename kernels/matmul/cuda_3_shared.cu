// GEMM: a block copies a tile of A and a tile of B to shared memory, where all its threads use them.
constexpr int TILE = 32;

__global__ void tiled_kernel(const float* a, const float* b, float* c, int m, int n, int k) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int row = blockIdx.y * TILE + y, col = blockIdx.x * TILE + x;
    float sum = 0.0f;
    for (int start = 0; start < k; start += TILE) {
        a_tile[y][x] = row < m && start + x < k ? a[row * k + start + x] : 0.0f;
        b_tile[y][x] = start + y < k && col < n ? b[(start + y) * n + col] : 0.0f;
        __syncthreads();  // A thread is about to read what other warps wrote.
        for (int i = 0; i < TILE; i++) sum += a_tile[y][i] * b_tile[i][x];
        __syncthreads();  // The next iteration overwrites what other warps may still be reading.
    }
    if (row < m && col < n) c[row * n + col] = sum;
}

extern "C" void gemm_shared(const float* a, const float* b, float* c, int m, int n, int k) {
    dim3 grid((n + TILE - 1) / TILE, (m + TILE - 1) / TILE);
    tiled_kernel<<<grid, dim3(TILE, TILE)>>>(a, b, c, m, n, k);
}
