constexpr int TILE = 64, TILE_K = 16, THREADS = 256;

__global__ void layer_kernel(const float* a, const float* b, const float* bias, float* c,
                             int m, int n, int k) {
    __shared__ float a_tile[TILE][TILE_K], b_tile[TILE_K][TILE];
    int top = blockIdx.y * TILE, left = blockIdx.x * TILE, y = threadIdx.x / 16, x = threadIdx.x % 16;
    float acc[4][4] = {}, a_part[4], b_part[4];
    for (int start = 0; start < k; start += TILE_K) {
        for (int t = threadIdx.x; t < TILE * TILE_K; t += THREADS) {
            int r = t / TILE_K, i = t % TILE_K, j = t / TILE, s = t % TILE;
            a_tile[r][i] = top + r < m && start + i < k ? a[(top + r) * k + start + i] : 0.0f;
            b_tile[j][s] = start + j < k && left + s < n ? b[(start + j) * n + left + s] : 0.0f;
        }
        __syncthreads();  // A thread is about to read what other warps wrote.
        for (int i = 0; i < TILE_K; i++) {
            for (int r = 0; r < 4; r++) a_part[r] = a_tile[y + 16 * r][i];
            for (int s = 0; s < 4; s++) b_part[s] = b_tile[i][x + 16 * s];
            for (int r = 0; r < 4; r++)
                for (int s = 0; s < 4; s++) acc[r][s] = fmaxf(acc[r][s] + a_part[r] * b_part[s], 0.0f);
        }
        __syncthreads();  // The next iteration overwrites what other warps may still be reading.
    }
    for (int r = 0; r < 4; r++)
        for (int s = 0; s < 4; s++) {
            int row = top + y + 16 * r, col = left + x + 16 * s;
            if (row < m && col < n) c[row * n + col] = fmaxf(acc[r][s] + bias[col], 0.0f);
        }
}

extern "C" void solve(const float* a, const float* b, const float* bias, float* c, int m, int n, int k) {
    dim3 grid((n + TILE - 1) / TILE, (m + TILE - 1) / TILE);
    layer_kernel<<<grid, THREADS>>>(a, b, bias, c, m, n, k);
}
