import math


def solve(m, n, k, tile, tile_k, rows, cols):
    # BEGIN SOLUTION
    down, across = math.ceil(m / tile), math.ceil(n / tile)
    from_global = m * k * across + k * n * down
    threads = (tile // rows) * (tile // cols)
    steps = math.ceil(k / tile_k) * tile_k
    from_shared = down * across * threads * steps * (rows + cols)
    # STUB
    # blocks = math.ceil(m / tile) * math.ceil(n / tile)
    # from_global = blocks * 2 * tile * k  # Right only if the tiles fit exactly.
    # from_shared = 0
    # END SOLUTION
    return from_global, from_shared
