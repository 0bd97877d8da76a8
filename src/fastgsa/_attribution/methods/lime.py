"""LIME: a linear fit to the scores, weighted towards the masks that keep most of the input."""

from functools import partial

import numpy as np

from fastgsa._attribution.designs import (
    Design,
    Estimate,
    Product,
    Space,
    all_masks_fit,
    orthogonal_count,
    orthogonal_masks,
)
from fastgsa._attribution.regression import (
    check_fit_size,
    fit_active_groups,
    least_squares_map,
    paired_stderr,
)

NOISE_TOLERANCE = 0.2

_KERNEL_WIDTH = 0.25


def design(space: Space, n_samples: int | None, rng: np.random.Generator) -> Design:
    check_fit_size(orthogonal_count(space.groups, n_samples), space.groups)
    masks = orthogonal_masks(space.groups, n_samples, rng=rng)
    distance = 1 - np.sqrt(masks.sum(1) / space.groups)  # by cosine, from the mask that keeps all
    weights = np.exp(-0.5 * (distance / _KERNEL_WIDTH) ** 2)
    return Design(masks, all_masks_fit(space.groups, len(masks)), weights)


def estimate(design: Design, scores: np.ndarray, active: np.ndarray, space: Space) -> Estimate:
    return fit_active_groups(partial(_slopes, design, space.product), design.masks, scores, active)


def _slopes(
    design: Design, product: Product, masks: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    assert design.weights is not None
    features = np.ones((len(masks), masks.shape[1] + 1))  # the last is the intercept
    features[:, :-1] = masks - 0.5
    solve = least_squares_map(features, design.weights, product)
    fitted = product(scores, solve.T)
    slopes = fitted[:, :-1].copy()
    if design.complete:
        return slopes, np.zeros(slopes.shape)
    leverage = np.einsum("pk,kp->p", features[:, :-1], solve[:-1])
    residuals = product(fitted, features.T)
    residuals -= scores
    return slopes, paired_stderr(solve[:-1], residuals, leverage, len(masks) // 2, product)
