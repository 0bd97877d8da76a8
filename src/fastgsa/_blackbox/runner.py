"""The one loop that passes batches through a user's model."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from fastgsa._blackbox import state
from fastgsa._blackbox.batching import default_batch_size
from fastgsa._blackbox.callers import FunctionCaller, ModuleCaller
from fastgsa._blackbox.hooks import can_watch, watching
from fastgsa._blackbox.native import as_tensor, native, pick_columns
from fastgsa._blackbox.outputs import Output, as_scores, check_output, resolution
from fastgsa._blackbox.probabilities import (
    SMALLEST_PROBABILITY,
    Link,
    check_scores,
    improbable_rows,
    returns_logits,
)
from fastgsa._blackbox.samples import Samples
from fastgsa._distributed import check_same_data, gather, is_shared, split_work
from fastgsa._inputs.options import check_count
from fastgsa._kernels.arrays import Array, to_numpy

Model: TypeAlias = nn.Module | Callable[..., Any]

_LARGE_SAMPLE = 100_000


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
        exact: Switch autocast and TF32 off, run a half-precision module as a float32 copy, and
            refuse the logarithm of a probability of 0 in place of clipping it.
        side_inputs: Keyword arguments for the model. Tensors and arrays hold one row per sample.
    """
    check_output(output)
    if batch_size is not None:
        batch_size = check_count("batch_size", batch_size)
    ends = np.array([0, samples.count - 1])
    check_same_data(samples.name, lambda: (samples.count, to_numpy(samples.rows(ends))))
    users_device = torch.get_default_device()
    with ExitStack() as stack:
        stack.enter_context(state.plain_torch())
        stack.enter_context(torch.no_grad())
        stack.enter_context(state.evaluation_mode(model))
        caller: ModuleCaller | FunctionCaller
        if isinstance(model, nn.Module):
            caller = ModuleCaller(model, samples, at_least_float32=exact)
        else:
            caller = FunctionCaller(model, samples)
        caller.default_device = None if users_device.type == "cpu" else users_device
        if exact:
            stack.enter_context(state.full_precision(caller.device))
        yield Runner(caller, samples, output, classes, exact, batch_size, side_inputs or {})


