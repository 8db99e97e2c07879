constexpr int TILE = 64, TILE_K = 8, THREADS = 128;

__global__ void layer_kernel(const float* a, const float* b, const float* bias, float* c,
                             int m, int n, int k) {
    __shared__ float a_tile[TILE][TILE_K], b_tile[TILE_K][TILE];
    int top = blockIdx.y * TILE, left = blockIdx.x * TILE, y = threadIdx.x / 16, x = threadIdx.x % 16;
    float acc[8][4], a_part[8], b_part[4];
    for (int r = 0; r < 8; r++)
        for (int s = 0; s < 4; s++) acc[r][s] = left + 4 * x + s < n ? bias[left + 4 * x + s] : 0.0f;
    for (int start = 0; start < k; start += TILE_K) {
        for (int t = threadIdx.x; t < TILE * TILE_K; t += THREADS) {
            int r = t / TILE_K, i = t % TILE_K, j = t / TILE, s = t % TILE;
            a_tile[r][i] = top + r < m && start + i < k ? a[(top + r) * k + start + i] : 0.0f;
            b_tile[j][s] = start + j < k && left + s < n ? b[(start + j) * n + left + s] : 0.0f;
        }
        __syncthreads();  // A thread is about to read what other warps wrote.
        for (int i = 0; i < TILE_K; i++) {
            for (int r = 0; r < 8; r++) a_part[r] = a_tile[8 * y + r][i];
            for (int s = 0; s < 4; s++) b_part[s] = b_tile[i][4 * x + s];
            for (int r = 0; r < 8; r++)
                for (int s = 0; s < 4; s++) acc[r][s] += a_part[r] * b_part[s];
        }
        __syncthreads();  // The next iteration overwrites what other warps may still be reading.
    }
    for (int r = 0; r < 8; r++)
        for (int s = 0; s < 4; s++) {
            int row = top + 8 * y + r, col = left + 4 * x + s;
            if (row < m && col < n) c[row * n + col] = fmaxf(acc[r][s], 0.0f);
        }
}

extern "C" void solve(const float* a, const float* b, const float* bias, float* c, int m, int n, int k) {
    dim3 grid((n + TILE - 1) / TILE, (m + TILE - 1) / TILE);
    layer_kernel<<<grid, THREADS>>>(a, b, bias, c, m, n, k);
}
