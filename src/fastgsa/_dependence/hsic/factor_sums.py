"""From the power sums of pairs of cells to ‖FxᵀHFy‖², in time that follows the occupied pairs."""

import numpy as np

from fastgsa._kernels.cpu._jit import jit
from fastgsa._kernels.cpu._lanes import add_to, load, store, total, zeros
from fastgsa._kernels.grid_moments import TERMS

REACH = 16  # nodes per row of a factor; the nearest one left out would hold 4e-7
BLOCK = 8  # nodes per vector
_QUANTUM = 2.0**-40


@jit()
def centered_norms(
    x_cells: np.ndarray,
    x_nodes: np.ndarray,
    x_totals: np.ndarray,
    y_cells: np.ndarray,
    y_nodes: np.ndarray,
    y_means: np.ndarray,
    basis: np.ndarray,
    ends: np.ndarray,
    pairs: np.ndarray,
    moments: np.ndarray,
) -> np.ndarray:
    """‖FxᵀFy − x_totals·y_meansᵀ‖² for each pairing, built one x node at a time.

    Each entry is centred before it is squared. Blocks of y nodes that share no row with the x node
    are not visited: their part is what the visited ones leave of ‖y_means‖².
    """
    blocks = len(y_means) // BLOCK
    # Each block's squared norm, as a multiple of a quantum, whose sums are exact, and the rest.
    coarse, fine = _floats(blocks), _floats(blocks)
    for block in range(blocks):
        means = load(y_means, block * BLOCK)
        square = total(means * means)
        coarse[block] = np.rint(square / _QUANTUM) * _QUANTUM
        fine[block] = square - coarse[block]

    last_pair, earlier_pair = _integers(len(x_nodes)), _integers(len(pairs))  # numbered from 1
    cell_visit, met_cells = _integers(len(y_nodes)), _integers(len(y_nodes))
    block_visit, met_blocks = _integers(blocks), _integers(blocks)
    strip, row = _floats(len(y_nodes) * TERMS), _floats(len(y_means))
    norms, visit, first = _floats(len(ends)), 0, 0
    for pairing in range(len(ends)):
        for pair in range(first, ends[pairing]):
            earlier_pair[pair], last_pair[pairs[pair, 0]] = last_pair[pairs[pair, 0]], pair + 1
        y_first, y_stop = y_cells[pairing % len(y_cells), 0], y_cells[pairing % len(y_cells), 1]
        all_coarse = all_fine = 0.0
        for block in range(
            y_nodes[y_first] // BLOCK, (y_nodes[y_stop - 1] + REACH - 1) // BLOCK + 1
        ):
            all_coarse, all_fine = all_coarse + coarse[block], all_fine + fine[block]

        oldest, x_stop = x_cells[pairing % len(x_cells), 0], x_cells[pairing % len(x_cells), 1]
        for node in range(x_nodes[oldest], x_nodes[x_stop - 1] + REACH):
            visit, cells_met, blocks_met = visit + 1, 0, 0
            oldest += x_nodes[oldest] + REACH <= node
            for x_cell in range(oldest, x_stop):
                column = node - x_nodes[x_cell]
                if column < 0:
                    break
                pair = last_pair[x_cell] - 1
                while pair >= first:
                    terms = zeros(strip)
                    for a in range(TERMS):
                        terms += load(moments, (pair * TERMS + a) * TERMS) * basis[a, column]
                    cell = pairs[pair, 1]
                    add_to(strip, cell * TERMS, terms)
                    if cell_visit[cell] != visit:
                        cell_visit[cell], met_cells[cells_met] = visit, cell
                        cells_met += 1
                    pair = earlier_pair[pair] - 1

            for i in range(cells_met):
                cell = met_cells[i]
                start = y_nodes[cell]
                left = right = zeros(strip)
                for b in range(TERMS):
                    left += load(basis, b * REACH) * strip[cell * TERMS + b]
                    right += load(basis, b * REACH + BLOCK) * strip[cell * TERMS + b]
                add_to(row, start, left)
                add_to(row, start + BLOCK, right)
                store(strip, cell * TERMS, zeros(strip))
                for block in range(start // BLOCK, (start + REACH - 1) // BLOCK + 1):
                    if block_visit[block] != visit:
                        block_visit[block], met_blocks[blocks_met] = visit, block
                        blocks_met += 1

            squares, coarse_left, fine_left = zeros(row), all_coarse, all_fine
            for i in range(blocks_met):
                block = met_blocks[i]
                centered = load(row, block * BLOCK) - load(y_means, block * BLOCK) * x_totals[node]
                squares += centered * centered
                store(row, block * BLOCK, zeros(row))
                coarse_left, fine_left = coarse_left - coarse[block], fine_left - fine[block]
            norms[pairing] += total(squares) + x_totals[node] ** 2 * (coarse_left + fine_left)
        first = ends[pairing]
    return norms


@jit()
def polynomial_sums(
    of_x: np.ndarray, of_y: np.ndarray, ends: np.ndarray, pairs: np.ndarray, moments: np.ndarray
) -> np.ndarray:
    """Σ f(x_i)·g(y_i) for each pairing, where f and g are (cells, TERMS) polynomials by cell."""
    sums, first = _floats(len(ends)), 0
    for pairing in range(len(ends)):
        for pair in range(first, ends[pairing]):
            terms = zeros(moments)
            for a in range(TERMS):
                terms += load(moments, (pair * TERMS + a) * TERMS) * of_x[pairs[pair, 0], a]
            sums[pairing] += total(terms * load(of_y, pairs[pair, 1] * TERMS))
        first = ends[pairing]
    return sums


@jit()
def _floats(size: int) -> np.ndarray:
    return np.zeros(size)


@jit()
def _integers(size: int) -> np.ndarray:
    return np.zeros(size, np.int64)
