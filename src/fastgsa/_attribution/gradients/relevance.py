"""Layer-wise relevance propagation by the z-rule: R_i = Σ_j z_ij R_j / Σ_i' z_i'j, no biases.

The backward pass carries relevance in place of gradients. Weighted sums get zennit's rule. An
operation on single values hands relevance on as it is, and so does autograd wherever values only
move, as in a reshape, a concatenation or max pooling.
"""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import torch
from torch import Tensor, nn

from fastgsa._attribution.gradients.rerouting import (
    CONVOLUTIONS,
    Handler,
    HandOn,
    depends_on_input,
)
from fastgsa._attribution.gradients.weighted_sum import WeightedSum

Rule: TypeAlias = Literal["z", "z+", "z+ in convolutions"]

_POOLS = [f"{kind}avg_pool{n}d" for kind in ("", "adaptive_") for n in (1, 2, 3)]
_ONE_VALUE_AT_A_TIME = (
    *("relu", "relu6", "leaky_relu", "prelu", "elu", "selu", "celu", "gelu", "silu", "mish"),
    *("tanh", "hardtanh", "sigmoid", "hardsigmoid", "hardswish", "softplus", "clamp", "neg"),
)
_NO_RULE = (
    *("layer_norm", "group_norm", "instance_norm", "rms_norm", "local_response_norm", "normalize"),
    *("scaled_dot_product_attention", "multi_head_attention_forward", "log_softmax", "log_sigmoid"),
    *("lstm", "gru", "rnn_tanh", "rnn_relu", "logaddexp"),
)


class Relevance:
    """The handlers for one forward and backward pass.

    Args:
        rule: Which weighted sums count their positive terms only. Without biases, the plain rule
            divides by sums near 0, which multiplies the size of relevances by 10 or more a layer.
    """

    def __init__(self, rule: Rule) -> None:
        self._rule = rule
        self._sums: list[WeightedSum] = []
        self._last_positive: Tensor | None = None

    def handlers(self) -> dict[str, Handler]:
        return {
            **dict.fromkeys(("linear", *CONVOLUTIONS), self._weighted),
            **dict.fromkeys(("mean", "sum", *_POOLS), self._pooled),
            **dict.fromkeys(("add", "iadd", "sub", "isub"), self._added),
            **dict.fromkeys(("mul", "imul", "rmul", "div", "truediv", "itruediv"), _scaled),
            **dict.fromkeys(("softmax", "rsub", *_ONE_VALUE_AT_A_TIME), _handed_on),
            **dict.fromkeys(_NO_RULE, _refuse),
            "batch_norm": self._normalised,
            "matmul": self._multiplied,
            "pad": _padded,
        }

    def release(self) -> None:
        for weighted_sum in self._sums:
            weighted_sum.release()

    def _weighted(self, func: Any, x: Tensor, weight: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if depends_on_input(weight):
            _refuse(func)
        bias, rest = (args[0] if args else kwargs.pop("bias", None)), args[1:]
        positive = self._rule != "z" if weight.ndim > 2 else self._rule == "z+"
        z = self._share(lambda x, w: func(x, w, None, *rest, **kwargs), x, weight, positive)
        z = z if bias is None else z + bias.view(-1, *[1] * (weight.ndim - 2))
        rows_are_channels = z.ndim == weight.ndim and "transpose" not in func.__name__
        self._last_positive = z if positive and rows_are_channels else None
        return z

    def _normalised(self, func: Any, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        """A negative scale turns the terms of the layer before it upside down."""
        scale = args[2] if len(args) > 2 else kwargs.get("weight")
        if x is self._last_positive and scale is not None and (scale < 0).any():
            weight = self._sums[-1].weight
            assert weight is not None
            flipped = weight.where(scale.view(-1, *[1] * (weight.ndim - 1)) >= 0, -weight)
            self._sums[-1].weight = nn.Parameter(flipped, requires_grad=False)
        return _handed_on(func, x, *args, **kwargs)

    def _multiplied(self, func: Any, left: Tensor, right: Tensor) -> Tensor:
        positive = self._rule == "z+"
        if not depends_on_input(left):
            return self._share(lambda x, weight: func(weight, x), right, left, positive)
        return (
            _refuse(func) if depends_on_input(right) else self._share(func, left, right, positive)
        )

    def _pooled(self, func: Any, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return self._share(lambda x, _: func(x, *args, **kwargs), x)

    def _added(self, func: Any, a: Any, b: Any, *, alpha: float = 1) -> Tensor:
        factor = -alpha if "sub" in func.__name__ else alpha
        if factor != 1:
            b = HandOn.apply(b, lambda b: b * factor) if depends_on_input(b) else b * factor
        if depends_on_input(a) and depends_on_input(b):
            terms = torch.cat(torch.broadcast_tensors(a, b))  # unlike stack, keeps the layout
            total = self._share(lambda terms, _: torch.add(*terms.chunk(2)), terms)
        else:  # a bias
            total = a + b
        return a.copy_(total) if _is_in_place(func) else total

    def _share(
        self, linear: Callable[..., Tensor], x: Tensor, weight: Any = None, positive: bool = False
    ) -> Tensor:
        self._last_positive = None
        self._sums.append(WeightedSum(linear, weight, positive, x))
        return self._sums[-1](x)


def _handed_on(func: Any, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    return HandOn.apply(x, lambda x: func(x, *args, **kwargs))


def _scaled(func: Any, a: Any, b: Any, **kwargs: Any) -> Tensor:
    if not depends_on_input(b):
        return _handed_on(func, a, b, **kwargs)
    if depends_on_input(a) or "div" in func.__name__:
        _refuse(func)
    product = HandOn.apply(b, lambda b: a * b)
    return a.copy_(product) if _is_in_place(func) else product


def _padded(func: Any, x: Tensor, pad: Any, mode: str = "constant", value: Any = None) -> Tensor:
    """Relevance that is shared out to the padding goes to the nearest real value."""
    if mode != "constant" or x.ndim - len(pad) // 2 not in (1, 2):
        return func(x, pad, mode, value)
    return HandOn.apply(func(x, pad, "replicate"), lambda _: func(x, pad, mode, value))


def _is_in_place(func: Any) -> bool:
    name = func.__name__  # add_ or __iadd__, but not __add__
    return name.startswith("__i") or name.rstrip("_") + "_" == name


def _refuse(func: Any, *args: Any, **kwargs: Any) -> Tensor:
    name = func.__name__.strip("_")
    way_out = "use 'integrated_gradients'"
    if name.startswith("log"):
        way_out = "make it return logits, and do not pass output='log_probability'"
    raise ValueError(
        f"model applies {name} to its activations, and LRP cannot conserve relevance through "
        f"that; {way_out}."
    )
