"""How one batch is handed to a module, or to a function."""

import copy
from collections.abc import Callable
from contextlib import suppress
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
    takes_bytes = False
    default_device: torch.device | None = None  # for the model's own new tensors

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

    default_device: torch.device | None = None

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
            module, self.dtype = _float32_copy(module), torch.float32
        self._has_weights = bool(floats)
        self.module = module
        self.takes_integers = self.takes_bytes = False
        self.channels_last = False
        self.reshapes_views = False

    def __call__(self, batch: Tensor, **side_inputs: Any) -> Any:
        batch = move(batch, self.device)
        if self.takes_bytes:
            batch = (batch.round().clamp_(0, 255) if batch.is_floating_point() else batch).byte()
        elif not self.takes_integers:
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
        forms = [(self.takes_integers, self.dtype)]
        if whole:  # counts, not ids; or the reverse
            forms.append((not self.takes_integers, self.dtype))
        if not self._has_weights and self.dtype != torch.float32:  # frozen or quantised ones hide
            forms.append((False, torch.float32))
        errors = []
        for self.takes_integers, self.dtype in forms:
            try:
                scores = score()
            except (RuntimeError, IndexError) as error:
                errors.append(error)
                continue
            is_bytes = samples.first.dtype == torch.uint8 and not self.takes_integers
            return self._try_bytes(score, scores) if is_bytes else scores
        raise errors[0]

    def _try_bytes(self, score: Callable[[], Tensor], from_floats: Tensor) -> Tensor:
        """Keep bytes for a module that tells them from floats, as torchvision's transforms do."""
        self.takes_bytes = True
        with suppress(Exception):  # most layers refuse bytes
            if not torch.allclose((scores := score()).double(), from_floats.double(), 1e-3):
                return scores
        self.takes_bytes = False
        return from_floats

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


def _float32_copy(module: nn.Module) -> nn.Module:
    # deepcopy refuses tensors with a graph, such as weight_norm leaves on its modules.
    kept = (value for part in module.modules() for value in vars(part).values())
    memo = {id(t): t.detach() for t in kept if isinstance(t, Tensor) and not t.is_leaf}
    return copy.deepcopy(module, memo).float()


class _ViewAsReshape(TorchFunctionMode):
    """Lets `x.view(len(x), -1)` after a convolution copy, where it would refuse channels-last."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        try:
            return func(*args, **kwargs or {})
        except RuntimeError:
            if func is not Tensor.view:
                raise
            return func(args[0].contiguous(), *args[1:], **kwargs or {})
