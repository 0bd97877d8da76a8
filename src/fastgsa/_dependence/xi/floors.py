"""What a cell scores when it is a random subset of the rows.

That depends on the cell's size m and on y's distribution alone. A class's count in the cell is
hypergeometric; using that, and not its normal limit, keeps floors right for small cells and rare
classes. Each function returns a `Floor`, which maps sizes to the mean of m·ζ.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

Floor = Callable[[np.ndarray], np.ndarray]

_SIZE_STEP = 1.5  # the ratio of neighbouring sizes at which a floor is worked out
_CLASS_STEP = 1.15  # classes whose sizes are within this ratio are treated as equal
_HALF_WINDOW = 12
_BRIDGES, _BRIDGE_POINTS = 512, 12
_OVERSHOOT = 0.5826  # −ζ(1/2)/√(2π): how far a Gaussian walk's maximum is below Brownian motion's


def quadratic(rows: int, scale: float = 1.0) -> Floor:
    """Exact, for a squared difference of means: its variance is scale·(1/m − 1/n)·n/(n − 1)."""
    return lambda sizes: np.where(sizes > 0, scale * (rows - sizes) / (rows - 1), 0.0)


def class_deviations(totals: np.ndarray, scale: float) -> Floor:
    """For scale·Σ|q − p|."""
    rows, sizes = totals.sum(), _size_grid(totals.sum())
    members, repeats = _class_groups(totals)
    return _interpolated(rows, sizes, scale * _mean_deviation(rows, members, sizes) @ repeats, 0.5)


def class_terms(totals: np.ndarray, term: Callable[..., np.ndarray]) -> Floor:
    """For Σ term(p, q), where the term is about quadratic in q − p."""
    rows, sizes = totals.sum(), _size_grid(totals.sum())
    members, repeats = _class_groups(totals)
    shares, chances = _share_distribution(rows, members, sizes)
    means = (chances * term(members[:, None] / rows, shares)).sum(-1) @ repeats
    return _interpolated(rows, sizes, means, 1)


def class_range(totals: np.ndarray) -> Floor:
    """For max(q − p) − min(q − p).

    The classes are taken as independent, and the range is then widened by √(C/(C − 1)), which in
    the normal limit is exact for two classes and for C equal ones. It cannot exceed Σ|q − p|.
    """
    if len(totals) <= 2:
        return class_deviations(totals, 1)
    rows, sizes = totals.sum(), _size_grid(totals.sum())
    members, repeats = _class_groups(totals)
    shares, chances = _share_distribution(rows, members, sizes)
    gaps = shares - members[:, None] / rows
    means = _mean_maximum(gaps, chances, repeats)
    means += _mean_maximum(-gaps[..., ::-1], chances[..., ::-1], repeats)
    spreads = np.sqrt(totals * (rows - totals.astype(float)))
    means /= np.sqrt(1 - np.square(spreads).sum() / spreads.sum() ** 2)
    # A cell of one row has exactly one class, which is as far from independence as can be.
    p = np.sort(totals) / rows
    means[0] = 1 - np.square(p).sum() + p[-1] - p[-1] * (p[-1] - p[-2])
    means[-1] = means[0] / sizes[-1]
    ceiling = _mean_deviation(rows, members, sizes) @ repeats
    return _interpolated(rows, sizes, np.minimum(means, ceiling), 0.5)


def cdf_extremes(ends: np.ndarray, *, both_sides: bool) -> Floor:
    """For sup|F_k − F|, or Kuiper's sum, where `ends` counts the rows up to each distinct y.

    The mean of |F_k − F| over some points is exact. The supremum's ratio to it comes from fixed
    Brownian bridges that are seen only at y's distinct values, and shrinks in small cells.
    """
    rows, sizes = int(ends[-1]), _size_grid(ends[-1])
    steps = np.arange(1, _BRIDGE_POINTS + 1)
    by_rank = (steps * len(ends) - 1) // _BRIDGE_POINTS
    by_mass = ends.searchsorted((steps * rows // _BRIDGE_POINTS).astype(ends.dtype))
    points = np.unique(np.r_[by_rank, by_mass, np.maximum(by_mass - 1, 0)])
    times = ends[points] / rows
    lengths, hops = np.diff(times, prepend=0)[:, None], np.diff(points, prepend=-1)[:, None]

    normals, exponentials = (draws[..., : len(points), :] for draws in _bridge_draws())
    walks = np.cumsum(normals * np.sqrt(lengths), axis=0)
    bridges = walks - times[:, None] * walks[-1]  # (points, bridges)
    sides = np.stack([bridges, -bridges])
    before = np.roll(sides, 1, axis=1)
    peaks = (sides + before + np.sqrt((sides - before) ** 2 + 2 * lengths * exponentials)) / 2
    peaks = np.where(hops > 1, peaks - _OVERSHOOT * np.sqrt(lengths / hops), 0)
    highest = np.maximum(peaks, sides).max(1)
    ratio = (highest.sum(0) if both_sides else highest.max(0)).mean() / abs(bridges[:-1]).mean()

    varied = 1 - np.diff(ends, prepend=0).max() / rows  # rows outside the commonest value
    informative = np.maximum(np.minimum(sizes, rows - sizes) * varied, 1)
    ratios = 1 + (ratio - 1) * (1 - 0.2 * abs(1 - 2 * sizes / rows) / np.sqrt(informative))
    means = ratios * _mean_deviation(rows, ends[points[:-1]], sizes).mean(-1)
    return _interpolated(rows, sizes, means, 0.5)


@cache
def _bridge_draws() -> tuple[np.ndarray, np.ndarray]:
    rng, shape = np.random.default_rng(0), (3 * _BRIDGE_POINTS, _BRIDGES)
    return rng.normal(size=shape), rng.exponential(size=(2, *shape))


def _size_grid(rows: int) -> np.ndarray:
    """Sizes from 1 to n − 1, dense at both ends."""
    small = np.ceil(_SIZE_STEP ** np.arange(np.log(rows / 2) / np.log(_SIZE_STEP)))
    return np.unique(np.r_[small, rows // 2, rows - small[::2], rows - 1])


def _interpolated(rows: int, grid: np.ndarray, means: np.ndarray, power: float) -> Floor:
    """Interpolate the ratio of the means to (1/m − 1/n)^power, which changes slowly."""
    ratios = means / (1 / grid - 1 / rows) ** power

    def floor(sizes: np.ndarray) -> np.ndarray:
        variances = 1 / np.maximum(sizes, 1) - 1 / rows
        return sizes * np.interp(sizes, grid, ratios) * variances**power

    return floor


def _class_groups(totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A typical size for each group of similar classes, and how many classes it stands for."""
    odds = totals / (totals.sum() - totals + 1)
    _, group, repeats = np.unique(
        np.log(odds) // np.log(_CLASS_STEP), return_inverse=True, return_counts=True
    )
    return np.rint(np.bincount(group, totals) / repeats), repeats


