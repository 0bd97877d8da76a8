"""The HSIC of each mask column with the scores, its standard error, and pair interactions."""

import math
from functools import cached_property

import numpy as np

from fastgsa._attribution.regression import check_fit_size
from fastgsa._kernels.median_distance import median_distance
from fastgsa._kernels.threads import spans

_GRAM_TOLERANCE = 1e-13
_BLOCK_VALUES = 1_000_000
_ROUNDING = 1e-12
_TIE = 1e-9


def score_features(scores: np.ndarray) -> np.ndarray:
    """F (rank, p) with FᵀF = HLH, for the Gaussian Gram matrix L of one sample's scores.

    A pivoted Cholesky factor: its rank is about 20, so nothing of size p x p is formed.
    """
    ordered = np.sort(scores)
    # Scores that differ only by rounding are ties, so that a shift does not move the median.
    steps = np.flatnonzero(np.diff(ordered) > _TIE * (ordered[-1] - ordered[0])) + 1
    edges = np.concatenate([[0], steps, [len(scores)]])
    median = median_distance(ordered[edges[:-1]], np.diff(edges))
    if median == 0:
        return np.zeros((1, len(scores)))
    # The median alone would promote a negligible group when most scores are nearly equal.
    scaled = scores / median
    scaled /= max(1, scaled.std() / 2) * math.sqrt(2)
    factor, rank = np.empty((32, len(scores))), 0
    unexplained = np.ones(len(scores))
    while unexplained[pivot := unexplained.argmax()] > _GRAM_TOLERANCE:
        if rank == len(factor):
            factor = np.concatenate([factor, factor])
        column = np.exp(-np.square(scaled - scaled[pivot])) - factor[:rank, pivot] @ factor[:rank]
        factor[rank] = column / math.sqrt(unexplained[pivot])
        unexplained -= np.square(factor[rank])
        unexplained[pivot] = 0
        rank += 1
    return factor[:rank] - factor[:rank].mean(1, keepdims=True)


