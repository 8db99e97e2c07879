def solve(m, n, k, tile, tile_k, rows, cols):
    wide_m, wide_n, wide_k = m + -m % tile, n + -n % tile, k + -k % tile_k
    fmas = wide_m * wide_n * wide_k
    return k * (m * wide_n + n * wide_m) // tile, fmas * (rows + cols) // (rows * cols)
