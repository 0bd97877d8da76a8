"""The largest eigenvalues of symmetric matrices, and the sums of all their cubes."""

import math
from functools import cache

import numpy as np

from fastgsa._kernels.cpu._jit import REORDER_SUMS, jit

EIGENVALUES = 12
_FULLY_SOLVED_ROWS = 40
_SUBSPACE = 16


def leading_spectra(
    matrices: np.ndarray, ranks: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """(count, at most 12) eigenvalues, falling, and tr(C³), of (count, rows, rows) matrices C.

    For many rows, the eigenvalues are those of C within a random subspace that C⁴ has turned
    towards the largest ones. They shape only the null's tail, and its skewness is held by tr(C³).
    The random numbers are dealt to the rows by their `ranks`, or else in turn.
    """
    if (rows := matrices.shape[1]) <= _FULLY_SOLVED_ROWS:
        spectra = np.linalg.eigvalsh(matrices)
        cubes = (spectra * spectra * spectra).sum(1)
    else:
        squares = matrices @ matrices.mT
        normals = _normals(1 << rows.bit_length())
        bases = normals[slice(rows) if ranks is None else ranks].mT @ squares @ squares
        _orthonormalize(bases)
        spectra = np.linalg.eigvalsh(bases @ matrices @ bases.mT)
        cubes = np.einsum("vab,vab->v", squares, matrices)
    return spectra[:, : -EIGENVALUES - 1 : -1].copy(), cubes


@cache
def _normals(rows: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=(rows, _SUBSPACE))


@jit(fastmath=REORDER_SUMS)
def _orthonormalize(bases: np.ndarray) -> None:
    """Gram and Schmidt's method on the rows. One that the earlier rows span becomes 0."""
    count, directions, size = bases.shape
    for basis in range(count):
        for a in range(directions):
            largest = 0.0
            for i in range(size):
                largest = max(largest, abs(bases[basis, a, i]))
            for i in range(size):  # so that no square underflows
                bases[basis, a, i] /= max(largest, 1e-300)
            for step in range(2 * a):  # twice, since the rows start out nearly parallel
                overlap = 0.0
                for i in range(size):
                    overlap += bases[basis, a, i] * bases[basis, step % a, i]
                for i in range(size):
                    bases[basis, a, i] -= overlap * bases[basis, step % a, i]
            square = 0.0
            for i in range(size):
                square += bases[basis, a, i] * bases[basis, a, i]
            scale = 1 / math.sqrt(square) if square > 1e-28 else 0.0
            for i in range(size):
                bases[basis, a, i] *= scale
