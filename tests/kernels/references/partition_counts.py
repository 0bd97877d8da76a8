"""Counts and sums within cells, by NumPy's unbuffered addition."""

import numpy as np


def cell_counts(cells, labels, cell_count, classes):
    counts = np.zeros((len(labels), len(cells), cell_count, classes), np.int32)
    for batch, feature in np.ndindex(counts.shape[:2]):
        np.add.at(counts[batch, feature], (cells[feature], labels[batch]), 1)
    return counts


def cell_sums(cells, numbers, cell_count):
    return np.array([[np.bincount(row, y, cell_count) for row in cells] for y in numbers])
