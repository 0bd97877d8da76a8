"""The Xi method in plain NumPy, one column at a time: sort, `searchsorted`, `bincount`.

It assumes distinct values, and gives no floor. What depends on y alone is worked out once.
"""

from collections.abc import Callable

import numpy as np

Scorer = Callable[[np.ndarray], float]


def cells_of(column: np.ndarray, partitions: int) -> np.ndarray:
    column = np.ascontiguousarray(column)
    firsts = (2 * len(column) * np.arange(1, partitions) + partitions - 1) // (2 * partitions)
    return np.sort(column)[firsts].searchsorted(column, "right")


def label_scorer(labels: np.ndarray, measure: str, partitions: int) -> Scorer:
    p = np.bincount(labels) / len(labels)
    distance = {
        "l1": lambda q: np.abs(q - p).sum(1),
        "l2": lambda q: np.square(q - p).sum(1),
        "kuiper": lambda q: np.ptp(q - p, axis=1),
        "kl": lambda q: (q * np.log(np.maximum(q / p, 1e-300))).sum(1),
        "hellinger": lambda q: 1 - np.sqrt(p * q).sum(1),
        "delta": lambda q: np.abs(q - p).sum(1) / 2,
    }[measure]

    def score(column: np.ndarray) -> float:
        pairs = cells_of(column, partitions) * len(p) + labels
        counts = np.bincount(pairs, minlength=partitions * len(p)).reshape(partitions, -1)
        sizes = counts.sum(1)
        return sizes @ distance(counts / sizes[:, None]) / len(labels)

    return score


def number_scorer(y: np.ndarray, measure: str, partitions: int) -> Scorer:
    if measure == "delta":
        return label_scorer(cells_of(y, partitions), measure, partitions)
    if measure != "variance":
        return _cdf_scorer(y, measure, partitions)
    standardised = (y - y.mean()) / y.std()

    def score(column: np.ndarray) -> float:
        cells = cells_of(column, partitions)
        return (np.bincount(cells, standardised) ** 2 / np.bincount(cells)).sum() / len(y)

    return score


def _cdf_scorer(y: np.ndarray, measure: str, partitions: int) -> Scorer:
    rows, order = len(y), np.argsort(y)
    counter = np.arange(1, rows + 1)
    cdf = counter / rows
    tails, squares, spread = np.cumsum(cdf[::-1])[::-1], cdf @ cdf, cdf @ (1 - cdf)

    def score(column: np.ndarray) -> float:
        cells = cells_of(column, partitions).astype(np.uint8)[order]
        places = np.argsort(cells, kind="stable")  # a radix sort: by cell, then by y
        sizes = np.bincount(cells)
        starts = np.cumsum(sizes) - sizes
        counts = counter - starts.repeat(sizes)
        if measure == "cvm":
            own = np.add.reduceat((2.0 * counts - 1) * (rows - places), starts) / sizes
            return (own.sum() - 2 * tails.sum() + rows * squares) / (spread * rows)
        gaps = counts / sizes.repeat(sizes) - cdf[places]
        above = np.maximum.reduceat(gaps, starts)
        below = 1 / sizes - 1 / rows - np.minimum.reduceat(gaps, starts)
        return sizes @ (np.maximum(above, below) if measure == "ks" else above + below) / rows

    return score
