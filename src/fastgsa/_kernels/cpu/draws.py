"""Draws, a row at a time, so that all the steps on it stay in the first-level cache."""

import numpy as np

from fastgsa._kernels.cpu._jit import REORDER_SUMS, jit
from fastgsa._kernels.draws import CAPPING_MARGIN, CAPPING_STEPS


def inclusion_probabilities(sizes: np.ndarray, slopes: np.ndarray, count: int) -> np.ndarray:
    out = np.empty_like(sizes)
    _cap(sizes, slopes, count, out)
    return out


def systematic_sample(
    probabilities: np.ndarray, starts: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    groups = np.full((len(starts), count), probabilities.shape[1] - 1, np.int64)
    weights = np.zeros(groups.shape)
    _sample(probabilities, starts, groups, weights)
    return groups, weights


@jit(fastmath=REORDER_SUMS)
def _cap(sizes: np.ndarray, slopes: np.ndarray, count: int, out: np.ndarray) -> None:
    zero, one = np.float32(0), np.float32(1)
    for i in range(len(out)):
        row, free, rest = out[i], np.float32(count), zero
        for j in range(len(row)):
            row[j] = sizes[i, j] * slopes[j]
            rest += row[j]
        for step in range(CAPPING_STEPS):
            factor = np.float32(CAPPING_MARGIN) * free / rest
            if not (one if step else zero) < factor < np.inf:
                factor = one
            capped = rest = zero
            for j in range(len(row)):
                row[j] = value = min(row[j] * factor, one)
                capped += one if value == one else zero
                rest += zero if value == one else value
            if np.float32(count) - capped == free:  # none was newly capped, so the sum is reached
                break
            free = np.float32(count) - capped


@jit()
def _sample(
    probabilities: np.ndarray, starts: np.ndarray, groups: np.ndarray, weights: np.ndarray
) -> None:
    for i in range(len(starts)):
        total, slot, point = 0.0, 0, starts[i]
        for j in range(probabilities.shape[1]):
            total += probabilities[i, j]
            if total > point and slot < groups.shape[1]:
                groups[i, slot], weights[i, slot] = j, 1.0 / probabilities[i, j]
                slot += 1
                point = starts[i] + slot
