"""Refusing to swap plain features that are clearly correlated, unless the user asks for it."""

import math
from statistics import NormalDist

import numpy as np
import torch

from fastgsa._blackbox.samples import Samples
from fastgsa._importance import format_position
from fastgsa._kernels.arrays import to_numpy
from fastgsa._kernels.threads import spans

_WEAKEST_CORRELATION = 0.1
_FALSE_ALARM_RATE = 1e-4
_MOST_COLUMNS, _RUN = 1024, 16
_VALUES_READ = 1 << 21


def refuse_correlated(samples: Samples, group_of: np.ndarray) -> None:
    """Look at a fixed subsample, so that the check is cheap and its verdict does not vary."""
    if samples.count < 5 or not group_of.any():
        return
    values, columns = _subsample(samples)
    rows, groups, varying = values.shape[1], group_of[columns], np.asarray(values.any(1))
    tested = np.triu((groups[:, None] != groups) & varying & varying[:, None])
    if not (tests := np.count_nonzero(tested)):
        return
    r = _products(values) * tested
    bound = -NormalDist().inv_cdf(_FALSE_ALARM_RATE / (2 * tests))
    suspect = abs(r) > max(_WEAKEST_CORRELATION, math.tanh(bound / math.sqrt(rows - 3)))
    if suspect.any():
        # Skewed or sparse features pass Fisher's bound by meeting in a few rows. Demand many rows.
        suspect &= r * r > (0.8 * bound) ** 2 * _products(values * values)
    # With few rows no single pair stands out, but all together may. Under independence r² has the
    # mean 1 / (rows − 1), whatever the distributions, and at most that variance.
    excess = float((r * r).sum()) / tests - 1 / (rows - 1)
    widespread = excess > max(_WEAKEST_CORRELATION**2, 10 / math.sqrt((rows - 1) * tests))
    if not (suspect.any() or widespread):
        return
    strongest = divmod(int((abs(r) * (suspect | widespread)).argmax()), len(columns))
    first, second = (_describe(samples, columns[position]) for position in strongest)
    rotation = "basis='pca' to swap uncorrelated components; "
    raise ValueError(
        f"X has correlated features ({first} and {second}: r = {float(r[strongest]):.2f}), so "
        "swapping one alone makes rows unlike the data. Pass "
        f"{'' if samples.holds_ids or samples.coded else rotation}groups= to swap related features "
        "together; independent=True to study the model on shuffled features; or basis='features' "
        "to swap them as they are."
    )


def _products(values: np.ndarray) -> np.ndarray:
    """By torch: NumPy's threads would go on spinning while a module runs."""
    tensor = torch.from_numpy(values)
    return (tensor @ tensor.T).numpy()


def _subsample(samples: Samples) -> tuple[np.ndarray, np.ndarray]:
    """(columns, rows) values, each column centred and of length 1 or 0; and which columns."""
    rng = np.random.default_rng(0)
    count = min(samples.count, max(256, min(_VALUES_READ // samples.features, 8192)))
    # One row from each of `count` equal stretches, so that no order or period in X misleads.
    edges = np.arange(count + 1) * samples.count // count
    rows = edges[:-1] + (rng.random(count) * np.diff(edges)).astype(np.int64)
    columns = np.arange(samples.features)
    if len(columns) > _MOST_COLUMNS:  # runs, since neighbours are the likeliest to be correlated
        starts = rng.choice(len(columns) // _RUN, _MOST_COLUMNS // _RUN, replace=False) * _RUN
        columns = (np.sort(starts)[:, None] + np.arange(_RUN)).ravel()
    values = np.empty((len(columns), count))
    for span in spans(count, max(1, _VALUES_READ // samples.features)):
        block = to_numpy(samples.rows(rows[span])).reshape(-1, samples.features)
        values[:, span] = (block if len(columns) == samples.features else block[:, columns]).T
    if not (finite := np.isfinite(values)).all():
        values = np.where(finite, values, 0)
        values = (values - np.take_along_axis(values, finite.argmax(1)[:, None], 1)) * finite
        values += ~finite * (values.sum(1) / finite.sum(1).clip(1))[:, None]
    values -= values[:, :1].copy()  # so that a constant becomes exactly 0
    values -= values.mean(1, keepdims=True)
    lengths = np.sqrt(np.einsum("cr,cr->c", values, values))
    values *= 1 / np.where(lengths > 0, lengths, np.inf)[:, None]
    return values.astype(np.float32), columns


def _describe(samples: Samples, feature: int) -> str:
    if samples.names:
        return repr(samples.names[feature])
    return f"x[{format_position(feature, samples.shape)}]"
