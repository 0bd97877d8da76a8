"""How a classifier's accuracy falls as the top-ranked features are replaced."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from fastgsa._blackbox.labels import class_positions
from fastgsa._blackbox.native import as_tensor
from fastgsa._blackbox.runner import Model, Runner, running
from fastgsa._blackbox.samples import Samples, read_samples
from fastgsa._evaluation.removal_order import read_counts, removal_order
from fastgsa._importance import format_table
from fastgsa._inputs.options import Seed, check_choice, make_rng
from fastgsa._kernels.arrays import Array, is_tensor, namespace, to_numpy
from fastgsa._progress import progress_bar

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHARE_OF_RANGE = {"black": 0.0, "grey": 0.5, "gray": 0.5, "white": 1.0}
_VALUES_PER_BLOCK = 2_000_000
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
    rising, place = np.unique(counts, return_inverse=True)
    step = max(_VALUES_PER_BLOCK // samples.features, 1)
    low, high = _baseline_range(baseline, samples, step)
    generator = make_rng(rng)
    with (
        running(model, samples, classes=True, batch_size=batch_size) as runner,
        progress_bar(progress, samples.count * len(rising), "Degradation", "row") as advance,
    ):
        classes = class_positions(labels, samples.count, model, runner.outputs)
        truth = runner.view(torch.from_numpy(classes).to(runner.device))
        own = samples.first.dtype
        # Whatever takes bytes may scale by their dtype, so it gets bytes, as in `attribute`.
        takes_bytes = own == torch.uint8 and (runner.module is None or not runner.takes_fractions)
        rounds = takes_bytes and not runner.takes_integers and 0 <= low <= high <= 255
        dtype = own if rounds or _fits(low, high, own) else runner.dtype
        if runner.takes_integers and dtype.is_floating_point:
            raise ValueError("X holds ids, so baseline must be one too; pass that of a mask token.")
        step = runner.batch_size * max(step // runner.batch_size, 1)
        correct = np.zeros(len(rising), np.int64)
        for start in range(0, samples.count, step):
            rows = samples.rows(slice(start, start + step), runner.device).to(dtype)
            fill = _fill(low, high, len(rows), order[: rising[-1]], generator)
            fill = (fill.round() if rounds else fill).to(rows)
            predicted = _predictions(runner, rows, fill, order, rising, advance)
            correct += to_numpy((predicted == truth[start : start + step]).sum(1))
    accuracy = correct[place] / samples.count
    stderr = np.sqrt(accuracy * (1 - accuracy) / samples.count)
    return Degradation(counts, accuracy, stderr, baseline)


def _predictions(
    runner: Runner,
    rows: Tensor,
    fill: Tensor,
    order: np.ndarray,
    counts: np.ndarray,
    advance: Callable[[int], object],
) -> Array:
    """(counts, rows) classes. Each count replaces only what the one before has left."""
    if runner.choose_layout():
        rows = rows.contiguous(memory_format=torch.channels_last)
    features = rows[0].numel()
    memory = rows.as_strided((len(rows), features), (features, 1))
    offsets = torch.arange(features).as_strided(rows.shape[1:], rows.stride()[1:]).reshape(-1)
    columns = offsets[torch.from_numpy(order)].to(rows.device)
    view, predicted = runner.view, []

    def build(span: slice) -> Tensor:
        part = view(rows[span])
        return part.clone() if is_tensor(part) else as_tensor(part.copy("K"))

    for done, count in zip([0, *counts[:-1]], counts, strict=True):
        replaced, values = columns[done:count], fill[:, done:count]
        view(memory)[:, view(replaced)] = view(values)
        predicted.append(runner.top_classes(len(rows), build, advance=advance))
    return namespace(predicted[0]).stack(predicted)


def _fill(
    low: float, high: float, rows: int, order: np.ndarray, rng: np.random.Generator
) -> Tensor:
    if low == high:
        return torch.tensor(low, dtype=torch.float64).expand(rows, *order.shape)
    return torch.from_numpy(rng.uniform(low, high, (rows, *order.shape)))


def _fits(low: float, high: float, dtype: torch.dtype) -> bool:
    """Whether the data's own dtype can hold the baseline."""
    if dtype.is_floating_point:
        return True
    if not dtype.is_signed and dtype.itemsize > 1:  # torch cannot index these
        return False
    return low == high and torch.tensor(low, dtype=torch.float64).to(dtype).item() == low


def _baseline_range(baseline: Any, samples: Samples, step: int) -> tuple[float, float]:
    """The interval that replacements are drawn from. All but "random" make it a point."""
    if samples.coded and samples.names:
        raise TypeError(
            f"X[{samples.names[samples.coded[0]]!r}] is not numeric, so no baseline can replace "
            "it. Encode it as numbers first."
        )
    if isinstance(baseline, Real) and math.isfinite(baseline):
        low = high = float(baseline)
    else:
        check_choice("baseline, unless a finite number,", baseline, (*_SHARE_OF_RANGE, "random"))
        low, high = _data_range(samples, step)
        if baseline != "random":
            share = _SHARE_OF_RANGE[baseline]
            low = high = (1 - share) * low + share * high
    return low, high


def _data_range(samples: Samples, step: int) -> tuple[float, float]:
    extremes = []
    for start in range(0, samples.count, step):
        rows = samples.rows(slice(start, start + step))
        rows = rows if rows.is_floating_point() else rows.double()
        rows = rows if rows.sum().isfinite() else rows[rows.isfinite()]
        extremes += [bound.item() for bound in rows.aminmax()] if rows.numel() else []
    if not extremes:
        raise ValueError("X has no finite value, so it has no range; pass a number as baseline.")
    return min(extremes), max(extremes)
