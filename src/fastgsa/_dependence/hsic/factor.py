"""The low-rank factors of columns' Gram matrices, used without ever being formed.

A Gaussian is the convolution of two narrower ones. The trapezoid rule on nodes about σ/2 apart
turns that into K = FFᵀ, where a row of F has 16 entries, at the nodes around its value. Within one
cell of the grid they are polynomials of the offset, so power sums over cells give Fᵀ1 and FxᵀFy,
and tr(KHLH) = ‖FxᵀHFy‖². An outlier adds 16 nodes and nothing else.
"""

from typing import NamedTuple

import numpy as np

from fastgsa._dependence.hsic.factor_sums import BLOCK, REACH, centered_norms, polynomial_sums
from fastgsa._dependence.hsic.statistic import Traces
from fastgsa._kernels.cpu._jit import jit
from fastgsa._kernels.cpu._lanes import add_to, load, total
from fastgsa._kernels.grid_moments import TERMS, Grids

# In bandwidths. It balances the rule's error, 2·exp(−π²/(2·width²)), against the nodes left out.
# It is irrational so that whole numbers never lie on a border, where rounding would pick the cell.
CELL_WIDTH = 0.23**0.5


def _basis() -> np.ndarray:
    """(TERMS, REACH): a row of F is the powers of its offset times this."""
    offsets = np.cos(np.pi * (np.arange(TERMS) + 0.5) / TERMS) / 2  # Chebyshev's points
    to_nodes = CELL_WIDTH * (offsets[:, None] - np.arange(REACH) + (REACH - 1) / 2)
    basis = np.linalg.solve(np.vander(offsets, increasing=True), np.exp(-(to_nodes**2)))
    return basis / np.linalg.norm(basis[0])


_BASIS = _basis()
_OVERLAPS = _BASIS @ _BASIS.T


class Factors(NamedTuple):
    """What is kept of each column's F. Only nodes that some row reaches are numbered."""

    rows: int
    cells: np.ndarray  # (columns, 2): the first cell of each, and the one after its last
    first_nodes: np.ndarray  # (cells,); a column starts at a multiple of BLOCK
    totals: np.ndarray  # (nodes,) Fᵀ1
    diagonals: np.ndarray  # (cells, TERMS): the centred diagonal of HKH, as polynomials


def factor_row(offset: float) -> np.ndarray:
    return offset ** np.arange(TERMS) @ _BASIS


def factorize(grids: Grids, moments: np.ndarray, rows: int) -> tuple[Factors, np.ndarray, Traces]:
    """From `cell_moments`: the factors, each tr(HKH), and each column's traces with itself."""
    bounds, cells, columns = grids.bounds, len(moments), len(grids.origins)
    first_nodes, diagonals = np.empty(cells, np.int64), np.zeros((cells, TERMS))
    totals, traces = np.zeros(REACH * cells + BLOCK * columns), np.zeros(columns)
    pairs, squares = np.empty((cells, 2), np.int64), np.empty((cells, TERMS, TERMS))
    results = first_nodes, totals, diagonals, traces, pairs, squares
    nodes = _fill(grids.positions, bounds, moments, rows, _BASIS, _OVERLAPS, *results)
    ranges = np.column_stack([bounds[:-1], bounds[1:]])
    factors = Factors(rows, ranges, first_nodes, totals[:nodes], diagonals)
    return factors, traces, factor_traces(factors, factors, bounds[1:], pairs, squares)


def factor_traces(
    x: Factors, y: Factors, ends: np.ndarray, pairs: np.ndarray, moments: np.ndarray
) -> Traces:
    """The traces of each pairing. A side has one column for each, or one for all."""
    of_x, of_y = (x.cells, x.first_nodes, x.totals), (y.cells, y.first_nodes, y.totals / y.rows)
    whole = centered_norms(*of_x, *of_y, _BASIS, ends, pairs, moments)
    return Traces(whole, polynomial_sums(x.diagonals, y.diagonals, ends, pairs, moments))


@jit()
def _fill(
    positions: np.ndarray,
    bounds: np.ndarray,
    moments: np.ndarray,
    rows: int,
    basis: np.ndarray,
    overlaps: np.ndarray,
    first_nodes: np.ndarray,
    totals: np.ndarray,
    diagonals: np.ndarray,
    traces: np.ndarray,
    pairs: np.ndarray,
    squares: np.ndarray,
) -> int:
    node = 0
    for column in range(len(traces)):
        first, stop = bounds[column], bounds[column + 1]
        for cell in range(first, stop):
            node += int(min(positions[cell] - positions[max(cell - 1, first)], REACH))
            first_nodes[cell], pairs[cell, 0], pairs[cell, 1] = node, cell, cell
            for a in range(TERMS):
                add_to(totals, node, load(basis, a * REACH) * moments[cell, a])
                add_to(totals, node + BLOCK, load(basis, a * REACH + BLOCK) * moments[cell, a])
                for b in range(TERMS):
                    squares[cell, a, b] = moments[cell, a + b]
                    diagonals[cell, 0] += moments[cell, a + b] * overlaps[a, b]
            traces[column] += diagonals[cell, 0]
        node = (node + REACH + BLOCK - 1) // BLOCK * BLOCK
        mean_row_sum, mean_own = 0.0, traces[column] / rows
        for j in range(first_nodes[first], node):
            mean_row_sum += totals[j] * totals[j] / rows
        traces[column] -= mean_row_sum
        for cell in range(first, stop):  # d_i = K_ii − 2·(row sum)/n, less its mean
            # K_ii is 1 only to about 1e-8, and U-centring can leave less than that of a matrix.
            own = diagonals[cell, 0] / moments[cell, 0] - mean_own
            left, right = load(totals, first_nodes[cell]), load(totals, first_nodes[cell] + BLOCK)
            for a in range(TERMS):
                term = total(left * load(basis, a * REACH) + right * load(basis, a * REACH + BLOCK))
                diagonals[cell, a] = (mean_row_sum * (a == 0) - term) * (2 / rows)
            diagonals[cell, 0] += own
    return node
