"""The shape of a variable's null distribution, from a few weighted points that stand for its rows.

The null's mean and variance are exact. Its skewness and tail need sums over triples of rows and
the spectrum, for which a sketch is close enough.
"""

import math
from typing import NamedTuple

import numpy as np

from fastgsa._dependence.hsic.factor import CELL_WIDTH
from fastgsa._dependence.hsic.spectrum import leading_spectra
from fastgsa._dependence.hsic.statistic import Norms
from fastgsa._kernels.cpu._jit import REORDER_SUMS, jit
from fastgsa._kernels.grid_moments import Grids

_SKETCH_CELLS = 32
_CROWDED = 8  # a cell with over an eighth of the rows gets two points


class Shape(NamedTuple):
    """Third-order sums of the U-centred matrix C and the centred diagonal d, for each variable."""

    spectrum: np.ndarray  # (variables, count) the largest eigenvalues of C, falling
    triangles: np.ndarray  # tr(C³)
    cubes: np.ndarray  # Σ C_ij³
    squares_by_diagonal: np.ndarray  # Σ C_ij² d_i
    between_diagonals: np.ndarray  # Σ C_ij d_i d_j
    diagonal_cubes: np.ndarray  # Σ d_i³


def describe(
    grams: np.ndarray, weights: np.ndarray, norms: Norms, local_rows: np.ndarray | float = 0.0
) -> Shape:
    """The shapes that sketches suggest, rescaled to the norms of the full data.

    Args:
        grams: (variables, points, points) the kernel, less any constant. Its diagonal is the kernel
            between two different rows that the point stands for. It is overwritten.
        weights: (variables, points) how many rows each stands for, with zeros as padding.
        local_rows: Where a sketch leaves out small clusters, about how many rows each holds.
    """
    sums = np.zeros((7, len(grams)))
    _center(grams, weights, norms.rows, np.empty(weights.shape[1]), sums)
    squares, diagonal, repeats, cubes, mixed, between, diagonal_cubes = sums
    spectrum, triangles = leading_spectra(grams)
    left_out = np.maximum(norms.rest - squares, 0.0) * (local_rows > 0)
    triangles += repeats + left_out * local_rows
    c, d = _root_of_ratio(norms.rest, squares + left_out), _root_of_ratio(norms.diagonal, diagonal)
    return Shape(
        spectrum,
        triangles * c**3,
        (cubes + left_out) * c**3,
        mixed * c * c * d,
        between * c * d * d,
        diagonal_cubes * d**3,
    )


def describe_columns(grids: Grids, moments: np.ndarray, norms: Norms) -> Shape:
    """From the fullest cells of each column."""
    sizes = grids.bounds[1:] - grids.bounds[:-1]
    kept, local_rows = np.ones(len(moments), bool), np.zeros(len(sizes))
    for column in np.flatnonzero(sizes > _SKETCH_CELLS):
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


def _root_of_ratio(exact: np.ndarray, sketched: np.ndarray) -> np.ndarray:
    return np.sqrt(exact / np.where(sketched > 0, sketched, math.inf))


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


@jit(fastmath=REORDER_SUMS)
def _center(
    grams: np.ndarray, all_weights: np.ndarray, n: int, row_sums: np.ndarray, sums: np.ndarray
) -> None:
    """Turn each Gram matrix into one with the spectrum of C, and take the other sums."""
    for variable in range(len(grams)):
        gram, weights = grams[variable], all_weights[variable]
        size, mean = 0, 0.0
        while size < len(gram) and weights[size] > 0:
            size += 1
        for a in range(size):
            row_sum = -gram[a, a]
            for b in range(size):
                row_sum += gram[a, b] * weights[b]
            row_sums[a], mean = row_sum, mean + weights[a] * row_sum / n
        for a in range(size):
            d, shift = 2 * (mean - row_sums[a]) / n, row_sums[a] - mean * n / (n - 1)
            own = gram[a, a] - (shift + row_sums[a]) * (1 / (n - 2))
            squares = cubes = between = 0.0
            for b in range(size):
                entry = gram[a, b] - (shift + row_sums[b]) * (1 / (n - 2))
                summed = entry * (weights[b] - (a == b))
                squares, cubes = squares + summed * entry, cubes + summed * entry * entry
                between += summed * (mean - row_sums[b])
                gram[a, b] = entry * (math.sqrt(weights[a] * weights[b]) - (a == b))
            # Contrasts among a point's own rows have the eigenvalue −own.
            sums[2, variable] -= (weights[a] - 1) * own * own * own
            sums[0, variable] += weights[a] * squares
            sums[1, variable] += weights[a] * d * d
            sums[3, variable] += weights[a] * cubes
            sums[4, variable] += weights[a] * squares * d
            sums[5, variable] += weights[a] * between * d * 2 / n
            sums[6, variable] += weights[a] * d * d * d
