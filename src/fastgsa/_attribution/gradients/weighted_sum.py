"""One weighted sum of a forward pass, as a module that zennit's rules can hook."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from fastgsa._attribution.gradients.rerouting import require


class WeightedSum(nn.Module):
    """`linear(x, weight)`, whose relevance goes back to `x` in proportion to the terms.

    Args:
        linear: A linear function of `x`, without a bias.
        weight: Its weights, if it has any.
        positive: Whether only the positive terms count, which is the z⁺-rule.
        x: The input that it is about to get.
    """

    def __init__(
        self, linear: Callable[..., Tensor], weight: Tensor | None, positive: bool, x: Tensor
    ):
        super().__init__()
        self.linear = linear
        self.weight = None if weight is None else nn.Parameter(weight, requires_grad=False)
        self._rules = require("zennit.rules", "LRP")
        self._termless: Tensor | None = None
        # After a ReLU, the z⁺-rule is the plain one on the positive weights, at half the work.
        self._clamps = positive and bool(x.detach().min() >= 0)
        rule = self._rules.ZPlus if positive and not self._clamps else self._rules.Norm
        self._rule = rule(self._skip_zeros)
        self._by_terms, self._rule.backward = self._rule.backward, self._backward
        self._handles = self._rule.register(self)

    def forward(self, x: Tensor) -> Tensor:
        return self.linear(x, self.weight)

    def release(self) -> None:
        """Free the activations now: hooks and graph form cycles, which would wait for the GC."""
        self._handles.remove()
        self.weight = self._termless = None

    def _backward(self, module: nn.Module, inputs: Any, outputs: tuple[Tensor]) -> tuple[Tensor]:
        if self._clamps and self.weight is not None:
            self.weight = nn.Parameter(self.weight.clamp(min=0), requires_grad=False)
        (relevance,) = self._by_terms(module, inputs, outputs)
        # A unit that fires on its bias alone, over a black patch say, has no terms to go by.
        # Its inputs share its relevance equally, or that would be lost.
        if self._termless is not None and (orphaned := outputs[0] * self._termless).any():
            flat = self._rules.Flat(self._skip_zeros)
            flat.stored_tensors = self._rule.stored_tensors
            relevance = relevance + flat.backward(module, inputs, (orphaned,))[0]
        return (relevance,)

    def _skip_zeros(self, z: Tensor) -> Tensor:
        """The divisors, with no stabiliser to absorb relevance."""
        if z.count_nonzero() == z.numel():
            return z
        self._termless = z == 0
        return z.masked_fill(self._termless, torch.inf)
