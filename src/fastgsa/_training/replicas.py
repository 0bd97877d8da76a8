"""Making replicas whose weights can be averaged."""

from collections.abc import Callable

import torch
from torch import nn


def make_replicas(make_model: Callable[[], nn.Module], count: int) -> list[nn.Module]:
    if isinstance(make_model, nn.Module) or not callable(make_model):
        raise TypeError(
            f"make_model is a {type(make_model).__name__}; pass a function that builds a new "
            "module, as in lambda: Net(), so that each replica gets weights of its own."
        )
    replicas = [make_model() for _ in range(count)]
    if not all(isinstance(replica, nn.Module) for replica in replicas):
        raise TypeError(f"make_model must return an nn.Module; got a {type(replicas[0]).__name__}.")
    first, *others = (dict(replica.named_parameters()) for replica in replicas)
    if not first or any(map(nn.parameter.is_lazy, first.values())):
        raise ValueError("make_model must return a module with parameters; run a lazy one once.")
    for other in others:
        if [(k, p.shape) for k, p in first.items()] != [(k, p.shape) for k, p in other.items()]:
            raise ValueError("make_model returned different architectures; it must build one.")
        for name, parameter in first.items():
            if parameter.requires_grad and parameter is other[name]:
                raise ValueError(f"make_model shares {name!r} among replicas; build it afresh.")
            if not parameter.requires_grad and not torch.equal(parameter, other[name]):
                raise ValueError(
                    f"make_model freezes {name!r} at a different value in each replica, so their "
                    "mean would be none of them. Give it one value, or train it."
                )
    with torch.no_grad():  # random projections and the like, which training would never reconcile
        for original, *copies in zip(*(replica.buffers() for replica in replicas), strict=True):
            for buffer in copies:
                if buffer.layout == torch.strided and not torch.equal(buffer, original):
                    buffer.copy_(original)
    return replicas
