"""The methods that take one backward pass for each sample."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from fastgsa._attribution.gradients.relevance import Relevance, Rule
from fastgsa._attribution.gradients.rerouting import HandOn, require
from fastgsa._attribution.gradients.scorer import Scorer

_LOST_RELEVANCE = 1e-4  # the share that rounding may cost


def saliency(scorer: Scorer, x: Tensor) -> Tensor:
    return scorer.captum("Saliency", "saliency").attribute(x)


def gradient_input(scorer: Scorer, x: Tensor) -> Tensor:
    return scorer.captum("InputXGradient", "gradient_input").attribute(x)


def guided_backprop(scorer: Scorer, x: Tensor) -> Tensor:
    return _with_relu_rule(scorer, x, guided=True)


def deconvnet(scorer: Scorer, x: Tensor) -> Tensor:
    return _with_relu_rule(scorer, x, guided=False)


def lrp(scorer: Scorer, x: Tensor, rule: Rule = "z+ in convolutions") -> Tensor:
    """Each value's share of the score. Refuses a model on which the shares do not add up."""
    relevance, lost = _relevance(scorer, x, rule)
    if (again := ~(lost <= _LOST_RELEVANCE)).any():
        # Large relevances of both signs cancel, and float32 then loses their sum.
        exact = scorer.in_float64(again)
        rows = x[again].detach().double().requires_grad_()
        relevance[again], lost = _relevance(exact, rows, rule)
    if not (worst := lost.max()) <= _LOST_RELEVANCE:
        deep = "" if rule != "z" else ", or the model is too deep for this rule and needs rule='z+'"
        raise ValueError(
            f"LRP does not conserve relevance on this model: the total is off by {worst:.2g} times "
            f"the score. An operation has no rule{deep}. 'integrated_gradients' needs no rules."
        )
    return relevance


def _relevance(scorer: Scorer, x: Tensor, rule: Rule) -> tuple[Tensor, Tensor]:
    """The float64 relevance of `x`, and for each row how far off its total is, as a share."""
    propagation = Relevance(rule)
    scorer.handlers = propagation.handlers()
    try:
        (shares,) = torch.autograd.grad(scorer(x).sum(), x)
    finally:
        propagation.release()
    shares = shares.double().reshape(len(x), -1)
    lost = (shares.sum(1) - 1).abs().masked_fill(scorer.scores == 0, 0)
    return (shares * scorer.scores[:, None]).view(x.shape), lost


def _with_relu_rule(scorer: Scorer, x: Tensor, guided: bool) -> Tensor:
    """Each ReLU passes on positive gradients only; if `guided`, only where it was active, too."""
    rule = require("zennit.rules", "guided_backprop or deconvnet").ReLUDeconvNet()
    seen = False

    def relu(func: Any, x: Tensor, **kwargs: Any) -> Tensor:
        nonlocal seen
        seen, function = True, partial(func, **kwargs)
        result = function(x) if guided else HandOn.apply(x, function)
        result.register_hook(lambda gradient: rule.backward(None, None, (gradient,))[0])
        return result

    scorer.handlers = {"relu": relu}
    (gradient,) = torch.autograd.grad(scorer(x).sum(), x)
    if not seen:
        raise ValueError(
            "model applies no ReLU, so this method would be the plain gradient; use 'saliency'."
        )
    return gradient
