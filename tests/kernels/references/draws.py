"""Draws, one row and one point at a time."""

import numpy as np

from fastgsa._kernels.draws import CAPPING_MARGIN, CAPPING_STEPS


def inclusion_probabilities(sizes, slopes, count):
    rows = sizes.astype(np.float64) * slopes
    for row in rows:
        free = row > 0
        for _ in range(CAPPING_STEPS):
            if free.any():
                row[free] *= CAPPING_MARGIN * (count - (row[~free] == 1).sum()) / row[free].sum()
                free &= row < 1
                row[:] = np.minimum(row, 1)
    return rows.astype(np.float32)


def systematic_sample(probabilities, starts, count):
    groups = np.full((len(starts), count), probabilities.shape[1] - 1)
    weights = np.zeros(groups.shape)
    for i, slot in np.ndindex(groups.shape):
        (past,) = np.nonzero(probabilities[i].cumsum(dtype=np.float64) > starts[i] + slot)
        if len(past):
            groups[i, slot], weights[i, slot] = past[0], 1 / float(probabilities[i, past[0]])
    return groups, weights
