"""Sending a model's operations through modules of our own.

Captum and zennit hook modules, and so they miss `F.relu(x)` and `x + y`, and trip over modules that
work in place or are used twice. Here they hook stand-ins, and the user's model is never touched.
"""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map, tree_map_only

# Called in place of an operation, with that operation and then its arguments.
Handler: TypeAlias = Callable[..., Any]

CONVOLUTIONS = ("conv1d", "conv2d", "conv3d", *(f"conv_transpose{n}d" for n in (1, 2, 3)))


class Rerouting(TorchFunctionMode):
    """Hands operations, by name, to handlers. It holds for the present thread only.

    Weights are detached, so that a tensor requires a gradient only if it depends on the input.
    """

    def __init__(self, handlers: Mapping[str, Handler], float64: bool) -> None:
        super().__init__()
        self._handlers, self._float64 = handlers, float64

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        if name.startswith("__") and name.strip("_") in ("get", "set"):
            return func(*args, **kwargs or {})
        args, kwargs = tree_map_only(Tensor, _as_constant, (args, kwargs or {}))
        if self._float64:
            args, kwargs = tree_map(_in_float64, (args, kwargs))
        handler = self._handlers.get(name.strip("_"))  # relu, relu_; add, add_, __add__
        if handler is None or not any(map(depends_on_input, args[:2])):
            return func(*args, **kwargs)
        return handler(func, *args, **kwargs)


def depends_on_input(value: Any) -> bool:
    return isinstance(value, Tensor) and value.requires_grad


def is_in_place(func: Any, kwargs: Mapping[str, Any]) -> bool:
    name = func.__name__
    return kwargs.get("inplace") or name.startswith("__i") or name.rstrip("_") + "_" == name


def require(package: str, method: str) -> Any:
    """A module of Captum or zennit."""
    try:
        return import_module(package)
    except ImportError as error:
        raise ImportError(
            f"{method} needs {package.partition('.')[0]}. Install it with: "
            "pip install 'fastgsa[baselines]'"
        ) from error


def _as_constant(tensor: Tensor) -> Tensor:
    if tensor.is_inference():  # a model that was loaded under inference_mode
        return tensor.detach().clone()
    return tensor.detach() if isinstance(tensor, torch.nn.Parameter) else tensor


def _in_float64(value: Any) -> Any:
    if isinstance(value, torch.dtype) and value.is_floating_point:
        return torch.float64
    return value.double() if isinstance(value, Tensor) and value.is_floating_point() else value
