"""Weighted least squares on masks that come in complementary pairs."""

from collections.abc import Callable

import numpy as np

from fastgsa._attribution.designs import Estimate, Product

MAX_FIT_ENTRIES = 2**27  # masks x groups; a fit holds a few float64 matrices of that size


def check_fit_size(masks: int, groups: int) -> None:
    if masks * groups > MAX_FIT_ENTRIES:
        raise ValueError(
            f"{masks:,} masks of {groups:,} groups exceed the limit of {MAX_FIT_ENTRIES:,} entries "
            "for a regression. Pass fewer groups, a smaller n_samples, or method='hsic'."
        )


def fit_active_groups(
    fit: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]],
    masks: np.ndarray,
    scores: np.ndarray,
    active: np.ndarray,
) -> Estimate:
    """Run `fit(masks, scores)`, which gives values and errors, on each sample's active groups."""
    if active.all():
        values, stderr = fit(masks, scores)
        return Estimate(values, np.abs(values), stderr)
    rows_of: dict[bytes, list[int]] = {}
    for row, flags in enumerate(active):
        rows_of.setdefault(flags.tobytes(), []).append(row)
    values, stderr = np.zeros((2, *active.shape))
    for rows in map(np.array, rows_of.values()):
        if len(groups := active[rows[0]].nonzero()[0]):
            where = rows[:, None], groups
            values[where], stderr[where] = fit(masks[:, groups], scores[rows])
    return Estimate(values, np.abs(values), stderr)


def least_squares_map(features: np.ndarray, weights: np.ndarray, product: Product) -> np.ndarray:
    """The matrix (k, p) that takes p responses to the k coefficients of `features` (p, k)."""
    weighted = features.T * weights
    return product(np.linalg.inv(product(weighted, features)), weighted)


def paired_stderr(
    influence: np.ndarray,
    residuals: np.ndarray,
    leverage: np.ndarray,
    sampled: int,
    product: Product,
) -> np.ndarray:
    """Sandwich standard errors (n, k), with a mask and its complement as one observation.

    Args:
        influence: (k, p), how each response moves each coefficient.
        residuals: (n, p).
        leverage: (p,) how far each response pulls its own fit, which shrinks its residual.
        sampled: How many pairs, the last ones, were drawn at random. Others add no sampling error.
        product: The matrix product.
    """
    half = len(leverage) // 2
    first, second = slice(half - sampled, half), slice(2 * half - sampled, None)
    root = np.sqrt(np.maximum(1 - leverage[first] - leverage[second], 1 / half))
    a, b = (influence[:, first] / root).T, (influence[:, second] / root).T
    r, s = residuals[:, first], residuals[:, second]
    variance = product(r * r, a * a) + product(r * s, 2 * a * b) + product(s * s, b * b)
    return np.sqrt(np.maximum(variance, 0))
