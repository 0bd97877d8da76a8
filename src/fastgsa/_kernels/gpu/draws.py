"""Draws, from torch's own reductions, scans and searches."""

import torch
from torch import Tensor

from fastgsa._kernels.draws import CAPPING_MARGIN, CAPPING_STEPS

BACKEND = "torch"


def inclusion_probabilities(sizes: Tensor, slopes: Tensor, count: int) -> Tensor:
    weights = sizes * slopes
    share = count / weights.sum(1, True)
    for step in range(CAPPING_STEPS):
        if step:
            share = (count - weights.floor().sum(1, True)) / weights.frac().sum(1, True)
        weights.mul_((CAPPING_MARGIN * share).nan_to_num_(1, 1).clamp_(min=1 if step else 0))
        weights.clamp_(max=1)
    return weights


def systematic_sample(probabilities: Tensor, starts: Tensor, count: int) -> tuple[Tensor, Tensor]:
    points = starts[:, None] + torch.arange(count, device=starts.device)
    groups = torch.searchsorted(probabilities.double().cumsum_(1), points, right=True)
    filled = groups < probabilities.shape[1]
    groups.clamp_(max=probabilities.shape[1] - 1)
    return groups, probabilities.gather(1, groups).double().reciprocal_().where(filled, 0)
