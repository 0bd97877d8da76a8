"""Runs of equal values."""

import numpy as np


def run_edges(ordered: np.ndarray) -> np.ndarray:
    """(n + 1,) whether a run of the n sorted values starts or ends at each position."""
    edges = np.empty(len(ordered) + 1, bool)
    edges[0] = edges[-1] = True
    np.not_equal(ordered[1:], ordered[:-1], edges[1:-1])
    return edges
