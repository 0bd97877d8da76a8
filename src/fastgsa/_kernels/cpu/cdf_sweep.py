"""The conditional-CDF sweep: a few operations per value, whatever the number of cells."""

import numpy as np

from fastgsa._kernels.cpu._jit import jit
from fastgsa._kernels.cpu._prefetch import prefetch

_ROWS_AHEAD = 32


@jit(inline="always")
def _cell_at(cell: np.ndarray, order: np.ndarray, position: int) -> np.uint64:
    """`cell[order[position]]`. The reads jump about, so a long column must be asked for early."""
    ahead = order[np.uint64(min(position + _ROWS_AHEAD, len(order) - 1))]
    prefetch(np.int64(cell.ctypes.data) + ahead * cell.itemsize)  # type: ignore[call-arg]
    return np.uint64(cell[np.uint32(order[position])])


@jit()
def cdf_extremes(
    cells: np.ndarray, sizes: np.ndarray, orders: np.ndarray, below: np.ndarray, up_to: np.ndarray
) -> np.ndarray:
    features, rows = cells.shape
    extremes = np.zeros((len(orders), features, sizes.shape[1], 2), np.int64)
    # Floats have a maximum instruction, and hold these integers exactly up to 9e7 rows.
    state = np.empty(4 * sizes.shape[1])  # c·n, n_k and the two extremes, for each cell
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    for feature in range(features):
        for batch in range(len(orders)):
            cell, order = cells[feature], orders[batch]
            state[:] = 0
            for k in range(sizes.shape[1]):
                state[4 * k + 1] = sizes[feature, k]
            for i in range(rows):
                at = _cell_at(cell, order, i) * four
                before, size = state[at], state[at + one]
                highest, lowest = state[at + two], state[at + three]
                over, under = before + rows - up_to[i] * size, below[i] * size - before
                state[at] = before + rows
                state[at + two] = over if over > highest else highest
                state[at + three] = under if under > lowest else lowest
            for k in range(sizes.shape[1]):
                extremes[batch, feature, k, 0] = state[4 * k + 2]
                extremes[batch, feature, k, 1] = state[4 * k + 3]
    return extremes


@jit()
def cdf_squares(
    cells: np.ndarray, sizes: np.ndarray, orders: np.ndarray, below: np.ndarray, tails: np.ndarray
) -> np.ndarray:
    features, rows = cells.shape
    squares = np.zeros((len(orders), features, sizes.shape[1]))
    odd, twice = np.empty(sizes.shape[1]), np.empty(sizes.shape[1])  # 2c − 1 and 2·n_k
    for feature in range(features):
        for batch in range(len(orders)):
            cell, order, total = cells[feature], orders[batch], squares[batch, feature]
            for k in range(len(odd)):
                odd[k], twice[k] = 1, 2 * sizes[feature, k]
            for i in range(rows):
                at = _cell_at(cell, order, i)
                factor = odd[at]
                odd[at] = factor + 2
                total[at] += factor * (rows - below[i]) - twice[at] * tails[i]
    return squares
