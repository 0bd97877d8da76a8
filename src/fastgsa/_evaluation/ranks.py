"""Ranks along each row of a matrix, in loops that run on the host."""

import math
from functools import lru_cache

import numpy as np

from fastgsa._kernels.cpu._jit import jit

_SHORT_ROW = 128  # up to here, comparing every pair is faster than sorting
_ROWS_ABREAST = 64
_ROUNDING = 1e-12


def falling_ranks(values: np.ndarray) -> np.ndarray:
    """int32 (n, k): 0 for each row's largest value. Ties are broken by a fixed shuffle."""
    shuffle, ranks = _fixed_shuffle(values.shape[1]), np.empty(values.shape, np.int32)
    if len(shuffle) <= _SHORT_ROW:
        _compare_pairs(np.array(values, order="C"), shuffle, ranks)
    else:
        order = shuffle[np.argsort(-values.take(shuffle, 1), kind="stable")]
        np.put_along_axis(ranks, order, np.arange(len(shuffle)), axis=1)
    return ranks


def spearman(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(n,): the correlation of the ranks in each pair of rows; 0 where either is constant."""
    both = np.concatenate([first, second])
    _centre_ranks(both, both.argsort())
    a, b = both[: len(first)], both[len(first) :]
    norms = np.sqrt(np.vecdot(a, a) * np.vecdot(b, b))
    return np.vecdot(a, b) / np.where(norms > 0, norms, 1)


@jit()
def count_correct(scores: np.ndarray, classes: np.ndarray, start: int, correct: np.ndarray) -> None:
    """Add to `correct` (steps,) the rows of `scores` whose top class is their sample's.

    Row r is number `start + r` in the list of all samples at step 0, then all at step 1, ...
    """
    step, sample = divmod(start, len(classes))
    for r in range(len(scores)):
        top, largest = 0, scores[r, 0]
        for column in range(1, scores.shape[1]):
            top = column if scores[r, column] > largest else top
            largest = max(largest, scores[r, column])
        correct[step] += top == classes[sample]
        sample += 1
        if sample == len(classes):
            step, sample = step + 1, 0


@lru_cache(maxsize=1)
def _fixed_shuffle(count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(count)


@jit()
def _compare_pairs(values: np.ndarray, shuffle: np.ndarray, ranks: np.ndarray) -> None:
    """Rows go side by side, so that one instruction compares a pair in several of them."""
    count = len(shuffle)
    columns, ahead = np.empty((count, _ROWS_ABREAST)), np.empty((count, _ROWS_ABREAST), np.int64)
    for first in range(0, len(values), _ROWS_ABREAST):
        rows = min(_ROWS_ABREAST, len(values) - first)
        for i in range(count):
            for n in range(rows):
                columns[i, n], ahead[i, n] = values[first + n, shuffle[i]], i
            for j in range(i):
                for n in range(rows):
                    overtakes = columns[i, n] > columns[j, n]
                    ahead[i, n] -= overtakes
                    ahead[j, n] += overtakes
        for i in range(count):
            for n in range(rows):
                ranks[first + n, shuffle[i]] = ahead[i, n]


@jit()
def _centre_ranks(values: np.ndarray, orders: np.ndarray) -> None:
    """In place. Ties share their mean rank, and values that differ only by rounding are ties."""
    count = values.shape[1]
    for n in range(len(values)):
        row, order = values[n], orders[n]
        gap, first = _ROUNDING * max(-row[order[0]], row[order[-1]]), 0
        for stop in range(1, count + 1):
            following = row[order[stop]] if stop < count else math.inf
            if following - row[order[stop - 1]] > gap:
                for i in range(first, stop):
                    row[order[i]] = (first + stop - count) / 2
                first = stop
