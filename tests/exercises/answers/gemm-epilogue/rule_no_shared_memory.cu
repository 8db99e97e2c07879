__global__ void layer_kernel(const float* a, const float* b, const float* bias, float* c, int n, int k) {
    int row = blockIdx.y, col = blockIdx.x * blockDim.x + threadIdx.x;
    if (col >= n) return;
    float sum = bias[col];
    for (int i = 0; i < k; i++) sum += a[row * k + i] * b[i * n + col];
    c[row * n + col] = fmaxf(sum, 0.0f);
}

extern "C" void solve(const float* a, const float* b, const float* bias, float* c, int m, int n, int k) {
    layer_kernel<<<dim3((n + 63) / 64, m), 64>>>(a, b, bias, c, n, k);
}
