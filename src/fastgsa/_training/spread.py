"""The squared distance of replicas from their mean, with a hand-written gradient."""

from collections.abc import Sequence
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

    Both passes work from the offsets θ_r − θ_1, one parameter at a time, which is faster than
    keeping them. Each gradient owns its storage, so that autograd adds the loss's to it in place.
    """

    @staticmethod
    def forward(ctx: Any, copies: Copies, *inputs: Tensor) -> Tensor:
        ctx.copies = copies  # save_for_backward would refuse Embedding(max_norm=)'s later edits
        apart, together = [], []
        for parameter in copies:
            total, *others = offsets = [offset.flatten() for offset in _offsets(parameter)]
            apart += [torch.vdot(offset, offset) for offset in offsets]
            for offset in others:
                total += offset
            together.append(torch.vdot(total, total))
        return (torch.stack(apart).sum() - torch.stack(together).sum() / len(copies[0])).real

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        factor, gradients = 2 * gradient, []
        share = -factor / len(ctx.copies[0])
        for parameter in ctx.copies:
            offsets = _offsets(parameter)
            of_first = offsets[0] * share
            for offset in offsets[1:]:
                of_first.addcmul_(offset, share)
            gradients += [of_first, *(of_first.addcmul(offset, factor) for offset in offsets)]
        return None, *gradients


def _offsets(parameter: Sequence[Tensor]) -> list[Tensor]:
    """θ_r − θ_1 for each later replica, in float32 at least."""
    first = parameter[0].to(torch.promote_types(parameter[0].dtype, torch.float32))
    return [other - first for other in parameter[1:]]
