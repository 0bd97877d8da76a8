"""The shape of a variable's null distribution, from a few weighted points that stand for its rows.

The null's mean and variance are exact. Its skewness and tail need sums over triples of rows and
the spectrum, for which a sketch is close enough.
"""

import math
from typing import NamedTuple

import numpy as np

from fastgsa._dependence.hsic.spectrum import leading_spectra
from fastgsa._dependence.hsic.statistic import Norms
from fastgsa._kernels.cpu._jit import REORDER_SUMS, jit


class Shape(NamedTuple):
    """Third-order sums of the U-centred matrix C and the centred diagonal d, for each variable."""

    spectrum: np.ndarray  # (variables, count) the largest eigenvalues of C, falling
    triangles: np.ndarray  # tr(C³)
    cubes: np.ndarray  # Σ C_ij³
    squares_by_diagonal: np.ndarray  # Σ C_ij² d_i
    between_diagonals: np.ndarray  # Σ C_ij d_i d_j
    diagonal_cubes: np.ndarray  # Σ d_i³


def describe(
    grams: np.ndarray,
    weights: np.ndarray,
    norms: Norms,
    local_rows: np.ndarray | None = None,
    ranks: np.ndarray | None = None,
) -> Shape:
    """The shapes that sketches suggest, rescaled to the norms of the full data.

    Args:
        grams: (variables, points, points) the kernel, less any constant. Its diagonal is the kernel
            between two different rows that the point stands for. It is overwritten.
        weights: (variables, points) how many rows each stands for, with zeros as padding.
        local_rows: Where a sketch leaves out small clusters, about how many rows each holds.
        ranks: (variables, points) an order that goes by the points' values, if theirs does not.
    """
    sums, scaled = np.zeros((7, len(grams))), np.empty((5, len(grams)))
    _center(grams, weights, norms.rows, np.empty(weights.shape[1]), sums)
    spectrum, triangles = leading_spectra(grams, ranks)
    local_rows = np.zeros(len(grams)) if local_rows is None else local_rows
    _rescale(sums, triangles, norms.rest, norms.diagonal, local_rows, scaled)
    return Shape(spectrum, *scaled)


@jit()
def _rescale(
    sums: np.ndarray,
    triangles: np.ndarray,
    rests: np.ndarray,
    diagonals: np.ndarray,
    local_rows: np.ndarray,
    scaled: np.ndarray,
) -> None:
    """The sums of `Shape` from those of `_center`, where C and d have their exact norms."""
    for v in range(len(rests)):
        squares, diagonal, repeats, cubes = sums[0, v], sums[1, v], sums[2, v], sums[3, v]
        left_out = max(rests[v] - squares, 0.0) * (local_rows[v] > 0)
        c = math.sqrt(rests[v] / (squares + left_out)) if squares + left_out > 0 else 0.0
        d = math.sqrt(diagonals[v] / diagonal) if diagonal > 0 else 0.0
        scaled[0, v] = (triangles[v] + repeats + left_out * local_rows[v]) * c * c * c
        scaled[1, v] = (cubes + left_out) * c * c * c
        scaled[2, v], scaled[3, v] = sums[4, v] * c * c * d, sums[5, v] * c * d * d
        scaled[4, v] = sums[6, v] * d * d * d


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
