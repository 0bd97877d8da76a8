"""The Xi method straight from its definition."""

import numpy as np

from tests.kernels.references.cells import cells_of


def label_distance(measure, y, inside):
    p, q = (np.array([np.mean(part == c) for c in np.unique(y)]) for part in (y, inside))
    return {
        "l1": np.abs(p - q).sum(),
        "l2": ((p - q) ** 2).sum(),
        "kuiper": (p - q).max() - (p - q).min(),
        "kl": sum(b * np.log(b / a) for a, b in zip(p, q, strict=True) if b),
        "hellinger": 1 - np.sqrt(p * q).sum(),
    }[measure]


def number_distance(measure, y, inside):
    overall, own = ((part[:, None] <= y).mean(0) for part in (y, inside))
    return {
        "ks": np.abs(own - overall).max(),
        "kuiper": (own - overall).max() + (overall - own).max(),
        "cvm": ((own - overall) ** 2).mean() / (overall * (1 - overall)).mean(),
        "variance": (inside.mean() - y.mean()) ** 2 / y.var(),
    }[measure]


def xi_of_cells(distance, measure, cells, y):
    return sum(np.mean(cells == k) * distance(measure, y, y[cells == k]) for k in np.unique(cells))


def xi_classif(X, y, measure, partitions):
    return np.array([xi_of_cells(label_distance, measure, cells_of(x, partitions), y) for x in X.T])


def xi_regression(X, y, measure, partitions):
    if measure == "delta":
        return xi_classif(X, cells_of(y, partitions), "l1", partitions) / 2
    cells = [cells_of(x, partitions) for x in X.T]
    return np.array([xi_of_cells(number_distance, measure, c, y) for c in cells])
