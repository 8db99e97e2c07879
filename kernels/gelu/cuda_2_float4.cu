// GELU with vectorized loads: each thread takes four neighbours. Both pointers must be multiples of 16.
__device__ float gelu_of(float v) {
    float a = 0.7978845608f * (v + 0.044715f * v * v * v);
    return v / (1.0f + expf(-2.0f * a));  // The same as 0.5 * v * (1 + tanh(a)).
}

__global__ void gelu_float4_kernel(const float* x, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n / 4) {
        float4 v = reinterpret_cast<const float4*>(x)[i];
        reinterpret_cast<float4*>(out)[i] = make_float4(gelu_of(v.x), gelu_of(v.y), gelu_of(v.z), gelu_of(v.w));
    }
    // The tail: a float4 would overrun the last n % 4 elements, so the first threads take one each.
    int j = n / 4 * 4 + i;
    if (j < n) out[j] = gelu_of(x[j]);
}

extern "C" void gelu_float4(const float* x, float* out, int n) {
    int block_size = 256;
    int blocks = (n + 4 * block_size - 1) / (4 * block_size);
    gelu_float4_kernel<<<blocks, block_size>>>(x, out, n);
}
