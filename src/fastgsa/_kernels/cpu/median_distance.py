"""Selection among pairwise distances: count those below a guess, and improve the guess."""

import math

import numpy as np

from fastgsa._kernels.cpu._jit import jit

# Newton's steps need about ten passes. Past this many, every other step bisects.
_PATIENCE = 16
# A longer column first gets a close guess from every 32nd value.
_LONG, _STRIDE = 4096, 32


def median_distances(values: np.ndarray, counts: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    medians, longest = np.zeros(len(bounds) - 1), (bounds[1:] - bounds[:-1]).max()
    up_to, reach = np.empty(longest, np.int64), np.empty((2, longest), np.int64)
    _select_each(values, counts, bounds, up_to, reach, medians)
    return medians


@jit()
def _select_each(
    values: np.ndarray,
    counts: np.ndarray,
    bounds: np.ndarray,
    up_to: np.ndarray,
    reach: np.ndarray,
    medians: np.ndarray,
) -> None:
    for column in range(len(medians)):
        first, stop = bounds[column], bounds[column + 1]
        if stop - first > 1:
            medians[column] = select_median(values[first:stop], counts[first:stop], up_to, reach)


@jit()
def select_median(
    values: np.ndarray, counts: np.ndarray, up_to: np.ndarray, reach: np.ndarray
) -> float:
    """For two or more distinct values. `up_to` (n,) and `reach` (2, n) are int64 scratch space."""
    size = len(values)
    up_to[0], pairs = counts[0], 0
    low, high = math.inf, values[-1] - values[0]  # two distances that enclose the median
    for i in range(size - 1):
        up_to[i + 1] = up_to[i] + counts[i + 1]
        pairs += up_to[i] * counts[i + 1]
        low = min(low, values[i + 1] - values[i])
        reach[0, i] = i
    rank = (pairs + 1) // 2

    guess = 0.7 * (values[3 * size // 4] - values[size // 4])
    slope, long = guess / rank, size > _LONG
    if long:
        # Aim a little low: only a count that falls short gives later passes a place to start.
        guess, slope = _approach(values, counts, up_to, rank - 200 * math.sqrt(size), guess)
    last_guess, last_count = 0.0, 0
    count_at_high, after_high = pairs, high
    known = passes = 0
    while low < high:
        passes += 1
        if not low <= guess < high or (passes > _PATIENCE and passes % 2 == 0):
            guess = math.sqrt(low) * math.sqrt(high)
            guess = guess if low <= guess < high else low
        count, below, above = _count(values, counts, up_to, guess, reach[known], reach[1 - known])
        if count >= rank:
            high, count_at_high, after_high = below, count, above
        else:
            low, known = above, 1 - known
        if (passes > 1 or not long) and abs(count - last_count) > 64:  # fewer give a noisy slope
            slope = (guess - last_guess) / (count - last_count)
        last_guess, last_count = guess, count
        guess += (rank - 0.5 - count) * slope
    return high if pairs % 2 or count_at_high > rank else high / 2 + after_high / 2


@jit(inline="always")
def _approach(
    values: np.ndarray, counts: np.ndarray, up_to: np.ndarray, rank: float, guess: float
) -> tuple[float, float]:
    """A guess at the distance of this rank, and the distance per rank there."""
    last_guess = last_count = slope = 0.0
    for _ in range(5):
        count, j = 0.0, 0
        for first in range(0, len(values) - _STRIDE, _STRIDE):
            i, rows = first + _STRIDE // 2, up_to[first + _STRIDE] - up_to[first]
            j, edge = max(j, i), values[i] + guess
            while j < len(values) - 1 and values[j + 1] <= edge:
                j += 1
            count += rows * (up_to[j] - up_to[i])
        if abs(count - last_count) < len(values):
            break
        slope = (guess - last_guess) / (count - last_count)
        last_guess, last_count = guess, count
        guess = max(guess + (rank - count) * slope, guess / 8)
    return guess, slope


@jit()
def _count(
    values: np.ndarray,
    counts: np.ndarray,
    up_to: np.ndarray,
    limit: float,
    least_reach: np.ndarray,
    reach: np.ndarray,
) -> tuple[int, float, float]:
    """How many distances are at most `limit`, and the nearest distance on each side of it.

    `reach[i]` becomes the last value within the limit of value i. Starting from the reach of a
    lower limit leaves the late passes almost nothing to search.
    """
    last = len(values) - 1
    count, below, above = 0, 0.0, math.inf
    j = 0
    for i in range(last):
        j = max(j, least_reach[i])
        while j < last and values[j + 1] - values[i] <= limit:
            j += 1
        reach[i] = j
        count += counts[i] * (up_to[j] - up_to[i])
        below = max(below, values[j] - values[i])
        if j < last:
            above = min(above, values[j + 1] - values[i])
    return count, below, above
