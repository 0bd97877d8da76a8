"""Ranks along each row of a matrix, in loops that run on the host."""

import math
from functools import lru_cache

import numpy as np

from fastgsa._kernels.cpu._jit import jit

_SHORT_ROW = 128  # up to here, comparing every pair is faster than sorting
_ROUNDING = 1e-12


def falling_ranks(values: np.ndarray) -> np.ndarray:
    """int32 (n, k): 0 for each row's largest value. Ties are broken by a fixed shuffle."""
    shuffle, ranks = _fixed_shuffle(values.shape[1]), np.empty(values.shape, np.int32)
    shuffled = values.take(shuffle, 1)
    if len(shuffle) <= _SHORT_ROW:
        _count_larger(shuffled, shuffle, ranks)
    else:
        order = shuffle[np.argsort(-shuffled, kind="stable")]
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
def _count_larger(shuffled: np.ndarray, shuffle: np.ndarray, ranks: np.ndarray) -> None:
    for n in range(len(shuffled)):
        row = shuffled[n]
        for i in range(len(row)):
            ahead, value = 0, row[i]
            for j in range(len(row)):
                ahead += (row[j] > value) | ((row[j] == value) & (j < i))
            ranks[n, shuffle[i]] = ahead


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
