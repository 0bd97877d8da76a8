"""The one loop that passes batches through a user's model."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from fastgsa._blackbox import state
from fastgsa._blackbox.batching import default_batch_size
from fastgsa._blackbox.callers import FunctionCaller, ModuleCaller
from fastgsa._blackbox.hooks import can_watch, watching
from fastgsa._blackbox.outputs import (
    Output,
    as_scores,
    check_output,
    improbable_rows,
    to_probabilities,
)
from fastgsa._blackbox.samples import Samples
from fastgsa._inputs.options import check_count

Model: TypeAlias = nn.Module | Callable[..., Any]

_LARGE_SAMPLE = 100_000
_ROWS_TO_TELL_A_LOGIT = 256


@contextmanager
def running(
    model: Model,
    samples: Samples,
    *,
    output: Output = None,
    classes: bool = False,
    batch_size: int | None = None,
    exact: bool = False,
    side_inputs: Mapping[str, Any] | None = None,
) -> Iterator["Runner"]:
    """Borrow `model`, in eval mode and without gradients. Do all torch work inside this block.

    Args:
        model: A module, or a function of a batch.
        samples: The data. A few rows are run at once, to learn what the model takes and returns.
        output: What to read from the model, as in the public functions.
        classes: Read one score per class, for use with labels: log-probabilities, unless
            `output` is "probability". A single logit or probability becomes two columns.
        batch_size: Rows per call. The default fits the cache, or the GPU's free memory.
        exact: Switch autocast and TF32 off, and run a half-precision module as a float32 copy.
        side_inputs: Keyword arguments for the model. Tensors and arrays hold one row per sample.
    """
    check_output(output)
    if batch_size is not None:
        batch_size = check_count("batch_size", batch_size)
    with ExitStack() as stack:
        stack.enter_context(state.safe_threads())
        stack.enter_context(torch.no_grad())
        stack.enter_context(state.evaluation_mode(model))
        caller: ModuleCaller | FunctionCaller
        if isinstance(model, nn.Module):
            caller = ModuleCaller(model, samples, at_least_float32=exact)
        else:
            caller = FunctionCaller(model, samples)
        if exact:
            stack.enter_context(state.full_precision(caller.device))
        yield Runner(caller, samples, output, classes, batch_size, side_inputs or {})


class Runner:
    """Scores batches. Get one from `running`.

    Attributes:
        device: Where to build batches, and where scores arrive.
        dtype: The floating type in which to build batches that are not plain copies of the data.
        module: The module that runs (the user's, or its float32 copy), or None for a function.
        takes_integers: Whether the model takes ids, so that batches must stay whole numbers.
        output_shape: The shape of one row's scores, before they are flattened.
        outputs: The number of scores per row.
        resolution: The relative rounding error of those scores.
        evaluations: How many rows the model has been given.
    """

    def __init__(
        self,
        caller: ModuleCaller | FunctionCaller,
        samples: Samples,
        output: Output,
        classes: bool,
        batch_size: int | None,
        side_inputs: Mapping[str, Any],
    ) -> None:
        self._caller, self._samples, self._side_inputs = caller, samples, side_inputs
        self._pick = output if callable(output) else lambda result: result
        self._classes, self._log = classes, output != "probability"
        self._wants_probabilities = classes or isinstance(output, str)
        self.device = caller.device if caller.device.type == "cuda" else torch.device("cpu")
        self.dtype, self.module = caller.dtype, caller.module
        self.evaluations = 0
        self._channels_last: bool | None = None

        # Two rows show that the first axis is the batch. Large samples are too dear for that.
        rows = 1 if batch_size == 1 or samples.features > _LARGE_SAMPLE else 2
        self._probe_rows = np.arange(rows) % samples.count
        scores, widest = self._probe()
        self._probe_scores, self.output_shape = scores.clone(), tuple(scores.shape[1:])
        self.takes_integers = caller.takes_integers
        self.batch_size = batch_size or default_batch_size(caller.device, samples.features, widest)
        self._width = scores[0].numel()
        self.outputs = 2 if classes and self._width == 1 else self._width
        dtypes = [scores.dtype if scores.is_floating_point() else torch.float64, self.dtype]
        self.resolution = max(torch.finfo(dtype).eps for dtype in dtypes)
        self._from_logits = self._wants_probabilities and self._returns_logits(scores)

    def choose_layout(self) -> bool:
        """Whether batches go in channels-last. Build them so, to save a copy. Decided once."""
        if self._channels_last is None:
            caller, self._channels_last = self._caller, False
            images = len(self._samples.shape) == 3 and not self.takes_integers
            if images and isinstance(caller, ModuleCaller):
                self._channels_last = caller.try_channels_last(
                    self._score_probe, self._probe_scores
                )
        return self._channels_last

    def evaluate(
        self,
        count: int,
        build: Callable[[slice], Tensor],
        *,
        columns: Tensor | None = None,
        sources: np.ndarray | None = None,
        advance: Callable[[int], object] | None = None,
    ) -> Tensor:
        """The float64 scores (count, outputs) of `count` rows, all finite.

        Args:
            count: How many rows.
            build: Makes the rows of a slice, (rows, *sample shape), in memory of their own.
            columns: (count,) int64 on `device`: keep one score per row, so return (count, 1).
            sources: (count,) the sample that each row was made from. Needed with side inputs.
            advance: Told the size of each batch once it is done.
        """
        self.choose_layout()
        width = self.outputs if columns is None else 1
        scores = torch.empty((count, width), dtype=torch.float64, device=self.device)
        improbable = torch.zeros((), dtype=torch.int64, device=self.device)
        start = 0
        while start < count:
            span = slice(start, min(start + self.batch_size, count))
            try:
                batch = self._score(build(span), None if sources is None else sources[span])
            except torch.OutOfMemoryError:
                if span.stop - start == 1:
                    raise
                self.batch_size = (span.stop - start) // 2
                continue
            batch = self._as_matrix(batch.detach())
            if self._wants_probabilities and not self._from_logits:
                improbable += improbable_rows(batch).sum()
            batch = self._as_requested(batch)
            scores[span] = batch if columns is None else batch.gather(1, columns[span, None])
            if advance is not None:
                advance(span.stop - start)
            start = span.stop
        _check_scores(scores, improbable)
        return scores

    def evaluate_rows(self, rows: np.ndarray, **options: Any) -> Tensor:
        """`evaluate` on rows of the data as they are."""
        return self.evaluate(
            len(rows), lambda span: self._samples.rows(rows[span]), sources=rows, **options
        )

    def differentiable(self, batch: Tensor, sources: np.ndarray) -> Tensor:
        """The scores (rows, outputs) of one batch, with their graph. Enable gradients first."""
        return self._as_requested(self._as_matrix(self._score(batch, sources)))

    def _as_requested(self, scores: Tensor) -> Tensor:
        if not self._wants_probabilities:
            return scores
        return to_probabilities(
            scores, from_logits=self._from_logits, log=self._log, both_classes=self._classes
        )

    def _score(self, batch: Tensor, sources: np.ndarray | None) -> Tensor:
        rows = len(batch)
        side_inputs = {k: self._side_rows(v, sources) for k, v in self._side_inputs.items()}
        result = self._caller(batch, **side_inputs)
        self.evaluations += rows
        return as_scores(self._pick(result), rows)

    def _side_rows(self, value: Any, sources: np.ndarray | None) -> Any:
        if not isinstance(value, Tensor | np.ndarray) or not value.ndim:
            return value
        assert sources is not None
        if self.module is None:
            return value[sources]
        return torch.as_tensor(value[sources]).to(self._caller.device, non_blocking=True)

    def _as_matrix(self, scores: Tensor) -> Tensor:
        scores = scores.reshape(len(scores), -1)
        if scores.shape[1] != self._width:
            raise ValueError(
                f"model returned {self._width} values per row for one batch and {scores.shape[1]} "
                "for another. Pass an output= that gives a fixed number for each row."
            )
        return scores.to(self.device).double()

    def _score_probe(self) -> Tensor:
        return self._score(self._samples.rows(self._probe_rows), self._probe_rows).detach()

    def _probe(self) -> tuple[Tensor, int]:
        """The scores of a row or two, and the number of values in a row's widest activation."""
        if isinstance(self._caller, FunctionCaller):
            scores = self._score_probe()
            return scores, scores[0].numel()
        sizes = [0]
        modules = dict(self._caller.module.named_modules())
        watched = modules if all(map(can_watch, modules.values())) else {}
        with watching(watched, lambda name, activation: sizes.append(activation.numel())):
            scores = self._caller.adapt(self._score_probe, self._samples)
        return scores, max(scores.numel(), *sizes) // len(scores)

    def _returns_logits(self, scores: Tensor) -> bool:
        if not scores.is_floating_point() or sum(size > 1 for size in scores.shape[1:]) > 1:
            raise ValueError(
                f"Probabilities need one logit or probability per class, but model returns "
                f"{scores.dtype} of shape {tuple(scores.shape[1:])} per row. Pass a model that "
                "returns those (predict_proba, not predict), or a function as output=."
            )
        if improbable_rows(self._as_matrix(scores)).any():
            return True
        if self._width > 1:
            return False
        # A single logit can lie in [0, 1] by chance. Look at more rows; where there are few, at
        # multiples of them, since a probability stays in range whatever the input.
        samples = self._samples
        rows = np.unique(np.linspace(0, samples.count - 1, _ROWS_TO_TELL_A_LOGIT).astype(np.int64))
        scalable = samples.first.is_floating_point() and not samples.coded
        for factor in (1, 0, -1, 4) if len(rows) < 16 and scalable else (1,):
            for part in np.array_split(rows, -(-len(rows) // self.batch_size)):
                batch = samples.rows(part) if factor == 1 else samples.rows(part) * factor
                if improbable_rows(self._as_matrix(self._score(batch, part))).any():
                    return True
        return False


def _check_scores(scores: Tensor, improbable: Tensor) -> None:
    if not scores.sum().isfinite() and (bad := int((~scores.isfinite()).any(1).sum())):
        raise ValueError(
            f"model returned NaN or infinity for {bad:,} of {len(scores):,} rows. Check the data "
            "for missing values, and that the model is defined on mixed or masked rows."
        )
    if improbable:
        raise ValueError(
            f"model seemed to return probabilities, but its output for {int(improbable):,} later "
            "rows is none. If it returns logits, pass output=torch.sigmoid, or a softmax."
        )
