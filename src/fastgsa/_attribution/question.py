"""Which output of which model to explain: the checks that attribution and fidelity share."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from fastgsa._attribution.baselines import Baseline, read_baseline
from fastgsa._attribution.box_score import BoxScore
from fastgsa._attribution.integers import takes_only_ids
from fastgsa._blackbox.borrowing import Model, running
from fastgsa._blackbox.outputs import Output
from fastgsa._blackbox.runner import Runner
from fastgsa._blackbox.samples import Samples
from fastgsa._inputs.arrays import as_array, check_same_length
from fastgsa._kernels.arrays import to_numpy
from fastgsa._kernels.threads import spans

_SCORES_AT_ONCE = 1_000_000


class Question(NamedTuple):
    """A model, and what to ask it about."""

    runner: Runner
    samples: Samples
    targets: np.ndarray  # (N,) int64, the output to read for each sample
    baseline: Baseline


def read_question(
    runner: Runner, samples: Samples, target: Any, baseline: Any, axes: tuple[int, ...]
) -> Question:
    """Check `target` and `baseline` for masking. `axes` are a sample's positions."""
    targets, fill = read_targets(target, samples, runner), read_baseline(baseline, samples, axes)
    if not (fill.chosen and fill.whole) and takes_only_ids(runner, samples):
        raise ValueError(
            "baseline must be a token id, since inputs holds ids; pass one such as "
            "tokenizer.mask_token_id. If the inputs are quantities, convert them to floats."
        )
    return Question(runner, samples, targets, fill)


@contextmanager
def asking(
    model: Model,
    samples: Samples,
    *,
    output: Output,
    forward_kwargs: Mapping[str, Any] | None,
    batch_size: int | None,
    exact: bool = False,
) -> Iterator[Runner]:
    """`running`, with the options of the public functions."""
    if isinstance(output, BoxScore):
        output = output.bound_to(model, samples.shape)
    side_inputs = _side_inputs(forward_kwargs, samples.count)
    options: Any = {"output": output, "batch_size": batch_size, "side_inputs": side_inputs}
    runner = None
    try:
        with running(model, samples, exact=exact, **options) as runner:
            yield runner
    except RuntimeError as error:
        if runner is not None or "channels" not in str(error):
            raise
        raise ValueError(
            f"model cannot take inputs of shape {(samples.count, *samples.shape)}: {error}. "
            "The first axis must be the samples, and torch wants images as (N, C, H, W)."
        ) from error


def _side_inputs(forward_kwargs: Mapping[str, Any] | None, rows: int) -> Mapping[str, Any]:
    if forward_kwargs is None:
        return {}
    if not isinstance(forward_kwargs, Mapping):
        raise TypeError(
            "forward_kwargs must be a dict, such as {'attention_mask': mask}; got a "
            f"{type(forward_kwargs).__name__}."
        )
    for name, value in forward_kwargs.items():
        if isinstance(value, Tensor | np.ndarray) and value.ndim:
            check_same_length(f"forward_kwargs[{name!r}]", len(value), rows, of="inputs")
        elif (isinstance(value, list) or hasattr(value, "to_numpy")) and len(value) == rows > 1:
            raise TypeError(
                f"forward_kwargs[{name!r}] is a {type(value).__name__} as long as inputs. Pass an "
                "array or a tensor if it has a row for each sample, or else a tuple."
            )
    return forward_kwargs


def read_targets(target: Any, samples: Samples, runner: Runner) -> np.ndarray:
    """(N,) int64: the output to explain for each sample."""
    if sum(size > 1 for size in runner.output_shape) > 1:
        raise ValueError(
            f"model returns scores of shape {runner.output_shape} per sample, so target cannot "
            "name one. Pass an output= that picks them, as in lambda out: out.logits[:, -1], or a "
            "BoxScore for a detector."
        )
    if target is None:
        return _top_classes(samples, runner)
    if isinstance(target, Integral):
        ends = [int(target)]
    else:
        target = _whole_numbers(target, samples.count)
        ends = [int(target.min()), int(target.max())]
    if outside := [end for end in ends if not 0 <= end < runner.outputs]:
        way_out = "pick one from 0 to " + str(runner.outputs - 1)
        raise ValueError(
            f"target holds {outside[0]}, but model has {runner.outputs:,} output(s); "
            f"{way_out if runner.outputs > 1 else 'leave target out'}."
        )
    return np.full(samples.count, target, np.int64)


def _whole_numbers(target: Any, count: int) -> np.ndarray:
    """(1,) or (count,)."""
    scalar = not isinstance(target, list | tuple) and not np.ndim(target)
    given = to_numpy(target if scalar else as_array("target", target))
    given = np.array(given.tolist()) if given.dtype == object else given
    if given.dtype.kind not in "biuf" or (given % 1 != 0).any():
        raise TypeError(
            "target must hold whole numbers: positions among the model's outputs, not class names."
        )
    if given.size != 1 and given.shape not in ((count,), (count, 1)):
        raise ValueError(
            f"target has the shape {given.shape}, but inputs holds {count:,} sample(s). "
            "Pass one class for all, or one per sample; for one-hot rows, target.argmax(1)."
        )
    return given.ravel()


def _top_classes(samples: Samples, runner: Runner) -> np.ndarray:
    top = np.zeros(samples.count, np.int64)
    if runner.outputs > 1:
        for rows in spans(samples.count, max(1, _SCORES_AT_ONCE // runner.outputs)):
            top[rows] = to_numpy(runner.evaluate_rows(np.arange(rows.start, rows.stop)).argmax(1))
    return top
