"""The squared distance of replicas from their mean, with a hand-written gradient."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable


def spread(copies: Sequence[Sequence[Tensor]]) -> Tensor:
    """Σ ‖θ_r − θ̄‖², given each parameter's copies, one for each replica."""
    return _Spread.apply(len(copies[0]), *(copy for parameter in copies for copy in parameter))


class _Spread(torch.autograd.Function):
    """The gradient is 2(θ_r − θ̄): the part through θ̄ vanishes, since the deviations sum to 0."""

    @staticmethod
    def forward(ctx: Any, replicas: int, *tensors: Tensor) -> Tensor:
        deviations, norms = [], []
        for start in range(0, len(tensors), replicas):  # one parameter at a time stays in cache
            stacked = torch.stack(tensors[start : start + replicas])  # (replicas, *shape)
            stacked = stacked.to(torch.promote_types(stacked.dtype, torch.float32))
            deviations.append(stacked.sub_(stacked.sum(0), alpha=1 / replicas))
            norms.append(torch.linalg.vector_norm(stacked))
        ctx.save_for_backward(*deviations)
        return torch.stack(norms).square().sum()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        factor = 2 * gradient
        return None, *(row for deviations in ctx.saved_tensors for row in deviations * factor)