class MaskSigns:
    """s = 2m − 1 for binary masks (p, d), and the statistics that set it against scores."""

    def __init__(self, masks: np.ndarray) -> None:
        self.count, self.groups = masks.shape
        self._masks = masks
        self._blocks = spans(self.count, max(1, _BLOCK_VALUES // self.groups))
        self._only_block = masks * 2.0 - 1 if len(self._blocks) == 1 else None

    def _signs(self, block: slice) -> np.ndarray:
        return self._masks[block] * 2.0 - 1 if self._only_block is None else self._only_block

    def project(self, rows: np.ndarray) -> np.ndarray:
        """The mean of s_i times each of `rows` (k, p): (k, d)."""
        return sum(rows[:, block] @ self._signs(block) for block in self._blocks) / self.count

    def expand(self, effects: np.ndarray) -> np.ndarray:
        """What the main effects (k, d) add up to under each mask: (k, p)."""
        return np.hstack([effects @ self._signs(block).T for block in self._blocks])

    def pair_means(self, row: np.ndarray) -> np.ndarray:
        """The mean of s_i · s_j times `row` (p,): (d, d), with a zero diagonal."""
        means = np.zeros((self.groups, self.groups))
        for block in self._blocks:
            signs = self._signs(block)
            means += (signs.T * row[block]) @ signs
        np.fill_diagonal(means, 0)
        return (means + means.T) / (2 * self.count)

    def effect_interactions(self, scores: np.ndarray) -> np.ndarray:
        """The coefficient of each s_i · s_j in centred scores (p,): (d, d)."""
        if self._main_effects is None:
            return self.pair_means(scores)
        # Other masks would pass main effects off as interactions, so those are taken out first.
        basis, variances = self._main_effects
        means = self.pair_means(scores - basis @ (scores @ basis))
        scale = np.divide(1, variances, out=np.zeros(self.groups), where=variances > 0)
        return means * np.outer(scale, scale)

    @cached_property
    def _main_effects(self) -> tuple[np.ndarray, np.ndarray] | None:
        """An orthonormal basis of the centred signs, and their variances; None if not needed."""
        if self.orthogonal_pairs() is not None:
            return None
        check_fit_size(self.count, self.groups)
        signs = 2 * (self._masks - self._masks.mean(0))
        basis, sizes, _ = np.linalg.svd(signs, full_matrices=False)
        return basis[:, sizes > _TIE * sizes[0]], signs.var(0)

    def hsic_interactions(self, scores: np.ndarray) -> np.ndarray:
        """(Hq)ᵀ L (Hq) / 4(p − 1)² with q = s_i · s_j: (d, d)."""
        squares = sum(self.pair_means(feature) ** 2 for feature in score_features(scores))
        return squares * (self.count / (self.count - 1)) ** 2 / 4

    def orthogonal_pairs(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The rows of each mask and of its complement, if the masks are such pairs, orthogonal."""
        masks = self._masks
        keys = np.packbits(masks ^ masks[:, :1], axis=1)  # the same for a mask and its complement
        order = np.lexsort([masks[:, 0], *keys.T])
        first, second = order[~masks[order, 0]], order[masks[order, 0]]
        if not np.array_equal(keys[first], keys[second]):
            return None
        probe = np.cos(np.arange(self.groups))[None]  # SᵀS = pI leaves any vector as it is
        return (first, second) if np.allclose(self.project(self.expand(probe)), probe) else None


def signed_index(
    signs: MaskSigns, scores: np.ndarray, pairs: tuple[np.ndarray, np.ndarray] | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The signed index, the index, and the first's standard error, for centred scores (p,)."""
    scale = np.abs(scores).max()
    rows = np.vstack([score_features(scores), scores / (scale or 1)])
    effects = signs.project(rows)  # (rank + 1, d); the last row is Cov(s_i, y)
    norms = np.square(effects[:-1]).sum(0)

    # The covariance of the sampling error in a column of `effects`.
    if pairs is None:
        noise = rows @ rows.T / signs.count**2
        explained = effects / math.sqrt(signs.count)  # a column's own effect is not noise
        share = np.ones(signs.groups)
    else:
        # Between a mask and its complement, only effects of odd order differ.
        residuals = rows - signs.expand(effects)
        odd = (residuals[:, pairs[0]] - residuals[:, pairs[1]]) / 2
        noise = odd @ odd.T / (len(pairs[0]) * max(len(pairs[0]) - signs.groups, 1))
        explained, share = np.zeros_like(effects), _share_of_other_triples(norms)

    # ‖a + e‖² has the variance 4aᵀΣa + 2 tr Σ², and the estimated a overstates aᵀΣa by tr Σ².
    a, spread = effects[:-1], noise[:-1, :-1]
    linear = share * (a * (spread @ a)).sum(0) - np.square((a * explained[:-1]).sum(0))
    quadratic = share**2 * np.square(spread).sum()
    variance = np.maximum(4 * linear - 2 * quadratic, quadratic)
    covariance = effects[-1]
    covariance_noise = np.maximum(share * noise[-1, -1] - explained[-1] ** 2, _ROUNDING**2)
    doubt = np.exp(-0.5 * covariance**2 / covariance_noise)  # about the variance of the sign
    variance += doubt * norms**2

    factor = (signs.count / (signs.count - 1)) ** 2 / 2
    direction = np.where(np.abs(covariance) > _ROUNDING, np.sign(covariance), 0)
    return direction * norms * factor, norms * factor, np.sqrt(variance) * factor


def _share_of_other_triples(strengths: np.ndarray) -> np.ndarray:
    """For each group, how much of the odd residual can leak into its main effect.

    A triple's interaction is orthogonal to its own members, and leaks only into other groups.
    Triples are taken to be as strong as the product of their members. That rule is rough, and the
    bandwidth has noise of its own: discounting only two thirds matches the spread over seeds.
    """
    h = strengths / (strengths.max() or 1)
    others, other_squares = h.sum() - h, (h * h).sum() - h * h
    with_group = h * (others**2 - other_squares) / 2
    own = np.clip(3 * with_group / max(with_group.sum(), _ROUNDING), 0, 1)
    return 1 - own * 2 / 3
