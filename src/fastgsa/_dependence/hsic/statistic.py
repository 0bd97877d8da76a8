"""From a few sums to the biased or unbiased statistic, however the sums were found.

A centred Gram matrix A = HKH has three orthogonal parts, which permutations do not mix: a multiple
of H; a part fixed by the centred diagonal d; and the U-centred rest, whose diagonal is zero. So
tr(AB) is a constant, plus n/(n−2)·Σ d_i e_i, plus the sum behind the U-statistic.

Arrays here have an entry for each feature, or for each permutation, and broadcast.
"""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

# A part of A this much smaller than the whole, in squared norm, is the method's own error.
_NEGLIGIBLE = 1e-7


class Traces(NamedTuple):
    """Sums over two variables."""

    whole: np.ndarray  # tr(AB)
    diagonal: np.ndarray  # Σ d_i e_i


class Norms(NamedTuple):
    """The sizes of the parts of a variable's centred Gram matrix. All are 0 for a constant."""

    rows: int
    trace: np.ndarray
    whole: np.ndarray  # Σ A_ij²
    diagonal: np.ndarray  # Σ d_i²
    rest: np.ndarray  # the squared norm of the U-centred part
    scale: np.ndarray  # the true matrix over the one that these sums describe

    def take(self, features: np.ndarray | slice) -> "Norms":
        return Norms(self.rows, *(part[features] for part in self[1:]))


def split_norms(
    rows: int, trace: np.ndarray, own: Traces, varies: np.ndarray, scale: np.ndarray
) -> Norms:
    """From tr(A) and a variable's traces with itself."""
    varies = varies & (own.whole > 0)
    trace, whole, diagonal = trace * varies, own.whole * varies, own.diagonal * varies
    rest = whole - trace**2 / (rows - 1) - diagonal_weight(rows) * diagonal
    rest *= rest > _NEGLIGIBLE * whole
    return Norms(rows, trace, whole, diagonal * (diagonal > _NEGLIGIBLE**2 * whole), rest, scale)


def check_unbiased(name: Callable[[int], str], norms: Norms, uncommon: np.ndarray) -> None:
    """Refuse a variable whose U-centred part is lost in the rounding of one outlier's row.

    With at most two rows off the commonest value, the median would lose it too, and it scores 0.
    """
    lost = (norms.rest == 0) & (uncommon > 2) & (4 * norms.diagonal > norms.whole)
    if lost.any():
        raise ValueError(
            f"{name(int(lost.argmax()))} has one outlier, and all its other rows lie too close "
            "together at this bandwidth for unbiased=True; use bandwidth='median', or clip it."
        )


def join(batches: Iterable[Traces]) -> Traces:
    return Traces(*map(np.concatenate, zip(*batches, strict=True)))


def diagonal_weight(rows: int) -> float:
    return rows / (rows - 2) if rows > 2 else 0.0


def null_mean(x: Norms, y: Norms) -> np.ndarray:
    """The mean of tr(AB) over all permutations."""
    return x.trace * y.trace / (x.rows - 1)


def excess(traces: Traces, x: Norms, y: Norms, unbiased: bool) -> np.ndarray:
    """How far the statistic, as a plain sum, lies above its mean over all permutations."""
    above = traces.whole - null_mean(x, y)
    return above - diagonal_weight(x.rows) * traces.diagonal if unbiased else above


def null_deviation(x: Norms, y: Norms, unbiased: bool) -> np.ndarray:
    """The exact standard deviation of `excess` over all permutations."""
    n = x.rows
    variance = x.rest * y.rest * (2 / (n * (n - 3)) if n > 3 else 0.0)
    if not unbiased:
        variance += x.diagonal * y.diagonal * (diagonal_weight(n) ** 2 / (n - 1))
    return np.sqrt(variance)


def estimate(traces: Traces, x: Norms, y: Norms, unbiased: bool) -> list[np.ndarray]:
    """The normalised value, the raw value and the floor."""
    n, size = x.rows, np.sqrt(x.rest * y.rest if unbiased else x.whole * y.whole)
    total = excess(traces, x, y, unbiased) if unbiased else np.maximum(traces.whole, 0.0)
    varies = size > 0
    total, size = np.where(varies, total, 0.0), np.where(varies, size, math.inf)
    raw = total * x.scale * y.scale / (n * (n - 3) if unbiased else (n - 1) ** 2)
    floor = np.zeros(size.shape) if unbiased else np.minimum(null_mean(x, y) / size, 1.0)
    return [np.minimum(total / size, 1.0), raw, floor]
