"""Counts and sums within cells. A feature's table stays in the first-level cache."""

import numpy as np

from fastgsa._kernels.cpu._jit import jit
from fastgsa._kernels.cpu._views import read_only


def cell_counts(cells: np.ndarray, labels: np.ndarray, cell_count: int, classes: int) -> np.ndarray:
    counts = np.zeros((len(labels), len(cells), cell_count, classes), np.int32)
    tables = counts.reshape(len(labels), len(cells), -1)
    _count(read_only(cells), labels.view(np.uint32), classes, tables)
    return counts


def cell_sums(cells: np.ndarray, numbers: np.ndarray, cell_count: int) -> np.ndarray:
    sums = np.zeros((len(numbers), len(cells), cell_count))
    _add(cells, numbers, sums)
    return sums


@jit()
def _count(cells: np.ndarray, labels: np.ndarray, classes: int, tables: np.ndarray) -> None:
    features, rows = cells.shape
    stride = np.uint64(classes)  # unsigned indices need no check for wrapping around
    for batch in range(len(labels)):
        label, table = labels[batch], tables[batch]
        # Four features share each read of a label, and their counters never wait for each other.
        for first in range(0, features - 3, 4):
            a, b, c, d = cells[first], cells[first + 1], cells[first + 2], cells[first + 3]
            p, q, r, s = table[first], table[first + 1], table[first + 2], table[first + 3]
            for i in range(rows):
                offset = np.uint64(label[i])
                p[np.uint64(a[i]) * stride + offset] += 1
                q[np.uint64(b[i]) * stride + offset] += 1
                r[np.uint64(c[i]) * stride + offset] += 1
                s[np.uint64(d[i]) * stride + offset] += 1
        for feature in range(features - features % 4, features):
            a, p = cells[feature], table[feature]
            for i in range(rows):
                p[np.uint64(a[i]) * stride + label[i]] += 1


@jit()
def _add(cells: np.ndarray, numbers: np.ndarray, sums: np.ndarray) -> None:
    for batch in range(len(numbers)):
        for feature in range(len(cells)):
            cell, number, total = cells[feature], numbers[batch], sums[batch, feature]
            for i in range(len(cell)):
                total[np.uint64(cell[i])] += number[i]