def _chance(count: np.ndarray, rows: int, members: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The hypergeometric probability of `count` members among `sizes` rows; 0 where impossible."""
    others, rest = rows - members, sizes - count
    margins = _log_factorial(np.stack(np.broadcast_arrays(members, others, sizes, rows - sizes)))
    table = _log_factorial(np.stack([count, members - count, rest, others - rest]))
    return np.exp(margins.sum(0) - _log_factorial(rows) - table.sum(0))


def _log_factorial(k: np.ndarray | int) -> np.ndarray:
    """Stirling's series, good to 1e-3. Importing SciPy's would add 0.4 s to a first call."""
    x = np.maximum(k, 1.0)
    series = (x + 0.5) * np.log(x) - x + np.log(2 * np.pi) / 2 + (1 - 1 / (30 * x * x)) / (12 * x)
    return np.where(k < 0, np.inf, series)


def _mean_deviation(rows: int, members: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The mean of |q − p|, (sizes, classes), in closed form."""
    sizes = sizes[:, None]
    count = sizes * members // rows + 1
    others = rows - members - sizes + count
    return 2 * count * others / (rows * sizes) * _chance(count, rows, members, sizes)


def _share_distribution(
    rows: int, members: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Rising values of q and their chances, (sizes, classes, window), thinned in large cells."""
    sizes, members = sizes[:, None, None], members[:, None]
    p = members / rows
    spread = np.sqrt(sizes * p * (1 - p) * (1 - sizes / rows))
    stride = np.ceil(spread * 4.5 / _HALF_WINDOW + 1e-9)
    counts = np.rint(sizes * p) + stride * np.arange(-_HALF_WINDOW, _HALF_WINDOW + 1)
    chances = _chance(counts, rows, members, sizes)
    return np.clip(counts / sizes, 0, 1), chances / chances.sum(-1, keepdims=True)


def _mean_maximum(values: np.ndarray, chances: np.ndarray, repeats: np.ndarray) -> np.ndarray:
    """The mean of the largest of independent variables, each given by rising values and chances."""
    log_cdfs = repeats[:, None] * np.log(np.maximum(chances.cumsum(-1), 1e-30))
    rises = np.diff(
        log_cdfs, prepend=np.log(1e-30) * repeats[:, None] * np.ones((len(values), 1, 1))
    )
    order = np.argsort(values.reshape(len(values), -1), kind="stable")
    values, rises = (np.take_along_axis(a.reshape(order.shape), order, 1) for a in (values, rises))
    joint = np.exp(rises.cumsum(-1) - rises.sum(-1, keepdims=True))
    return (values * np.diff(joint, prepend=0)).sum(-1)
