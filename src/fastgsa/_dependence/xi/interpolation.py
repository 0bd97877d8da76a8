"""A floor for cells of any size, from its values at a grid of sizes."""

from collections.abc import Callable

import numpy as np

from fastgsa._kernels.cpu._jit import jit

Floor = Callable[[np.ndarray], np.ndarray]  # the sizes m of cells, to the mean of m·ζ in each

# Counted up from 0 and back from n. In small cells the mean jumps about, so none is left out.
_SIZES = np.concatenate([np.arange(1, 16), 16 * 1.25 ** np.arange(82)]).astype(np.int64)


def interpolated(rows: int, means: Callable[[np.ndarray], np.ndarray], *, squared: bool) -> Floor:
    """Interpolate the ratio of the means of ζ to √(1/m − 1/n), or to its square.

    A mean is worked out when a cell first needs it: features without ties need only two.
    """
    grid = _grid(rows)
    known = np.zeros(len(grid))  # 0 where not yet worked out

    def floor(sizes: np.ndarray) -> np.ndarray:
        flat, floors = sizes.astype(np.int64).ravel(), np.empty(sizes.size)
        if len(missing := _interpolate(rows, grid, known, squared, flat, floors)):
            known[missing] = means(grid[missing])
            _interpolate(rows, grid, known, squared, flat, floors)
        return floors.reshape(sizes.shape)

    return floor


@jit()
def _grid(rows: int) -> np.ndarray:
    half = 0
    while half < len(_SIZES) and 2 * _SIZES[half] < rows:
        half += 1
    grid = np.zeros(2 * half + 1 - rows % 2, np.int64)
    grid[half] = rows // 2
    for i in range(half):
        grid[i], grid[-1 - i] = _SIZES[i], rows - _SIZES[i]
    return grid


@jit()
def _interpolate(
    rows: int,
    grid: np.ndarray,
    means: np.ndarray,
    squared: bool,
    sizes: np.ndarray,
    floors: np.ndarray,
) -> np.ndarray:
    """Fill in the floors, and return the places in the grid whose means they still lack."""
    lacking, node = np.zeros(len(grid), np.int64), 0
    for cell, size in enumerate(sizes):
        floors[cell] = 0.0
        if 0 < size < rows:
            while grid[node] > size:
                node -= 1
            while node + 1 < len(grid) and grid[node + 1] <= size:
                node += 1
            above = node + (grid[node] < size)
            share = (size - grid[node]) / max(grid[above] - grid[node], 1)
            for at, weight in ((node, 1 - share), (above, share)):
                mean, ratio = means[at], (rows - size) * grid[at] / ((rows - grid[at]) * size)
                floors[cell] += size * weight * mean * (ratio if squared else np.sqrt(ratio))
                lacking[at] |= mean == 0
    count = 0
    for at in range(len(grid)):
        if lacking[at]:
            lacking[count], count = at, count + 1
    return lacking[:count]
