"""KernelSHAP: Shapley values, as a weighted linear fit that sums to f(x) − f(baseline)."""

import math
from functools import partial
from itertools import combinations

import numpy as np

from fastgsa._attribution.designs import (
    DEFAULT_MASKS,
    Design,
    Estimate,
    Product,
    Space,
    all_masks_fit,
    budget,
)
from fastgsa._attribution.regression import (
    check_fit_size,
    fit_active_groups,
    least_squares_map,
    paired_stderr,
)

NOISE_TOLERANCE = 0.05  # two scores fix the sum of all values

_DEFAULT_MASKS_PER_GROUP = 8


def design(space: Space, n_samples: int | None, rng: np.random.Generator) -> Design:
    """The whole input, then the smallest coalitions in full, then a sample; and complements."""
    d = space.groups
    default = max(DEFAULT_MASKS, _DEFAULT_MASKS_PER_GROUP * d)
    count = budget(d, n_samples, default, least=min(2 * d + 2, 2 ** min(d, 62)))
    check_fit_size(min(count, 2 ** min(d, 62)), d)
    exact, pairs = all_masks_fit(d, count), count // 2 - 1
    sizes = np.arange(1, d // 2 + 1)
    mass = np.where(2 * sizes == d, 0.5, 1) / (sizes * (d - sizes))  # the kernel's, by size
    masks, weights = [np.ones((1, d), bool)], [np.zeros(1)]
    for k in sizes.tolist():
        total = math.comb(d, k) // (2 if 2 * k == d else 1)
        # Single groups are always listed, which makes the fit's solution unique.
        if exact or k == 1 or total <= pairs * mass[k - 1] / mass[k - 1 :].sum():
            masks.append(_coalitions(d, k, total))
            weights.append(np.full(total, mass[k - 1] / total))
            pairs -= total
            continue
        left = np.cumsum(mass[k - 1 :])
        drawn = k + np.searchsorted(left, (np.arange(pairs) + rng.random()) / pairs * left[-1])
        masks.append(rng.permuted(np.arange(d) < drawn[:, None], axis=1))
        weights.append(np.full(pairs, left[-1]) / pairs)
        break
    half = np.concatenate(masks)
    return Design(np.concatenate([half, ~half]), exact, np.tile(np.concatenate(weights), 2))


def _coalitions(d: int, size: int, count: int) -> np.ndarray:
    """The first `count` masks that keep `size` groups. The first half holds no complements."""
    members = np.fromiter(combinations(range(d), size), (np.intp, size), count)
    masks = np.zeros((count, d), bool)
    np.put_along_axis(masks, members.reshape(count, size), True, axis=1)
    return masks


def estimate(design: Design, scores: np.ndarray, active: np.ndarray, space: Space) -> Estimate:
    assert design.weights is not None
    half, sampled = len(design.masks) // 2, 0
    if not design.complete:  # the drawn pairs come last, and share one weight
        is_drawn = (design.weights[:half] == design.weights[-1]) & (design.masks[:half].sum(1) > 1)
        sampled = int(is_drawn.sum())
    gains = scores - scores[:, half, None]  # over the baseline's score
    fit = partial(_shares, design.weights, sampled, space.product)
    return fit_active_groups(fit, design.masks, gains, active)


def _shares(
    weights: np.ndarray, sampled: int, product: Product, masks: np.ndarray, gains: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Share the total equally, and fit departures from that. The last is minus the others' sum."""
    kept = masks.astype(float)
    equal_share = gains[:, :1] / masks.shape[1]
    responses = gains - equal_share * masks.sum(1)
    features = kept[:, :-1] - kept[:, -1:]
    solve = least_squares_map(features, weights, product)
    influence = np.concatenate([solve, -solve.sum(0, keepdims=True)])
    departures = product(responses, influence.T)
    if not sampled:
        return equal_share + departures, np.zeros(departures.shape)
    responses -= product(departures, kept.T)
    leverage = np.einsum("pk,kp->p", features, solve)
    return equal_share + departures, paired_stderr(influence, responses, leverage, sampled, product)
