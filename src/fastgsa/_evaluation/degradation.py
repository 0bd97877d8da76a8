"""How a classifier's accuracy falls as the top-ranked features are replaced."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fastgsa._attribution.designs import Design, runs_of_ranks
from fastgsa._attribution.integers import takes_only_ids
from fastgsa._attribution.masked_scores import MaskedChunk, chunks
from fastgsa._attribution.question import Question
from fastgsa._blackbox.labels import class_positions
from fastgsa._blackbox.outputs import Output
from fastgsa._blackbox.runner import Model, running
from fastgsa._blackbox.samples import read_samples
from fastgsa._evaluation.ranks import count_correct
from fastgsa._evaluation.removal_order import read_counts, removal_order
from fastgsa._evaluation.replacement import MIDPOINTS, read_replacement
from fastgsa._importance import format_table
from fastgsa._inputs.options import Seed
from fastgsa._kernels.arrays import Array, to_numpy
from fastgsa._kernels.threads import spans
from fastgsa._progress import progress_bar

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SCORES_AT_ONCE = 250_000
_ROWS_SHOWN = 6


@dataclass(frozen=True, eq=False, repr=False)
class Degradation:
    """Accuracy against the number of features replaced. A better ranking falls faster.

    Attributes:
        counts: (points,) how many were replaced.
        accuracy: (points,) the share of rows still classified correctly.
        stderr: (points,) its binomial standard error.
        baseline: What they were replaced by.
    """

    counts: np.ndarray
    accuracy: np.ndarray
    stderr: np.ndarray
    baseline: str | float

    def plot(self, **options: Any) -> "Figure":
        """The curve. Takes `label=` and `ax=`, so that several rankings can share the axes."""
        from fastgsa._plotting.degradation import degradation

        return degradation(self, **options)

    def __repr__(self) -> str:
        shown = np.unique(np.linspace(0, len(self.counts) - 1, _ROWS_SHOWN).astype(int))
        rows = [[f"{self.counts[i]:,}", f"{self.accuracy[i]:.3f}"] for i in shown]
        title = f"Degradation at {len(self.counts):,} counts, baseline {self.baseline}"
        return "\n".join([title, *format_table(["replaced", "accuracy"], rows)])


def degradation(
    model: Model,
    X: Any,
    labels: Any,
    importance: Any,
    *,
    baseline: str | float = "grey",
    counts: Any = None,
    output: Output = None,
    rng: Seed = None,
    batch_size: int | None = None,
    progress: bool | None = None,
) -> Degradation:
    """accuracy(k) = the share of rows classified correctly with the top k features at `baseline`.

    Args:
        model: A classifier that returns logits or probabilities. It is not retrained.
        X: The rows to classify.
        labels: Their true classes.
        importance: An `Importance`, or scores where higher is more important, shaped like one
            sample. A map over (H, W) replaces all channels of a pixel together.
        baseline: A number; or "white", "black" or "grey" for the maximum, minimum or midpoint of
            X; or "random" for a value between those, drawn once for each value of each row.
        counts: The values of k. By default 51, evenly from none to all.
        output: A function that picks the class scores, if the model returns more than those.
        rng: The seed or generator for "random".
        batch_size: Rows per call of the model.
        progress: Whether to show a bar.

    Examples:
        >>> import numpy as np, fastgsa as gsa
        >>> X = np.array([[2.0, 0.0], [-2.0, 1.0]])
        >>> gsa.degradation(lambda x: x[:, 0], X, [1, 0], [0.2, 0.8], baseline="white").accuracy
        array([1. , 1. , 0.5])
    """
    samples = read_samples("X", X, least=1)
    order = removal_order(importance, samples)  # (pixels, values replaced together)
    counts = read_counts(counts, len(order))
    fill = read_replacement(baseline, samples, order[: counts.max()], rng)
    ranks = np.empty((1, *samples.shape), np.int32)
    ranks.reshape(-1)[order] = np.arange(len(order))[:, None]
    design, correct = runs_of_ranks(counts, len(order)), np.zeros(len(counts), np.int64)
    with (
        running(model, samples, output=output, classes=True, batch_size=batch_size) as runner,
        progress_bar(progress, samples.count * len(counts), "Degradation", "row") as advance,
    ):
        if (baseline in MIDPOINTS or not fill.whole) and takes_only_ids(runner, samples):
            raise ValueError("X holds ids, so baseline must be one too; pass that of a mask token.")
        classes = class_positions(labels, samples.count, model, runner.outputs)
        question = Question(runner, samples, classes, fill)
        for rows in chunks(question, len(counts)):
            correct += _correct_rows(question, rows, ranks, design, advance)
    accuracy = correct / samples.count
    stderr = np.sqrt(accuracy * (1 - accuracy) / samples.count)
    return Degradation(counts, accuracy, stderr, baseline)


def _correct_rows(
    question: Question,
    rows: slice,
    ranks: np.ndarray,
    design: Design,
    advance: Callable[[int], object],
) -> np.ndarray:
    """(counts,): how many of `rows` are classified correctly under each mask."""
    runner, classes = question.runner, question.targets[rows]
    build = MaskedChunk(question, rows, ranks, design).builder(design)
    correct = np.zeros(len(design.masks), np.int64)

    def build_from(first: int, span: slice) -> Array:
        return build(slice(first + span.start, first + span.stop))

    batches = max(_SCORES_AT_ONCE // (runner.outputs * runner.batch_size), 1)
    for run in spans(len(classes) * len(correct), batches * runner.batch_size):
        count, shifted = run.stop - run.start, partial(build_from, run.start)
        scores = runner.class_scores(count, shifted, advance=advance)
        count_correct(to_numpy(scores), classes, run.start, correct)
    return correct
