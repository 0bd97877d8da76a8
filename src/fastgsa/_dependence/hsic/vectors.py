"""Rows as vectors: reading them, summing their Gram matrices, and sketching them."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastgsa._dependence.hsic.bandwidths import GPU_SCALE, Rule, row_steps, vector_bandwidth
from fastgsa._dependence.hsic.scalars import LEVEL_BANDWIDTH, as_float64
from fastgsa._dependence.hsic.sketch import Shape, describe
from fastgsa._dependence.hsic.statistic import Traces, measure
from fastgsa._inputs.table import Table
from fastgsa._kernels.arrays import Array, like, namespace, on_gpu, to_numpy
from fastgsa._kernels.cpu._gram_panels import square_distances
from fastgsa._kernels.gram_sums import ROW_STEP, gram_sums
from fastgsa._kernels.threads import spans

SKETCH_ROWS = 256
# A call to the kernel covers about this many pairs times features, and enough rows to repay
# packing the data.
_WORK_PER_CALL = 2e10
_LEAST_STEPS = 32


class Points(NamedTuple):
    """One side's rows, ready for the kernel."""

    values: Array  # (rows, features) float32 or float64
    bandwidth: float
    order: np.ndarray  # sorts the rows by their values alone
    repeats: np.ndarray  # how many rows each distinct vector fills


class Vectors:
    """One side's rows, with what the pass over all pairs found out about them."""

    def __init__(self, points: Points, squares: np.ndarray, row_sums: np.ndarray) -> None:
        n, repeats = len(row_sums), points.repeats
        self.points = points
        self.distinct, self.crowded = np.array([[len(repeats)], [repeats.max()]], float)
        self.uncommon = n - self.crowded
        own = centered_traces(squares, row_sums, row_sums)
        self.norms = measure(n, -row_sums.mean(keepdims=True), own, self.distinct > 1, np.ones(1))
        self._diagonal = np.maximum(row_sums.mean() - 2 * row_sums, 0.0) / n  # of HKH

    @cached_property
    def shape(self) -> Shape:
        """From a subsample that favours unusual rows, so that it misses no rare value."""
        n, order = self.norms.rows, self.points.order
        chosen, weights = order, np.ones(n)
        if n > SKETCH_ROWS:
            shares = (self._diagonal[order] / self._diagonal.sum() + 1 / n) * (SKETCH_ROWS / 2)
            shares = np.minimum(shares, 1.0)
            picked = np.flatnonzero(np.diff(np.floor(shares.cumsum() + 0.5), prepend=0))
            chosen, weights = order[picked], 1 / shares[picked]
            weights *= n / weights.sum()
        gram = sample_gram(self.points, chosen)
        # Two rows that one point stands for are no more alike than their row sums suggest.
        means = (gram * weights).sum(1) / (n - weights)
        np.fill_diagonal(gram, 2 * means - (means * weights).sum() / n)
        return describe(gram[None], weights[None], self.norms)


def sample_gram(points: Points, rows: np.ndarray) -> np.ndarray:
    """The kernel less 1 among a few rows."""
    squares = square_distances(to_numpy(points.values[rows]).astype(np.float64), points.bandwidth)
    return np.expm1(-0.5 * (squares + squares.T))


def read_points(name: str, table: Table, rule: Rule) -> Points:
    """The features of a table side by side. Levels lie so far apart that their kernel is δ."""
    blocks = sorted(table.blocks(table.size), key=lambda block: block.categorical)
    features = np.concatenate([block.features for block in blocks])
    numbers = [block.read() for block in blocks if not block.categorical]
    levels = [block.read() for block in blocks if block.categorical]
    bandwidth, order, repeats = 1.0, None, None
    if numbers:
        xp = namespace(numbers[0])
        numbers = [
            part if part.dtype in (xp.float32, xp.float64) else as_float64(part, axis=0)
            for part in numbers
        ]
        values = numbers[0] if len(numbers) == 1 else np.hstack(numbers)
        order, repeats = _sort_rows(name, values, features[: values.shape[1]])
        bandwidth = vector_bandwidth(rule, values, order) if len(repeats) > 1 else 1.0
    if levels:
        codes = np.hstack(levels) * (bandwidth / LEVEL_BANDWIDTH)
        values = np.hstack([values, codes]) if numbers else codes
        order, repeats = _sort_rows(name, values, features)
    assert order is not None
    assert repeats is not None
    return Points(values, bandwidth, order, repeats)


def side_by_side(x: Points, y: Points) -> tuple[Points, Points]:
    """Both on one device, and in float32 only if both came so."""
    home = y.values if on_gpu(y.values) else x.values
    arrays = [v if on_gpu(v) else like(v, home) for v in (x.values, y.values)]
    if arrays[0].dtype != arrays[1].dtype:
        arrays = [v if v.itemsize == 8 else as_float64(v, axis=0) for v in arrays]
    return x._replace(values=arrays[0]), y._replace(values=arrays[1])


def pair_cost(x: Points, y: Points) -> int:
    """The work for one pair of rows, in features. Its exponentials count as 64."""
    return x.values.shape[1] + y.values.shape[1] + 64


def sum_pairs(
    x: Points, y: Points, advance: Callable[[int], object]
) -> tuple[np.ndarray, np.ndarray]:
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

    The first and last may have a leading axis, with an entry for each shuffle.
    """
    n, x_mean, y_mean = len(x_sums), x_sums.mean(), y_sums.mean()
    covariance = np.atleast_1d(((x_sums - x_mean) * (y_sums - y_mean)).mean(-1))
    return Traces(product - x_mean * y_mean - 2 * covariance, 4 * covariance / n)


def _sort_rows(name: str, values: Array, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order of the rows along a fixed direction, and the sizes of the groups that tie.

    The direction goes by `features`, each column's place in a sample, since the order in which
    columns are read depends on their dtypes and strides.
    """
    rows, count = values.shape
    direction = np.random.default_rng(0).uniform(1, 2, features.max() + 1)[features] / (2 * count)
    with np.errstate(over="ignore", invalid="ignore"):
        # The median of a few rows takes out an offset, which would make unequal rows tie.
        center = np.median(to_numpy(values[:: 1 + rows // 16]).astype(np.float64), axis=0)
        center, direction = like(center, values), like(direction, values)
        steps = row_steps(values)
        keys = np.concatenate([to_numpy(((values[s] - center) * direction).sum(1)) for s in steps])
    if not np.isfinite(keys).all():
        raise ValueError(f"{name} has values too far apart for float64; clip the extreme ones.")
    order = np.argsort(keys)
    return order, np.unique(keys, return_counts=True)[1]
