"""From whatever a model returns to a matrix of scores."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from fastgsa._inputs.options import check_choice

Output: TypeAlias = Literal["probability", "log_probability"] | Callable[[Any], Any] | None

# Forests return probabilities of exactly 0. This is where scikit-learn's log loss clips them.
_SMALLEST_PROBABILITY = float(np.finfo(np.float64).eps)
_SUM_TOLERANCE = 1e-2  # wide enough for a softmax in bfloat16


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
        if array.dtype.kind not in "biuf":
            raise TypeError(
                f"model returns {type(result).__name__} of dtype {array.dtype}, not numbers. Pass "
                "a function that returns scores, such as predict_proba, or an output= that does."
            )
        result = torch.from_numpy(np.array(array, array.dtype.newbyteorder("="), order="C"))
    if rows == 1 and result.shape[:1] != (1,):  # the model squeezed the batch axis away
        result = result[None]
    if result.shape[:1] != (rows,) or not result.numel() or result.is_complex():
        raise ValueError(
            f"model returned {result.dtype} of shape {tuple(result.shape)} for {rows} rows. It "
            "must return real numbers for each row, along the first axis; output= can pick them."
        )
    return result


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


def improbable_rows(scores: Tensor) -> Tensor:
    """Which rows of (rows, classes) cannot be probabilities. One column is the positive class."""
    outside = ((scores < -1e-6) | (scores > 1 + 1e-6)).any(1)
    if scores.shape[1] == 1:
        return outside
    return outside | ((scores.sum(1) - 1).abs() > _SUM_TOLERANCE)


def to_probabilities(scores: Tensor, *, from_logits: bool, log: bool, both_classes: bool) -> Tensor:
    """Probabilities or their logarithms. With `both_classes`, one column becomes two."""
    single = scores.shape[1] == 1
    if single and both_classes:
        scores = torch.cat([-scores if from_logits else 1 - scores, scores], 1)
    if not from_logits:
        return scores.clamp_min(_SMALLEST_PROBABILITY).log() if log else scores
    if single:
        return logsigmoid(scores) if log else scores.sigmoid()
    return scores.log_softmax(1) if log else scores.softmax(1)
