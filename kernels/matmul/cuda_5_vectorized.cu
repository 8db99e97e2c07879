// GEMM: every access moves four floats. Every row of A, B and C must start at a multiple of 16 bytes.
constexpr int TILE = 128, TILE_K = 16, THREADS = 256;
constexpr int ROWS = 8, COLS = 8, ROW_GAP = 64, COL_GAP = 64;  // A thread's share, in squares of 4 x 4.
constexpr int LOADS = TILE * TILE_K / 4 / THREADS;

__device__ float4& four(const float* p) { return *(float4*)p; }

__device__ float4 load(const float* x, int row, int col, int rows, int cols) {
    return row < rows && col < cols ? four(&x[row * cols + col]) : make_float4(0, 0, 0, 0);
}

__global__ void __launch_bounds__(THREADS, 2)
vectorized_kernel(const float* a, const float* b, float* c, int m, int n, int k) {
    __shared__ __align__(16) float a_tile[TILE_K][TILE + 4], b_tile[TILE_K][TILE];
    int top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    int y = threadIdx.x / 16 * 4, x = threadIdx.x % 16 * 4;
    __align__(16) float acc[ROWS][COLS] = {}, a_part[ROWS], b_part[COLS];
    for (int start = 0; start < k; start += TILE_K) {
        for (int j = 0; j < LOADS; j++) {
            int t = 4 * (j * THREADS + threadIdx.x), r = t / TILE_K, i = t % TILE_K;
            float4 v = load(a, top + r, start + i, m, k);
            a_tile[i][r] = v.x, a_tile[i + 1][r] = v.y, a_tile[i + 2][r] = v.z, a_tile[i + 3][r] = v.w;
            four(&b_tile[t / TILE][t % TILE]) = load(b, start + t / TILE, left + t % TILE, k, n);
        }
        __syncthreads();  // A thread is about to read what other warps wrote.
#pragma unroll
        for (int i = 0; i < TILE_K; i++) {
            for (int r = 0; r < ROWS; r += 4) four(&a_part[r]) = four(&a_tile[i][y + r / 4 * ROW_GAP]);
            for (int s = 0; s < COLS; s += 4) four(&b_part[s]) = four(&b_tile[i][x + s / 4 * COL_GAP]);
            for (int r = 0; r < ROWS; r++)
                for (int s = 0; s < COLS; s++) acc[r][s] += a_part[r] * b_part[s];
        }
        __syncthreads();  // The next iteration overwrites what other warps may still be reading.
    }
#pragma unroll
    for (int r = 0; r < ROWS; r++)
        for (int s = 0; s < COLS; s += 4) {
            int row = top + y + r / 4 * ROW_GAP + r % 4, col = left + x + s / 4 * COL_GAP;
            if (row < m && col < n) four(&c[row * n + col]) = four(&acc[r][s]);
        }
}

extern "C" void gemm_vectorized(const float* a, const float* b, float* c, int m, int n, int k) {
    dim3 grid((n + TILE - 1) / TILE, (m + TILE - 1) / TILE);
    vectorized_kernel<<<grid, THREADS>>>(a, b, c, m, n, k);
}
