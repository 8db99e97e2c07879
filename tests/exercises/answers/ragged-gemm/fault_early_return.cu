constexpr int TILE = 16;

__global__ void ragged_kernel(const float* a, const float* b, float* c, int m, int n, int k) {
    __shared__ float a_tile[2][TILE][TILE], b_tile[2][TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int row = blockIdx.y * TILE + y, col = blockIdx.x * TILE + x;
    float sum = 0.0f, a_next = 0.0f, b_next = 0.0f;
    auto fetch = [&](int start) {
        a_next = row < m && start + x < k ? a[row * k + start + x] : 0.0f;
        b_next = start + y < k && col < n ? b[(start + y) * n + col] : 0.0f;
    };
    if (row >= m || col >= n) return;
    fetch(0);
    for (int start = 0, now = 0; start < k; start += TILE, now ^= 1) {
        a_tile[now][y][x] = a_next;
        b_tile[now][y][x] = b_next;
        __syncthreads();  // This buffer is full, and every warp has finished reading the other.
        fetch(start + TILE);
        for (int i = 0; i < TILE; i++) sum += a_tile[now][y][i] * b_tile[now][i][x];
    }
    if (row < m && col < n) c[row * n + col] = sum;
}

extern "C" void solve(const float* a, const float* b, float* c, int m, int n, int k) {
    dim3 grid((n + TILE - 1) / TILE, (m + TILE - 1) / TILE);
    ragged_kernel<<<grid, dim3(TILE, TILE)>>>(a, b, c, m, n, k);
}
