"""How one batch is handed to a module, or to a function."""

import copy
from collections.abc import Callable
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from fastgsa._blackbox.batching import move
from fastgsa._blackbox.samples import Samples


class FunctionCaller:
    """A function gets what the data was: a tensor, an array or a frame."""

    module = None

    def __init__(self, function: Callable[..., Any], samples: Samples) -> None:
        if not callable(function):
            way_out = "model.predict_proba or model.predict" if hasattr(function, "predict") else ""
            raise TypeError(
                f"model is a {type(function).__name__}, which cannot be called; pass "
                f"{way_out or 'an nn.Module or a function of a batch'}."
            )
        self._function, self._present = function, samples.present
        self.takes_integers = samples.holds_ids
        self.device, self.dtype = samples.first.device, samples.first.dtype
        if not self.dtype.is_floating_point:
            self.dtype = torch.float32 if samples.tensors else torch.float64

    def __call__(self, batch: Tensor, **side_inputs: Any) -> Any:
        return self._function(self._present(batch), **side_inputs)


class ModuleCaller:
    """A module gets a tensor on its own device, and in its own precision unless it takes ids."""

    def __init__(self, module: nn.Module, samples: Samples, at_least_float32: bool) -> None:
        if samples.coded and samples.names:
            raise TypeError(
                f"{samples.name}[{samples.names[samples.coded[0]]!r}] is not numeric, so a module "
                "cannot take it. Encode it, or pass a function that takes the frame."
            )
        tensors = list(chain(module.parameters(), module.buffers()))
        floats = [tensor.dtype for tensor in tensors if tensor.is_floating_point()]
        self.device = (tensors or [samples.first])[0].device
        self.dtype = floats[0] if floats else FunctionCaller(module, samples).dtype
        if at_least_float32 and any(dtype.itemsize < 4 for dtype in [*floats, self.dtype]):
            module, self.dtype = copy.deepcopy(module).float(), torch.float32
        self.module = module
        self.takes_integers = False
        self.channels_last = False
        self.reshapes_views = False

    def __call__(self, batch: Tensor, **side_inputs: Any) -> Any:
        batch = move(batch, self.device)
        if not self.takes_integers:
            batch = batch.to(self.dtype)
        elif batch.dtype != torch.int32:
            batch = batch.long()
        if self.channels_last:
            batch = batch.to(memory_format=torch.channels_last)
        if not self.reshapes_views:
            return self.module(batch, **side_inputs)
        with _ViewAsReshape():
            return self.module(batch, **side_inputs)

    def adapt(self, score: Callable[[], Tensor], samples: Samples) -> Tensor:
        """Find the form of input that the module takes, and return `score()` in that form."""
        whole = not samples.first.is_floating_point()
        embeds = any(isinstance(m, nn.Embedding | nn.EmbeddingBag) for m in self.module.modules())
        self.takes_integers = samples.holds_ids or (whole and embeds and len(samples.shape) < 3)
        try:
            return score()
        except (RuntimeError, IndexError) as error:
            if not whole:
                raise
            self.takes_integers = not self.takes_integers  # counts, not ids; or the reverse
            try:
                return score()
            except (RuntimeError, IndexError):
                raise error from None

    def try_channels_last(self, score: Callable[[], Tensor], expected: Tensor) -> bool:
        """CPU convolutions and pooling run faster on this layout. Keep it if it changes nothing."""
        if self.device.type != "cpu" or self.dtype == torch.float64:
            return False
        if not any(weight.ndim == 4 for weight in self.module.parameters()):
            return False
        expected = expected.double()
        tolerance = min(256 * torch.finfo(self.dtype).eps, 0.05) * float(expected.abs().max())
        self.channels_last = True
        for self.reshapes_views in (False, True):
            try:
                if float((score().double() - expected).abs().max()) <= tolerance:
                    return True
            except Exception:  # it just ran on the plain layout, so the layout is to blame
                continue
        self.channels_last = self.reshapes_views = False
        return False


class _ViewAsReshape(TorchFunctionMode):
    """Lets `x.view(len(x), -1)` after a convolution copy, where it would refuse channels-last."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        try:
            return func(*args, **kwargs or {})
        except RuntimeError:
            if func is not Tensor.view:
                raise
            return func(args[0].contiguous(), *args[1:], **kwargs or {})