class Runner:
    """Scores batches. Get one from `running`.

    Attributes:
        device: Where to build batches, and where scores arrive.
        dtype: The floating type in which to build batches that are not plain copies of the data.
        module: The module that runs (the user's, or its float32 copy), or None for a function.
        view: Shows a tensor to the library whose threads the model keeps busy: NumPy or torch.
        takes_integers: Whether the model takes ids, so that batches must stay whole numbers.
        takes_fractions: Whether it takes neither ids nor bytes.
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
        exact: bool,
        batch_size: int | None,
        side_inputs: Mapping[str, Any],
    ) -> None:
        self._caller, self._samples, self._side_inputs = caller, samples, side_inputs
        self._pick = output if callable(output) else lambda result: result
        self.device = caller.device if caller.device.type == "cuda" else torch.device("cpu")
        self.module = caller.module
        self.view: Callable[[Tensor], Array] = native if self.module is None else as_tensor
        self.evaluations = 0
        self._channels_last: bool | None = None

        # Two rows show that the first axis is the batch. Large samples are too dear for that.
        rows = 1 if batch_size == 1 or samples.features > _LARGE_SAMPLE else 2
        self._probe_rows = np.arange(rows) % samples.count
        try:
            scores, widest = self._probe()
        except (AssertionError, IndexError, RuntimeError) as error:
            error.add_note(
                f"model was given a batch of shape {(rows, *samples.shape)} from {samples.name}. "
                "It must take any number of rows: export it with a dynamic first axis, if you do."
            )
            raise
        self._probe_scores, self.output_shape = scores.clone(), tuple(scores.shape[1:])
        self.dtype, self.takes_integers = caller.dtype, caller.takes_integers
        self.takes_fractions = not (caller.takes_integers or caller.takes_bytes)
        self.batch_size = batch_size or default_batch_size(caller.device, samples.features, widest)
        self._width = scores[0].numel()
        self.outputs = 2 if classes and self._width == 1 else self._width
        self.resolution = resolution(scores, self.dtype)
        self._link: Link | None = None
        if classes or isinstance(output, str):
            logits = returns_logits(scores, self._score, samples, self.batch_size)
            smallest = 0 if exact else SMALLEST_PROBABILITY
            self._link = Link(logits, output != "probability", classes, smallest)
        self.batch_size = min(gather(self.batch_size))  # callers cut their work by it

    def choose_layout(self, score: Callable[[], Tensor] | None = None) -> bool:
        """Whether batches go in channels-last. Build them so, to save a copy. Decided once."""
        if self._channels_last is None:
            caller, self._channels_last = self._caller, False
            images = len(self._samples.shape) == 3 and not self.takes_integers
            if images and isinstance(caller, ModuleCaller):
                self._channels_last = caller.try_channels_last(
                    score or self._score_probe, self._probe_scores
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
        starts: np.ndarray | None = None,
    ) -> Tensor:
        """The float64 scores (count, outputs) of `count` rows, all finite.

        Args:
            count: How many rows.
            build: Makes the rows of a slice, (rows, *sample shape), in memory of their own.
            columns: (count,) int64 on `device`: keep one score per row, so return (count, 1).
            sources: (count,) the sample that each row was made from. Needed with side inputs.
            advance: Told the size of each batch once it is done.
            starts: The rows at which one rank may take over from another. By default, any.
        """
        self.choose_layout()
        work = partial(self._evaluate_run, build, columns, sources, advance)
        if is_shared() and count:
            scores, improbable = self._evaluate_shared(work, count, starts)
        else:
            scores, improbable = work(0, count)
        check_scores(scores, self._link, improbable)
        return scores

    def evaluate_rows(self, rows: np.ndarray, **options: Any) -> Tensor:
        """`evaluate` on rows of the data as they are."""
        return self.evaluate(
            len(rows), lambda span: self._samples.rows(rows[span]), sources=rows, **options
        )

    def top_classes(self, count: int, build: Callable[[slice], Tensor], **options: Any) -> Array:
        """(count,) each row's likeliest class, as `view` shows it."""
        link = self._link
        self._link = link if self._width == 1 else None  # a softmax keeps the order
        try:
            return self.view(self.evaluate(count, build, **options)).argmax(1)
        finally:
            self._link = link

    def differentiable(self, batch: Tensor, sources: np.ndarray) -> Tensor:
        """The scores (rows, outputs) of one batch, with their graph. Enable gradients first."""
        found = []

        def score() -> Tensor:
            found.append(self._score(batch.clone(), sources))  # the model may edit its input
            return found[-1][: len(self._probe_rows)].detach()

        # A first batch that starts with the probe's rows tries the layout at no cost.
        untried = self._channels_last is None and len(batch) >= len(self._probe_rows)
        if not (untried and self.choose_layout(score)):
            score()
        scores = self._as_matrix(found[-1])
        return scores if self._link is None else self._link(scores)

    def _evaluate_run(
        self,
        build: Callable[[slice], Tensor],
        columns: Tensor | None,
        sources: np.ndarray | None,
        advance: Callable[[int], object] | None,
        first: int,
        stop: int,
    ) -> tuple[Tensor, int]:
        """The scores of a run of rows, and how many of them should be probabilities but are not."""
        width = self.outputs if columns is None else 1
        scores = self.view(
            torch.empty((stop - first, width), dtype=torch.float64, device=self.device)
        )
        improbable: Any = 0
        start = first
        while start < stop:
            span = slice(start, min(start + self.batch_size, stop))
            try:
                batch = self._score(build(span), None if sources is None else sources[span])
            except torch.OutOfMemoryError:
                if span.stop - start == 1:
                    raise
                self.batch_size = (span.stop - start) // 2
                continue
            batch = self.view(self._as_matrix(batch.detach()))
            if self._link is not None:
                improbable += 0 if self._link.from_logits else improbable_rows(batch).sum()
                batch = self._link(batch)
            if columns is not None and self.outputs > 1:
                batch = pick_columns(batch, self.view(columns)[span])[:, None]
            scores[start - first : span.stop - first] = batch
            if advance is not None:
                advance(span.stop - start)
            start = span.stop
        return as_tensor(scores), int(improbable)

    def _evaluate_shared(
        self, work: Callable[[int, int], tuple[Tensor, int]], count: int, starts: np.ndarray | None
    ) -> tuple[Tensor, int]:
        ends = np.append(np.arange(count) if starts is None else starts, count)
        evaluations = self.evaluations + count

        def work_on(run: slice) -> tuple[Tensor, int, int]:
            scores, improbable = work(int(ends[run.start]), int(ends[run.stop]))
            return scores.cpu(), improbable, self.batch_size

        scores, improbable, batch_sizes = zip(*split_work(len(ends) - 1, work_on), strict=True)
        self.evaluations, self.batch_size = evaluations, min(batch_sizes)
        return torch.cat(scores).to(self.device), sum(improbable)

    def _score(self, batch: Tensor, sources: np.ndarray | None) -> Tensor:
        rows = batch.shape[0]
        side_inputs = {k: self._side_rows(v, sources) for k, v in self._side_inputs.items()}
        with self._caller.default_device or nullcontext():
            result = self._pick(self._caller(batch, **side_inputs))
        self.evaluations += rows
        return as_scores(result, rows)

    def _side_rows(self, value: Any, sources: np.ndarray | None) -> Any:
        if not isinstance(value, Tensor | np.ndarray) or not value.ndim:
            return value
        assert sources is not None
        if self.module is None:
            return value[sources]
        return torch.as_tensor(value[sources]).to(self._caller.device, non_blocking=True)

    def _as_matrix(self, scores: Tensor) -> Tensor:
        scores = scores.reshape(scores.shape[0], -1)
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
