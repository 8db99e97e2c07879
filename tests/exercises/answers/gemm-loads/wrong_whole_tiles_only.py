def solve(m, n, k, tile, tile_k, rows, cols):
    return 2 * m * n * k // tile, m * n * k * (rows + cols) // (rows * cols)
