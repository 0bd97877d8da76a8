"""Swapped rows. One thread: a batch is written into the cache that the model then reads."""

import numpy as np

from fastgsa._kernels.cpu._jit import jit

_RUN_BYTES = 8192  # of rows that stay in the first-level cache between the two steps
_SHORTEST_RUN = 8


def swapped_rows(
    base: np.ndarray, donor: np.ndarray, group_of: np.ndarray, pair: np.ndarray, group: np.ndarray
) -> np.ndarray:
    out = np.empty((len(pair), base.shape[1]), base.dtype)
    _swap(base, donor, group_of, pair, group, out)
    return out


def shifted_rows(
    base: np.ndarray, steps: np.ndarray, directions: np.ndarray, pair: np.ndarray, group: np.ndarray
) -> np.ndarray:
    out = np.empty((len(pair), base.shape[1]), base.dtype)
    _shift(base, steps, directions, pair, group, out)
    return out


@jit()
def _swap(
    base: np.ndarray,
    donor: np.ndarray,
    group_of: np.ndarray,
    pair: np.ndarray,
    group: np.ndarray,
    out: np.ndarray,
) -> None:
    features, row = out.shape[1], 0
    longest = _RUN_BYTES // (features * out.itemsize)
    while row < len(out):
        p, g, run = pair[row], np.int32(group[row]), 1
        most = min(longest, len(out) - row)
        while run < most and pair[row + run] == p + run and group[row + run] == g:
            run += 1
        if run < _SHORTEST_RUN:
            for j in range(features):
                kept, taken = base[p, j], donor[p, j]  # load both, so that the choice vectorises
                out[row, j] = taken if group_of[j] == g else kept
            row += 1
            continue
        # One group of neighbouring pairs is a block copy, and then a few columns.
        block, source, giving = out[row : row + run], base[p:].ravel(), donor[p:]
        target = block.ravel()
        for k in range(len(target)):
            target[k] = source[k]
        for j in range(features):
            if group_of[j] == g:
                for k in range(run):
                    block[k, j] = giving[k, j]
        row += run


@jit()
def _shift(
    base: np.ndarray,
    steps: np.ndarray,
    directions: np.ndarray,
    pair: np.ndarray,
    group: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(out)):
        p, g = pair[row], group[row]
        if g < 0:
            for j in range(out.shape[1]):
                out[row, j] = base[p, j]
        else:
            step = steps[p, g]
            for j in range(out.shape[1]):
                out[row, j] = base[p, j] + step * directions[g, j]
