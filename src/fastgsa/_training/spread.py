"""The squared distance of replicas from their mean, with a hand-written gradient."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, TypeAlias

import torch
from torch import Tensor

Copies: TypeAlias = Sequence[Sequence[Tensor]]  # for each parameter, one tensor per replica


def spread(copies: Copies) -> Tensor:
    """Σ ‖θ_r − θ̄‖²."""
    return _Spread.apply(copies, *chain.from_iterable(copies))


class _Spread(torch.autograd.Function):
    """The gradient is 2(θ_r − θ̄): the part through θ̄ vanishes, since the deviations sum to 0.

    Both passes work the deviations out, which is faster than writing them to fresh memory. Each
    gradient owns its storage, so that autograd adds the loss's gradient to it in place.
    """

    @staticmethod
    def forward(ctx: Any, copies: Copies, *inputs: Tensor) -> Tensor:
        ctx.copies = copies  # save_for_backward would refuse Embedding(max_norm=)'s later edits
        flat = (deviation.flatten() for deviation in _deviations(copies))
        return torch.stack([torch.vdot(values, values) for values in flat]).sum().real

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        factor = 2 * gradient
        return None, *(deviation.mul_(factor) for deviation in _deviations(ctx.copies))


def _deviations(copies: Copies) -> Iterator[Tensor]:
    """Each θ_r − θ̄, in float32 at least. One parameter at a time stays in cache."""
    for first, second, *others in copies:
        total = first.to(torch.promote_types(first.dtype, torch.float32)) + second
        for other in others:
            total += other
        for copy in (first, second, *others):
            yield torch.sub(copy, total, alpha=1 / (2 + len(others)))
