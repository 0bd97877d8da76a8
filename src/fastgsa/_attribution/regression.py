"""Weighted least squares on masks that come in complementary pairs."""

from collections.abc import Iterator

import numpy as np

MAX_FIT_ENTRIES = 2**27  # masks x groups; a fit holds a few float64 matrices of that size


def check_fit_size(masks: int, groups: int) -> None:
    if masks * groups > MAX_FIT_ENTRIES:
        raise ValueError(
            f"{masks:,} masks of {groups:,} groups exceed the limit of {MAX_FIT_ENTRIES:,} entries "
            "for a regression. Pass fewer groups, a smaller n_samples, or method='hsic'."
        )


def by_active_groups(active: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The samples that share a set of active groups, with that set. Empty sets are skipped."""
    rows_of: dict[bytes, list[int]] = {}
    for row, flags in enumerate(active):
        rows_of.setdefault(flags.tobytes(), []).append(row)
    for rows in rows_of.values():
        if active[rows[0]].any():
            yield np.array(rows), np.flatnonzero(active[rows[0]])


def least_squares_map(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The matrix (k, p) that takes p responses to the k coefficients of `features` (p, k)."""
    weighted = features.T * weights
    return np.linalg.solve(weighted @ features, weighted)


def paired_stderr(
    influence: np.ndarray, residuals: np.ndarray, leverage: np.ndarray, sampled: np.ndarray
) -> np.ndarray:
    """Sandwich standard errors (n, k), with a mask and its complement as one observation.

    Args:
        influence: (k, p), how each response moves each coefficient.
        residuals: (n, p).
        leverage: (p,) how far each response pulls its own fit, which shrinks its residual.
        sampled: (p / 2,) which pairs were drawn at random. The others add no sampling error.
    """
    half = len(sampled)
    first, second = np.flatnonzero(sampled), half + np.flatnonzero(sampled)
    room = np.maximum(1 - leverage[first] - leverage[second], 1 / half)
    a, b = influence[:, first].T, influence[:, second].T
    r, s = residuals[:, first], residuals[:, second]
    variance = (r * r / room) @ (a * a) + (2 * r * s / room) @ (a * b) + (s * s / room) @ (b * b)
    return np.sqrt(np.maximum(variance, 0))
