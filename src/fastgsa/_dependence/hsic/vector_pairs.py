"""The statistic and p-value of two sets of vectors."""

import math
from collections.abc import Callable

import numpy as np

from fastgsa._dependence.hsic.options import Options
from fastgsa._dependence.hsic.pvalues import Sampler, default_pvalues, permutation_pvalues
from fastgsa._dependence.hsic.statistic import Traces, estimate, join
from fastgsa._dependence.hsic.vectors import (
    Points,
    Vectors,
    centered_traces,
    pair_cost,
    read_points,
    side_by_side,
    sum_pairs,
)
from fastgsa._inputs.table import Table
from fastgsa._kernels.threads import parallel_map
from fastgsa._progress import progress_bar

_AFFORDABLE, _PER_CALL = 1e11, 1e7  # in the units of `pair_cost`
_ROWS_OF_A_SHORT_TASK = 1000


def score_vectors(X: Table, Y: Table, options: Options, progress: bool | None) -> np.ndarray:
    """(4, 1): the value, raw value, floor and p-value."""
    shuffles, unbiased, pairs = options.plan(X.rows), options.unbiased, math.comb(X.rows, 2)
    sides = [("X", X, options.rule_x), ("Y", Y, options.rule_y)]
    at_x, at_y = side_by_side(*parallel_map(lambda side: read_points(*side), sides))
    with progress_bar(progress, pairs * (1 + options.permutations), "HSIC", "pair") as advance:
        products, row_sums = sum_pairs(at_x, at_y, advance)
        x, y = Vectors(at_x, products[0], row_sums[0]), Vectors(at_y, products[2], row_sums[1])
        observed = centered_traces(products[1], *row_sums)
        pvalue = np.full(1, np.nan)
        if shuffles:
            null = join(_permuted(at_x, at_y, batch.draw(), advance) for batch in shuffles)
            pvalue = permutation_pvalues(observed, null, x.norms, y.norms, unbiased)
        elif options.pvalues:
            sampler = _sampler(at_x, at_y)
            pvalue = default_pvalues(observed, x, y, unbiased, lambda _: sampler, options.seed)
    return np.array([*estimate(observed, x.norms, y.norms, unbiased), pvalue])


def _permuted(x: Points, y: Points, orders: np.ndarray, advance: Callable[[int], object]) -> Traces:
    def traces(order: np.ndarray) -> Traces:
        products, row_sums = sum_pairs(x, y._replace(values=y.values[order]), advance)
        return centered_traces(products[1], *row_sums)

    short = len(x.values) <= _ROWS_OF_A_SHORT_TASK  # longer ones use all threads by themselves
    return join(parallel_map(traces, orders) if short else map(traces, orders))


def _sampler(x: Points, y: Points) -> Sampler:
    """Works from the sorted rows, so the draws do not depend on the order of the data."""
    rows = len(x.values)

    def draw(size: int, rng: np.random.Generator) -> Traces:
        orders = np.empty((size, rows), np.int64)
        orders[:, x.order] = rng.permuted(np.tile(y.order, (size, 1)), axis=1)
        return _permuted(x, y, orders, lambda pairs: None)

    work = math.comb(rows, 2) * pair_cost(x, y) + _PER_CALL
    return Sampler(draw, int(_AFFORDABLE / work))
