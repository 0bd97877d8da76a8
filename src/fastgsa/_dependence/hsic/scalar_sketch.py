"""The sketch of a column: a weighted point or two for each of its fullest grid cells."""

import math

import numpy as np

from fastgsa._dependence.hsic.factor import CELL_WIDTH
from fastgsa._dependence.hsic.sketch import Shape, describe
from fastgsa._dependence.hsic.statistic import Norms
from fastgsa._kernels.cpu._jit import jit
from fastgsa._kernels.grid_moments import Grids

_SKETCH_CELLS = 32
_CROWDED = 8  # a cell with over an eighth of the rows gets two points


def describe_columns(grids: Grids, moments: np.ndarray, norms: Norms) -> Shape:
    sizes = grids.bounds[1:] - grids.bounds[:-1]
    kept, local_rows = np.ones(len(moments), bool), np.zeros(len(sizes))
    for column in (sizes > _SKETCH_CELLS).nonzero()[0]:
        cells = slice(*grids.bounds[column : column + 2])
        counts, positions = moments[cells, 0], grids.positions[cells]
        order = np.argsort(-counts, kind="stable")
        kept[cells][order[_SKETCH_CELLS:]] = False
        near = np.abs(positions - positions[order[_SKETCH_CELLS]]) * CELL_WIDTH <= 1
        local_rows[column] = counts[near].sum()
    points, weights = np.zeros((2, len(sizes), _SKETCH_CELLS + _CROWDED))
    most = _place(grids.positions, grids.bounds, moments, kept, norms.rows, points, weights)
    grams = np.zeros((len(sizes), most, most))
    _fill_grams(points, weights, grams)
    return describe(grams, weights, norms, local_rows)


@jit()
def _place(
    positions: np.ndarray,
    bounds: np.ndarray,
    moments: np.ndarray,
    kept: np.ndarray,
    rows: int,
    points: np.ndarray,
    weights: np.ndarray,
) -> int:
    """A point for each cell, two for a crowded one, and one at infinity for the rows left out."""
    most = 0
    for column in range(len(points)):
        size, left_out = 0, float(rows)
        for cell in range(bounds[column], bounds[column + 1]):
            if not kept[cell]:
                continue
            count = moments[cell, 0]
            mean, square = moments[cell, 1] / count, moments[cell, 2] / count
            point, variance = positions[cell] + mean, square - mean * mean
            left_out -= count
            if _CROWDED * count > rows and variance > 1e-6 * square:  # Gauss's two-point rule
                third = moments[cell, 3] / count - mean * (3 * variance + mean * mean)
                lean = third / (2 * variance)
                half = math.sqrt(lean * lean + variance)
                points[column, size] = point + lean + half
                weights[column, size] = count * (half - lean) / (2 * half)
                point, count, size = point + lean - half, count - weights[column, size], size + 1
            points[column, size], weights[column, size] = point, count
            size += 1
        points[column, size], weights[column, size] = math.inf, left_out
        most = max(most, size + (left_out > 0))
    return most


@jit()
def _fill_grams(points: np.ndarray, weights: np.ndarray, grams: np.ndarray) -> None:
    for column in range(len(grams)):
        for a in range(grams.shape[1]):
            for b in range(a + 1 if weights[column, a] > 0 else 0):
                distance = CELL_WIDTH * abs(points[column, a] - points[column, b])
                entry = math.expm1(-0.5 * distance * distance) if distance < 7 else -1.0
                grams[column, a, b] = grams[column, b, a] = entry
