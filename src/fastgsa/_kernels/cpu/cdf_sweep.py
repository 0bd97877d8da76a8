"""The conditional-CDF sweep: a few operations per value, whatever the number of cells."""

import numpy as np

from fastgsa._kernels.cpu._jit import jit


@jit()
def cdf_extremes(
    cells: np.ndarray, sizes: np.ndarray, orders: np.ndarray, below: np.ndarray, up_to: np.ndarray
) -> np.ndarray:
    features, rows = cells.shape
    extremes = np.zeros((len(orders), features, sizes.shape[1], 2), np.int64)
    state = np.empty((sizes.shape[1], 4), np.int64)  # c·n, n_k and the two extremes
    for feature in range(features):
        for batch in range(len(orders)):
            cell, order = cells[feature], orders[batch]
            for k in range(len(state)):
                state[k, 0], state[k, 1], state[k, 2], state[k, 3] = 0, sizes[feature, k], 0, 0
            flat = state.reshape(-1)
            for i in range(rows):
                at = np.uint64(cell[np.uint32(order[i])]) * np.uint64(4)
                before, size = flat[at], flat[at + np.uint64(1)]
                flat[at] = before + rows
                over, under = at + np.uint64(2), at + np.uint64(3)
                flat[over] = max(flat[over], before + rows - up_to[i] * size)
                flat[under] = max(flat[under], below[i] * size - before)
            for k in range(len(state)):
                extremes[batch, feature, k, 0] = state[k, 2]
                extremes[batch, feature, k, 1] = state[k, 3]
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
                at = np.uint64(cell[np.uint32(order[i])])
                factor = odd[at]
                odd[at] = factor + 2
                total[at] += factor * (rows - below[i]) - twice[at] * tails[i]
    return squares
