"""The `bandwidth` option, and the σ that it gives for a column or for vectors."""

import math
from typing import Any, TypeAlias

import numpy as np

from fastgsa._inputs.options import check_choice, check_positive
from fastgsa._kernels.arrays import Array, like, on_gpu, to_numpy
from fastgsa._kernels.cpu._gram_panels import square_distances
from fastgsa._kernels.median_distance import median_distances
from fastgsa._kernels.runs import Runs, Summary
from fastgsa._kernels.threads import spans

Rule: TypeAlias = str | float
Bandwidth: TypeAlias = Rule | tuple[Rule, Rule]

RULES = ("median", "std")
MEDIAN_ROWS = 1000
GPU_SCALE = 64  # how much more a GPU is given at a time, since each result is a wait
_VALUES_PER_STEP = 1 << 18


def check_bandwidth(bandwidth: Any) -> tuple[Rule, Rule]:
    """The rule for x and the rule for y."""
    is_sequence = isinstance(bandwidth, tuple | list) or np.ndim(bandwidth) == 1
    rules = list(bandwidth) if is_sequence else [bandwidth, bandwidth]
    if len(rules) != 2:
        raise ValueError(
            f"bandwidth must be 'median', 'std', a number, or an (x, y) pair of those; got "
            f"{len(rules)} entries. For a bandwidth per feature, divide each feature by its own."
        )
    x, y = (
        check_choice("bandwidth", rule, RULES)
        if isinstance(rule, str)
        else check_positive("bandwidth", rule)
        for rule in rules
    )
    return x, y


def column_bandwidths(rule: Rule, runs: Runs, summary: Summary) -> np.ndarray | float:
    if not isinstance(rule, str):
        return rule
    return median_distances(runs) if rule == "median" else summary.deviation


def row_steps(points: Array) -> list[slice]:
    """Slices of rows whose temporary copies stay small."""
    values = _VALUES_PER_STEP * (GPU_SCALE if on_gpu(points) else 1)
    return spans(len(points), max(1, values // points.shape[1]))


def vector_bandwidth(rule: Rule, points: Array, order: np.ndarray) -> float:
    """σ for (rows, features) points that are not all equal.

    The median's subsample is spread evenly along `order`, which sorts the rows by their values
    alone. So it does not depend on the order of the data, and its two ends differ.
    """
    if not isinstance(rule, str):
        return rule
    rows = len(points)
    chosen = order[np.linspace(0, rows - 1, min(rows, MEDIAN_ROWS)).round().astype(np.int64)]
    sample = to_numpy(points[chosen]).astype(np.float64)
    middle = sample[len(sample) // 2]
    radii = np.abs(sample - middle).max(1)
    if rule == "median":
        unit = float(np.median(radii[radii > 0]))  # in which a typical square does not underflow
        squares = square_distances(sample, unit)
        return unit * float(np.median(np.sqrt(squares[squares > 0]), overwrite_input=True))
    extent, center = float(radii.max()), like(middle, points)
    total, spread = np.zeros(len(middle)), 0.0
    for span in row_steps(points):
        scaled = (points[span] - center) / extent
        total += to_numpy(scaled.sum(0))
        spread += float((scaled * scaled).sum())
    return float(extent * math.sqrt((spread - np.square(total).sum() / rows) / (rows - 1)))
