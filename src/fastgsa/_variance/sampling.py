"""Choosing a few swaps for each pair, with known probabilities."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fastgsa._blackbox.batching import move
from fastgsa._blackbox.native import as_tensor
from fastgsa._kernels.arrays import Array

FIRST_COUNT = 8
_SIZE_FLOOR = 0.1  # a tiny step can still cross a threshold
_PRIOR_DRAWS = 2
_CAPPING_STEPS = 4
_NEWS_SHARE = 0.01
_TOLERATED_SHARE = 0.15  # of the variance between pairs, that sampling may add


class Draw(NamedTuple):
    """The swaps that were sampled for some pairs. All arrays are (pairs, slots)."""

    groups: Tensor
    weights: Tensor  # 1 / inclusion probability, float64; 0 in an empty slot
    sizes: Tensor  # the standardised squared steps

    @classmethod
    def everything(cls, sizes: Tensor) -> "Draw":
        groups = torch.arange(sizes.shape[1], device=sizes.device).expand_as(sizes)
        return cls(groups, (sizes > 0).double(), sizes)


def add_by_group(totals: Array, draw: Draw, *values: Array) -> None:
    """Add the i-th of `values`, (pairs, slots, ...), to `totals[i]`, (groups, ...)."""
    for total, part in zip(as_tensor(totals), map(as_tensor, values), strict=True):
        total.index_put_((draw.groups,), part, accumulate=True)  # deterministic on a GPU too


class SwapSampler:
    """Draws group i of a pair with probability proportional to slope_i x (standardised step)².

    The slopes are learnt from earlier rounds only, so Horvitz-Thompson sums stay unbiased.

    Attributes:
        count: The number of swaps to draw for each pair.
    """

    def __init__(
        self, groups: int, count: int, device: torch.device, *, rotated: bool, broad: bool
    ) -> None:
        """With `rotated`, large components are expected to matter more. With `broad`, the draws
        also serve hidden layers, which may read what the output ignores."""
        self.count = count
        self._rotated, self._learnt_share = rotated, 0.5 if broad else 0.85
        zeros = torch.zeros((7, groups), dtype=torch.float64, device=device)
        self._steps, self._found, self._slopes = zeros[:3]
        self._seen = zeros[3:]  # draws, Σφ², Σsize, Σφ² / π
        self._pairs = self._pairs_learnt = 0
        self._load = self._pairs_sampled = 0.0

    def sizes(self, squared_steps: Tensor, moves: Tensor) -> Tensor:
        """(pairs, groups) float32: squared steps over their running mean, or 0 without a move."""
        self._steps += squared_steps.sum(0)
        self._pairs += len(squared_steps)
        unit = (self._pairs / self._steps).to(squared_steps.dtype).nan_to_num_(0, 0)
        return squared_steps.mul_(unit).float().add_(_SIZE_FLOOR).mul_(moves)

    def draw(self, sizes: Tensor, rng: np.random.Generator) -> Draw:
        """Systematic sampling without replacement."""
        probabilities = _capped(sizes * self._slopes.float(), self.count)
        starts = move(torch.from_numpy(rng.random((len(sizes), 1))), sizes.device)
        points = starts + torch.arange(self.count, device=sizes.device)
        groups = torch.searchsorted(probabilities.double().cumsum_(1), points, right=True)
        filled = groups < sizes.shape[1]
        groups.clamp_(max=sizes.shape[1] - 1)
        weights = probabilities.gather(1, groups).double().reciprocal_().where(filled, 0)
        return Draw(groups, weights, sizes.gather(1, groups))

    def learn(self, terms: Tensor, draw: Draw) -> None:
        """Take in the terms φ² / π of some pairs. Slopes change only at `start_round`."""
        filled = draw.weights > 0
        squares = terms / draw.weights.clamp(min=1)
        add_by_group(
            self._seen, draw, filled.double(), squares, draw.sizes.double() * filled, terms
        )
        self._pairs_learnt += len(terms)
        if draw.groups.shape[1] == self.count:
            self._note_noise(terms, draw)

    def suspect(self, groups: Tensor, squares: Tensor, pairs: int) -> bool:
        """Take in the φ² that a search of `pairs` pairs found. Says whether they were news."""
        known = self.effects()
        second, fourth = (
            torch.zeros_like(known).index_put_((groups,), squares**power / pairs, accumulate=True)
            for power in (1, 2)
        )
        # The best probability for a rare effect follows the root mean square of φ², not its mean.
        self._found = self._found.maximum(fourth.sqrt())
        return bool((second - 2 * known).clamp(min=0).sum() > _NEWS_SHARE * known.sum())

    def effects(self) -> Tensor:
        """(groups,): the expected φ² at a typical step, shrunk towards a common slope."""
        draws, squares, sizes, weighted = self._seen
        prior = self._prior() * weighted.sum() / self._pairs_learnt
        own = (squares / sizes).nan_to_num_(0)
        return ((draws * own + _PRIOR_DRAWS * prior) / (draws + _PRIOR_DRAWS)).maximum(self._found)

    def start_round(self) -> None:
        effects, prior = self.effects(), self._prior()
        learnt = (effects / effects.sum()).nan_to_num_(0)
        explored = 0.7 * prior + 0.3 / len(prior)
        self._slopes = self._learnt_share * learnt + (1 - self._learnt_share) * explored

    def rarely_drawn(self, probability: float) -> Tensor:
        """(groups,): whether a typical step gets a group drawn less often than `probability`."""
        self.start_round()
        return _capped(self._slopes[None].clone(), self.count)[0] < probability

    def _note_noise(self, terms: Tensor, draw: Draw) -> None:
        """Add Hájek's estimate of the variance that sampling gave each pair's total."""
        left = 1 - 1 / draw.weights.clamp(min=1)  # 1 − π
        centre = ((left * terms).sum(1, True) / left.sum(1, True)).nan_to_num_(0)
        self._load += self.count * float((left * (terms - centre).square()).sum())
        self._pairs_sampled += len(terms)

    def adapt_count(self, pair_variance: float) -> None:
        """Take the fewest swaps whose noise is small beside the variance of a pair's total."""
        if not self._load:
            return
        load = self._load / self._pairs_sampled  # the noise at a count of 1, if it falls as 1/count
        between = max(pair_variance - load / self.count, 1e-3 * load / self.count)
        wanted = math.ceil(load / (_TOLERATED_SHARE * between))
        self.count = min(max(wanted, FIRST_COUNT), 2 * self.count, len(self._steps))

    def _prior(self) -> Tensor:
        shares = self._steps if self._rotated else torch.ones_like(self._steps)
        return (shares / shares.sum()).nan_to_num_(0)


def _capped(weights: Tensor, count: int) -> Tensor:
    """Scale each row, in place, towards a sum of `count` with no entry above 1.

    The sum rises to `count` from below, so stopping early only leaves a few slots empty.
    """
    free, rest, scratch = count, weights.sum(1, True), torch.empty_like(weights)
    for step in range(_CAPPING_STEPS):
        if step:
            capped = torch.floor(weights, out=scratch).sum(1, True)
            free, rest = count - capped, torch.frac(weights, out=scratch).sum(1, True)  # type: ignore[assignment]
        # The margin keeps rounding from pushing the sum past the last sampling point.
        weights.mul_((0.99999 * free / rest).nan_to_num_(1, 1).clamp_(min=1 if step else 0))
        weights.clamp_(max=1)
    return weights
