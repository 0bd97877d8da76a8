"""LIME: a linear fit to the scores, weighted towards the masks that keep most of the input."""

import numpy as np

from fastgsa._attribution.designs import Design, Estimate, Space, all_masks_fit, orthogonal_masks
from fastgsa._attribution.regression import (
    by_active_groups,
    check_fit_size,
    least_squares_map,
    paired_stderr,
)

NOISE_TOLERANCE = 0.2

_KERNEL_WIDTH = 0.25


def design(space: Space, n_samples: int | None, rng: np.random.Generator) -> Design:
    masks = orthogonal_masks(space.groups, n_samples, rng=rng)
    check_fit_size(*masks.shape)
    distance = 1 - np.sqrt(masks.mean(1))  # the cosine distance from the mask that keeps all
    weights = np.exp(-0.5 * (distance / _KERNEL_WIDTH) ** 2)
    return Design(masks, all_masks_fit(space.groups, len(masks)), weights)


def estimate(design: Design, scores: np.ndarray, active: np.ndarray, space: Space) -> Estimate:
    assert design.weights is not None
    values, stderr = np.zeros(active.shape), np.zeros(active.shape)
    sampled = np.full(len(design.masks) // 2, not design.complete)
    for rows, groups in by_active_groups(active):
        features = np.column_stack([design.masks[:, groups] - 0.5, np.ones(len(design.masks))])
        solve = least_squares_map(features, design.weights)
        fitted = scores[rows] @ solve.T
        leverage = (features[:, :-1] * solve[:-1].T).sum(1)
        residuals = scores[rows] - fitted @ features.T
        values[np.ix_(rows, groups)] = fitted[:, :-1]
        stderr[np.ix_(rows, groups)] = paired_stderr(solve[:-1], residuals, leverage, sampled)
    return Estimate(values, np.abs(values), stderr)
