"""Sums over the Gram matrices of vectors, and a sketch of each matrix."""

import math
from functools import cached_property

import numpy as np

from fastgsa._dependence.hsic.points import GPU_SCALE, Points
from fastgsa._dependence.hsic.sketch import Shape, describe
from fastgsa._dependence.hsic.statistic import Norms, Traces, measure
from fastgsa._dependence.interrupts import Advance
from fastgsa._kernels.arrays import on_gpu, to_numpy
from fastgsa._kernels.gram_sums import ROW_STEP, gram_sums
from fastgsa._kernels.threads import spans

SKETCH_ROWS = 256
# A call to the kernel covers about this many pairs times features, and enough rows to repay
# packing the data.
_WORK_PER_CALL = 2e10
_LEAST_STEPS = 32


class Vectors:
    """One side's rows, with what the pass over all pairs found out about them."""

    def __init__(self, points: Points, norms: Norms, row_sums: np.ndarray) -> None:
        self.points, self.norms, self._row_sums = points, norms, row_sums
        distinct, commonest = len(points.repeats), points.repeats.max()
        counts = np.array([[distinct], [commonest], [norms.rows - commonest]], float)
        self.distinct, self.crowded, self.uncommon = counts

    @cached_property
    def shape(self) -> Shape:
        """From all rows, or a subsample that favours unusual ones and so misses no rare value."""
        n, order = self.norms.rows, self.points.order
        if n <= SKETCH_ROWS:
            return describe(self.points.gram(order)[None], np.ones((1, n)), self.norms)
        diagonal = np.maximum(self._row_sums.mean() - 2 * self._row_sums[order], 0.0)  # of n·HKH
        shares = np.minimum((diagonal / diagonal.sum() + 1 / n) * (SKETCH_ROWS / 2), 1.0)
        picked = np.flatnonzero(np.diff(np.floor(shares.cumsum() + 0.5), prepend=0))
        gram, weights = self.points.gram(order[picked]), 1 / shares[picked]
        weights *= n / weights.sum()
        # Two rows that one point stands for are no more alike than their row sums suggest.
        means = np.einsum("ab,b->a", gram, weights) / (n - weights)
        np.fill_diagonal(gram, 2 * means - (means * weights).sum() / n)
        return describe(gram[None], weights[None], self.norms)


def compare(x: Points, y: Points, advance: Advance) -> tuple[Vectors, Vectors, Traces]:
    """Both sides, and their traces with each other, from one pass over the pairs of rows."""
    products, row_sums = sum_pairs(x, y, advance)
    whole, diagonal = centered_traces(products, row_sums[[0, 0, 1]], row_sums[[0, 1, 1]])
    n, varies = len(x.values), np.array([len(x.repeats) > 1, len(y.repeats) > 1])
    norms = measure(n, row_sums.sum(1) / -n, Traces(whole[::2], diagonal[::2]), varies, np.ones(2))
    of_x, of_y = norms.take(slice(0, 1)), norms.take(slice(1, 2))
    observed = Traces(whole[1:2], diagonal[1:2])
    return Vectors(x, of_x, row_sums[0]), Vectors(y, of_y, row_sums[1]), observed


def pair_cost(x: Points, y: Points) -> int:
    """The work for one pair of rows, in features. Its exponentials count as 64."""
    return x.values.shape[1] + y.values.shape[1] + 64


def sum_pairs(x: Points, y: Points, advance: Advance) -> tuple[np.ndarray, np.ndarray]:
    """`gram_sums` over all pairs of rows, which `advance` is told about as they are done."""
    n = len(x.values)
    products, row_sums = np.zeros(3), np.zeros((2, n))
    work = _WORK_PER_CALL * (GPU_SCALE if on_gpu(x.values) else 1)
    steps = max(_LEAST_STEPS, int(work / (n * ROW_STEP * pair_cost(x, y))))
    for rows in spans(n, steps * ROW_STEP):
        sums = gram_sums(x.values, y.values, x.bandwidth, y.bandwidth, rows)
        products += to_numpy(sums[0])
        row_sums += to_numpy(sums[1])
        advance(math.comb(n - rows.start, 2) - math.comb(n - rows.stop, 2))
    return products, row_sums


def centered_traces(product: np.ndarray, x_sums: np.ndarray, y_sums: np.ndarray) -> Traces:
    """tr(KHLH) = ΣK∘L − (2/n)(K1)·(L1) + (1ᵀK1)(1ᵀL1)/n², from ΣK∘L, K1 and L1.

    Each may have a leading axis, with an entry for each pairing.
    """
    n = x_sums.shape[-1]
    x_mean, y_mean = x_sums.sum(-1) / n, y_sums.sum(-1) / n
    covariance = ((x_sums.T - x_mean).T * (y_sums.T - y_mean).T).sum(-1) / n
    return Traces(product - x_mean * y_mean - 2 * covariance, covariance * (4 / n))
