"""From whatever a model returns to a matrix of scores."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np
import torch
from torch import Tensor

from fastgsa._inputs.options import check_choice

Output: TypeAlias = Literal["probability", "log_probability"] | Callable[[Any], Any] | None


def check_output(output: Output) -> None:
    if output is not None and not callable(output):
        check_choice(
            "output, unless None or a function,", output, ("probability", "log_probability")
        )


def as_scores(result: Any, rows: int) -> Tensor:
    """A model's result as a tensor (rows, ...), in the dtype that it came in."""
    result = _unwrap(result)
    if not isinstance(result, Tensor):
        array = np.asarray(result)
        if isinstance(result, np.ma.MaskedArray):
            array = np.ma.filled(result.astype(np.float64), np.nan)
        elif array.dtype == object and all(isinstance(item, Real) for item in array.flat):
            array = array.astype(np.float64)
        if array.dtype.kind not in "biuf":
            raise TypeError(
                f"model returns {type(result).__name__} of dtype {array.dtype}, not numbers. Pass "
                "a function that returns scores, such as predict_proba, or an output= that does."
            )
        usable = array.flags.writeable and min(array.strides, default=0) >= 0
        dtype = np.float64 if array.dtype == np.longdouble else array.dtype.newbyteorder("=")
        result = torch.from_numpy(np.array(array, dtype, order="C", copy=None if usable else True))
    if rows == 1 and result.shape[:1] != (1,):  # the model squeezed the batch axis away
        result = result[None]
    if result.shape[:1] != (rows,) or not result.numel() or result.is_complex():
        raise ValueError(
            f"model returned {result.dtype} of shape {tuple(result.shape)} for {rows} rows. It "
            "must return real numbers for each row, along the first axis; output= can pick them."
        )
    return result


def resolution(scores: Tensor, input_dtype: torch.dtype) -> float:
    """The scores' relative rounding error: that of the input's type, unless they are finer."""
    own = torch.finfo(scores.dtype if scores.is_floating_point() else torch.float64).eps
    coarse = torch.finfo(input_dtype).eps
    if coarse > own and torch.equal(scores.to(input_dtype).double(), scores.double()):
        return coarse
    return own


def _unwrap(result: Any) -> Any:
    if getattr(result, "logits", None) is not None:
        return result.logits
    if isinstance(result, Mapping):
        if "logits" in result or len(result) == 1:
            return _unwrap(result["logits"] if "logits" in result else next(iter(result.values())))
        raise TypeError(
            f"model returns a dict with the keys {list(result)}. Say which to explain, as in "
            f"output=lambda out: out[{next(iter(result), 'key')!r}]."
        )
    is_bundle = isinstance(result, list) and any(map(_is_batch, result[:1]))
    if isinstance(result, tuple) or is_bundle:
        if len(result) == 1:
            return _unwrap(result[0])
        raise TypeError(
            f"model returns a {type(result).__name__} of {len(result)} items. Say which to "
            "explain, as in output=lambda out: out[0], or stack them if each is one row's."
        )
    return result


def _is_batch(item: Any) -> bool:
    return isinstance(item, Mapping) or getattr(item, "ndim", 0) > 0
