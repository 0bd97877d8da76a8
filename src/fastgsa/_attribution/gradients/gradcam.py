"""Grad-CAM and Grad-CAM++: a layer's channels, weighted by their gradients."""

import math
import threading
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from fastgsa._attribution.gradients.rerouting import CONVOLUTIONS, require
from fastgsa._attribution.gradients.scorer import Scorer

_INTERPOLATION = {3: "linear", 4: "bilinear", 5: "trilinear"}
_SAME_ASPECT = 0.1  # the logarithm of a ratio of aspect ratios


def gradcam(scorer: Scorer, x: Tensor, layer: nn.Module | None) -> Tensor:
    """relu(Σ_k mean(g_k) A_k), for the layer's channels A_k and their gradients g_k."""
    captum = require("captum.attr", "gradcam")
    tap = _Tap(scorer, layer)
    return _enlarged(captum.LayerGradCam(tap.scores, tap).attribute(x, relu_attributions=True), x)


def gradcam_plus_plus(scorer: Scorer, x: Tensor, layer: nn.Module | None) -> Tensor:
    """relu(Σ_k w_k A_k), with w_k = Σ relu(g_k) / (2 + g_k Σ A_k), both sums over positions."""
    tap = _Tap(scorer, layer)
    scores = tap.scores(x)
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

    def __init__(self, scorer: Scorer, layer: nn.Module | None) -> None:
        super().__init__()
        self._score, self._layer = scorer, layer
        self._axes = len(scorer.samples.shape) + 1
        if self._axes not in _INTERPOLATION:
            raise ValueError("Grad-CAM needs inputs with channels and positions; use 'saliency'.")
        self._awaited: Tensor | None = None
        self._has_convolved = False
        scorer.handlers = dict.fromkeys(CONVOLUTIONS, self._convolve)
        if layer is None:
            weights = scorer.runner.weights
            self._kernels = [weight for weight in weights if weight.ndim == self._axes]

    def forward(self, activation: Tensor) -> Tensor:
        self.last = activation.requires_grad_()
        return activation

    def scores(self, x: Tensor) -> Tensor:
        layer, thread = self._layer, threading.get_ident()
        if layer is not None:
            with layer.register_forward_hook(
                lambda _, inputs, out: self._take(out) if threading.get_ident() == thread else out
            ):
                return self._checked(self._score(x))
        if self._kernels:
            # The last convolution to be defined is most often the last to run. Up to there, no
            # graph is needed. If it does not run, the scores have no gradient, and we start again.
            self._awaited = self._kernels[-1]
            with suppress(TypeError):
                return self._checked(self._score(x.detach()))
            self._awaited = None
        return self._checked(self._score(x))

    def _convolve(self, func: Any, x: Tensor, weight: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        shape = self._score.samples.shape
        if not self._has_convolved and x.shape[2:] == shape[:-1] != shape[1:]:
            raise ValueError(
                "inputs has its channels last, which Grad-CAM cannot take. Pass them with channels "
                "first, and a function that permutes them for the model."
            )
        self._has_convolved, activation = True, func(x, weight, *args, **kwargs)
        if self._layer is not None:
            return activation
        if self._awaited is not None and weight.data_ptr() != self._awaited.data_ptr():
            return activation
        offered = self._offer(activation)
        if offered is not activation:
            self._awaited = None
        return offered

    def _take(self, output: Any) -> Any:
        """A named layer's output. That of Swin or ConvNeXt may have its channels last."""
        if isinstance(output, Tensor) and output.ndim == self._axes == 4:
            height, width = self._score.samples.shape[1:]
            first, last = (
                abs(math.log(down * width / (across * height)))
                for down, across in (output.shape[2:], output.shape[1:3])
            )
            if last < _SAME_ASPECT < first:
                return self._offer(output.movedim(3, 1)).movedim(1, 3)
        return self._offer(output)

    def _offer(self, activation: Any) -> Any:
        is_map = isinstance(activation, Tensor) and activation.ndim == self._axes
        if not is_map or activation[0, 0].numel() == 1:  # as in a squeeze-and-excite gate
            return activation
        result = self(activation)
        return result.clone() if result is activation else result  # safe from in-place edits

    def _checked(self, scores: Tensor) -> Tensor:
        if not hasattr(self, "last"):
            raise TypeError(
                "Grad-CAM found no map of channels and positions in the model. Pass a layer= that "
                "returns one, or use 'saliency'."
            )
        return scores


def _enlarged(coarse: Tensor, x: Tensor) -> Tensor:
    """(n, 1, *positions) at the input's size. Channels that will not be summed share it equally."""
    fine = interpolate(coarse.detach(), x.shape[2:], mode=_INTERPOLATION[x.ndim])
    return fine if x.ndim == 4 else (fine / x.shape[1]).expand(x.shape)
