"""Grad-CAM and Grad-CAM++: a layer's channels, weighted by their gradients."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from fastgsa._attribution.gradients.rerouting import CONVOLUTIONS, require
from fastgsa._attribution.gradients.scorer import Scorer

_INTERPOLATION = {3: "linear", 4: "bilinear", 5: "trilinear"}


def gradcam(scorer: Scorer, x: Tensor, layer: nn.Module | None) -> Tensor:
    """relu(Σ_k mean(g_k) A_k), for the layer's channels A_k and their gradients g_k."""
    captum = require("captum.attr", "gradcam")
    with _tapped(scorer, x, layer) as tap:
        coarse = captum.LayerGradCam(tap.scorer, tap).attribute(x, relu_attributions=True)
    return _enlarged(coarse, x)


def gradcam_plus_plus(scorer: Scorer, x: Tensor, layer: nn.Module | None) -> Tensor:
    """relu(Σ_k w_k A_k), with w_k = Σ relu(g_k) / (2 + g_k Σ A_k), both sums over positions."""
    with _tapped(scorer, x, layer) as tap:
        scores = tap.scorer(x)
    (gradient,) = torch.autograd.grad(scores.sum(), tap.last)
    activation, positions = tap.last.detach(), tuple(range(2, x.ndim))
    # The derivation takes A >= 0. A sum below 0, as before a ReLU, could make the divisor vanish.
    totals = activation.sum(positions, keepdim=True).clamp_min(0)
    gradient = gradient.relu()
    weights = (gradient / (2 + gradient * totals)).sum(positions, keepdim=True)
    return _enlarged((weights * activation).sum(1, keepdim=True).relu(), x)


def find_layer(model: nn.Module | None, layer: Any) -> nn.Module | None:
    modules = {} if model is None else dict(model.named_modules())
    if layer is None or (isinstance(layer, nn.Module) and model is None):
        return layer
    if isinstance(layer, str) and layer in modules:
        return modules[layer]
    if any(layer is module for module in modules.values()):
        return layer
    raise ValueError(
        f"layer must be one of the model's modules, or its name in named_modules(); got {layer!r}."
    )


class _Tap(nn.Module):
    """Each candidate activation passes through here, and the last one counts."""

    last: Tensor

    def __init__(self, scorer: Scorer, axes: int) -> None:
        super().__init__()
        self._score, self._axes = scorer.forward, axes

    def forward(self, activation: Tensor) -> Tensor:
        self.last = activation
        return activation

    def offer(self, activation: Any) -> Any:
        is_map = isinstance(activation, Tensor) and activation.ndim == self._axes
        if not is_map or activation[0, 0].numel() == 1:  # as in a squeeze-and-excite gate
            return activation
        result = self(activation)
        return result.clone() if result is activation else result  # safe from in-place edits

    def scorer(self, x: Tensor) -> Tensor:
        scores = self._score(x)
        if not hasattr(self, "last"):
            raise ValueError(
                "Grad-CAM found no map of channels and positions in the model. Pass a layer= that "
                "returns one, or use 'saliency'."
            )
        return scores


@contextmanager
def _tapped(scorer: Scorer, x: Tensor, layer: nn.Module | None) -> Iterator[_Tap]:
    if x.ndim not in _INTERPOLATION:
        raise ValueError("Grad-CAM needs inputs with channels and positions; use 'saliency'.")
    tap, thread = _Tap(scorer, x.ndim), threading.get_ident()
    if layer is None:
        scorer.handlers = dict.fromkeys(
            CONVOLUTIONS, lambda func, *args, **kwargs: tap.offer(func(*args, **kwargs))
        )
        yield tap
        return
    with layer.register_forward_hook(
        lambda module, inputs, out: tap.offer(out) if threading.get_ident() == thread else out
    ):
        yield tap


def _enlarged(coarse: Tensor, x: Tensor) -> Tensor:
    """(n, 1, *positions) at the input's size, in equal parts over the input's channels."""
    fine = interpolate(coarse.detach(), x.shape[2:], mode=_INTERPOLATION[x.ndim])
    return (fine / x.shape[1]).expand(x.shape)
