"""What a cell scores when it is a random subset of the rows.

That depends on the cell's size m and on y's distribution alone. A class's count in the cell is
hypergeometric; using that, and not its normal limit, keeps floors right for small cells and rare
classes. Each function returns a `Floor`.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from fastgsa._dependence.xi import extremes
from fastgsa._dependence.xi.hypergeometric import (
    group_classes,
    mean_deviations,
    share_distributions,
)
from fastgsa._dependence.xi.interpolation import Floor, interpolated

_NEARLY_EQUAL, _SIMILAR = 1.02, 1.15  # ratios within which classes count as equal in size


def quadratic(rows: int, scale: float = 1.0) -> Floor:
    """Exact, for a squared difference of means: its variance is scale·(1/m − 1/n)·n/(n − 1)."""
    return lambda sizes: np.where(sizes > 0, scale * (rows - sizes) / (rows - 1), 0.0)


def class_deviations(totals: np.ndarray, scale: float) -> Floor:
    """For scale·Σ|q − p|."""
    rows = int(totals.sum())
    members, repeats = group_classes(np.sort(totals), rows, _NEARLY_EQUAL)
    means = partial(mean_deviations, rows, members, scale * repeats)
    return interpolated(rows, means, squared=False)


def class_terms(totals: np.ndarray, term: Callable[..., np.ndarray]) -> Floor:
    """For Σ term(p, q), where the term is about quadratic in q − p."""
    rows = int(totals.sum())
    members, repeats = group_classes(np.sort(totals), rows, _NEARLY_EQUAL)

    def means(sizes: np.ndarray) -> np.ndarray:
        shares, chances = share_distributions(rows, members, sizes)
        return ((chances * term(members[:, None] / rows, shares)).sum(-1) * repeats).sum(-1)

    return interpolated(rows, means, squared=True)


def class_range(totals: np.ndarray) -> Floor:
    """For max(q − p) − min(q − p). It cannot exceed Σ|q − p|, and equals it for two classes."""
    if len(totals) <= 2:
        return class_deviations(totals, 1)
    rows, totals = int(totals.sum()), np.sort(totals)
    if rows <= extremes.SIMULATED_ROWS:
        return _simulated(totals.cumsum(), cumulative=False, both_sides=True)
    members, repeats = group_classes(totals, rows, _SIMILAR)

    def means(sizes: np.ndarray) -> np.ndarray:
        ranges = extremes.class_ranges(rows, members, repeats, sizes)
        return np.minimum(ranges, mean_deviations(rows, members, repeats, sizes))

    return interpolated(rows, means, squared=False)


def cdf_extremes(ends: np.ndarray, *, both_sides: bool) -> Floor:
    """For sup|F_k − F|, or Kuiper's sum, where `ends` counts the rows up to each distinct y.

    The mean of |F_k − F| over some points is exact. The supremum's ratio to it is that of Brownian
    bridges that are seen only at y's distinct values, and shrinks in small cells.
    """
    rows = int(ends[-1])
    if rows <= extremes.SIMULATED_ROWS:
        return _simulated(ends.astype(np.int64), cumulative=True, both_sides=both_sides)
    ratio, points = extremes.bridge_ratio(ends, both_sides)
    weights = np.full(len(points), 1 / len(points))
    varied = 1 - (ends[1:] - ends[:-1]).max(initial=ends[0]) / rows  # off the commonest value

    def means(sizes: np.ndarray) -> np.ndarray:
        informative = np.maximum(np.minimum(sizes, rows - sizes) * varied, 1)
        ratios = 1 + (ratio - 1) * (1 - 0.2 * abs(1 - 2 / rows * sizes) / np.sqrt(informative))
        return ratios * mean_deviations(rows, points, weights, sizes)

    return interpolated(rows, means, squared=False)


def _simulated(ends: np.ndarray, *, cumulative: bool, both_sides: bool) -> Floor:
    means = partial(extremes.simulated_extremes, ends, cumulative, both_sides)
    return interpolated(int(ends[-1]), means, squared=False)
