"""μFidelity: whether a map's sums over random subsets track the drops in score."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastgsa._attribution.baselines import read_baseline, read_inputs
from fastgsa._attribution.designs import Design, budget
from fastgsa._attribution.groups import regular_grid
from fastgsa._attribution.masked_scores import MaskedChunk, chunks
from fastgsa._attribution.question import asking, read_targets
from fastgsa._blackbox.outputs import Output
from fastgsa._blackbox.runner import Model
from fastgsa._evaluation.heatmaps import Heatmaps, read_heatmaps
from fastgsa._inputs.options import Seed, check_count, check_positive, make_rng
from fastgsa._progress import progress_bar

_DEFAULT_GRID = 9
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False, repr=False)
class MuFidelity:
    """How well each map predicts what removing a subset does.

    Attributes:
        values: (N,) Spearman's correlation of `drops` and `sums`; 0 where either is constant.
        drops: (N, subsets), the score of the input less its score without the subset.
        sums: (N, subsets), the map's sum over the subset.
        target: (N,), the output that was scored.
    """

    values: np.ndarray
    drops: np.ndarray
    sums: np.ndarray
    target: np.ndarray

    def __repr__(self) -> str:
        count, mean = len(self.values), self.values.mean()
        return f"μFidelity over {count:,} sample(s): mean {mean:.4g} (higher is better)"


def mu_fidelity(
    model: Model,
    inputs: Any,
    heatmaps: Any,
    target: Any = None,
    *,
    grid: int | None = None,
    fraction: float = 0.2,
    n_samples: int = 200,
    baseline: Any = None,
    output: Output = None,
    forward_kwargs: Mapping[str, Any] | None = None,
    batch_size: int | None = None,
    rng: Seed = None,
    progress: bool | None = None,
) -> MuFidelity:
    """Spearman's correlation of f(x) − f(x without S) with Σ_{i in S} map_i, over random S.

    Args:
        model: A module, or a function of a batch.
        inputs: (N, ...): images, rows of a table, time series or token ids.
        heatmaps: An `Attribution`, or maps at input resolution, as in `deletion`.
        target: The output to score: one for all, or one per sample. Default: the one that an
            `Attribution` explains, or else the top class.
        grid: Cells along each axis of a map, or fewer where it is shorter. Default: 9, and one
            cell per feature for (N, F).
        fraction: The share of the cells in each subset.
        n_samples: How many subsets.
        baseline: What replaces a cell, as in `attribute`.
        output: As in `attribute`.
        forward_kwargs: Keyword arguments for the model. Tensors hold one row per sample.
        batch_size: Rows per call of the model.
        rng: A seed or a `Generator`. Give maps that you compare the same one.
        progress: Whether to show a bar. Default: on a terminal or in a notebook.

    Examples:
        >>> rows = 2.0 ** np.arange(10)[None]
        >>> mu_fidelity(lambda x: x.sum(1), rows, rows, rng=0).values
        array([1.])
    """
    samples, baseline = read_inputs(inputs, baseline)
    maps = read_heatmaps(heatmaps, samples)
    if grid is None:
        grid = samples.features if len(samples.shape) == 1 else _DEFAULT_GRID
    cells = tuple(min(check_count("grid", grid), samples.shape[axis]) for axis in maps.axes)
    grouping = regular_grid(cells, samples.shape, maps.axes)
    removed = _subsets(grouping.count, fraction, n_samples, make_rng(rng))
    design = Design(np.vstack([np.ones(grouping.count, bool), ~removed]))
    drops, sums = np.empty((2, samples.count, len(removed)))
    options: Any = {"output": output, "forward_kwargs": forward_kwargs, "batch_size": batch_size}
    with (
        asking(model, samples, **options) as runner,
        progress_bar(progress, samples.count * len(design.masks), "μFidelity", "mask") as advance,
    ):
        fill = read_baseline(baseline, samples, maps.axes, runner.takes_integers)
        targets = read_targets(maps.target(target, runner.outputs), samples, runner)
        for rows in chunks(samples, len(design.masks), runner):
            sums[rows] = _subset_sums(maps, rows, grouping.index.ravel(), removed)
            chunk = MaskedChunk(runner, samples, fill, rows, grouping.index, design, targets)
            scores = chunk.scores(runner, advance)
            drops[rows] = scores[:, :1] - scores[:, 1:]
    values = np.array([_spearman(*pair) for pair in zip(drops, sums, strict=True)])
    return MuFidelity(values, drops, sums, targets)


def _subsets(cells: int, fraction: float, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, cells) bool, true where a cell is removed."""
    if check_positive("fraction", fraction) >= 1:
        raise ValueError(f"fraction must be below 1, as in 0.2; got {fraction!r}.")
    if cells < 2:
        raise ValueError("grid leaves a single cell, so all subsets are equal; use two or more.")
    count = budget(cells, count, default=count, least=3)
    size = min(max(round(fraction * cells), 1), cells - 1)
    return rng.permuted(np.broadcast_to(np.arange(cells) < size, (count, cells)), axis=1)


def _subset_sums(maps: Heatmaps, rows: slice, cell: np.ndarray, removed: np.ndarray) -> np.ndarray:
    return np.stack([np.bincount(cell, pixels) for pixels in maps.read(rows)]) @ removed.T


def _spearman(first: np.ndarray, second: np.ndarray) -> float:
    a, b = _centred_ranks(first), _centred_ranks(second)
    return float(a @ b / (np.sqrt((a @ a) * (b @ b)) or 1))


def _centred_ranks(values: np.ndarray) -> np.ndarray:
    """Ties share their mean rank. Values that differ only by rounding are ties."""
    order = np.argsort(values)
    is_new = np.diff(values[order], prepend=-np.inf) > _ROUNDING * np.abs(values).max()
    run = np.cumsum(is_new) - 1
    counts = np.bincount(run)
    ranks = np.empty(len(values))
    ranks[order] = (np.cumsum(counts) - counts / 2)[run]
    return ranks - len(values) / 2
