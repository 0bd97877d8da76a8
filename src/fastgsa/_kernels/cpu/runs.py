"""Runs of equal values on the CPU."""

import math

import numpy as np

from fastgsa._kernels.cpu._jit import jit

_ONES = np.empty((0, 0), np.int64)  # stands in for None, which would compile the loop again


def merge_runs(ordered: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, ...]:
    values, counts = np.empty(ordered.size), np.empty(ordered.size, np.int64)
    bounds, summary = np.zeros(len(ordered) + 1, np.int64), np.empty((5, len(ordered)))
    _merge(ordered, _ONES if weights is None else weights, values, counts, bounds, summary)
    return values[: bounds[-1]], counts[: bounds[-1]], bounds, summary


@jit()
def _merge(
    ordered: np.ndarray,
    weights: np.ndarray,
    values: np.ndarray,
    counts: np.ndarray,
    bounds: np.ndarray,
    summary: np.ndarray,
) -> None:
    for column in range(len(ordered)):
        first = bounds[column]
        run, rows, most, count, previous = first - 1, 0, 0, 0, math.nan
        for i in range(ordered.shape[1]):
            value, weight = ordered[column, i], weights[column, i] if weights.size else 1
            if weight:
                run += value != previous
                count = weight + count * (value == previous)
                values[run], counts[run], previous = value, count, value
                rows, most = rows + weight, max(most, count)
        bounds[column + 1] = run + 1

        middle, seen = first, counts[first]
        while seen <= rows // 2:
            middle += 1
            seen += counts[middle]
        extent = values[run] - values[first]
        unit = max(extent, 1e-300)  # in which no square overflows
        total = squares = 0.0
        for i in range(first, run + 1):
            scaled = (values[i] - values[middle]) * (1 / unit)
            total, squares = total + counts[i] * scaled, squares + counts[i] * scaled * scaled
        summary[0, column], summary[1, column] = run + 1 - first, most
        summary[2, column], summary[3, column] = values[middle], extent
        summary[4, column] = unit * math.sqrt((squares - total * total / rows) / (rows - 1))
