"""The sweep's results, from every cell's whole CDF. `y` is sorted; `orders` says whose it is."""

import numpy as np


def sweep_arguments(y):
    """`below`, `up_to` and `tails`."""
    below, up_to = (np.searchsorted(y, y, side).astype(np.int32) for side in ("left", "right"))
    return below, up_to, np.array([up_to[start:].sum() / len(y) for start in below])


def _cumulative_counts(cells, cell_count, orders, y):
    """(batch, features, cells, n): a cell's rows whose y is at most the i-th smallest."""
    inside = cells[:, orders].transpose(1, 0, 2)[:, :, None] == np.arange(cell_count)[:, None]
    return inside.cumsum(-1)[..., np.searchsorted(y, y, "right") - 1]


def cdf_extremes(cells, cell_count, orders, y):
    counts = _cumulative_counts(cells, cell_count, orders, y)
    gaps = counts * len(y) - np.searchsorted(y, y, "right") * counts[..., -1:]
    return np.stack([gaps.max(-1), -gaps.min(-1)], axis=-1)


def cdf_squares(cells, cell_count, orders, y):
    counts = _cumulative_counts(cells, cell_count, orders, y)
    cdf = np.searchsorted(y, y, "right") / len(y)
    return (counts**2 - 2 * counts * counts[..., -1:] * cdf).sum(-1)
