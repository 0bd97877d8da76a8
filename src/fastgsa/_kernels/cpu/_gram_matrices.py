"""Distances and kernel values between all rows of a small float64 sample, written out."""

import math

import numpy as np

from fastgsa._kernels.cpu._gram_panels import Panels, exp2_series, fill_gram, fill_squares, pack
from fastgsa._kernels.cpu._jit import jit
from fastgsa._kernels.threads import parallel_map, spans

_WORK_PER_TASK = 1 << 22  # pairs times features; less would not repay waking a thread


def square_distances(points: np.ndarray, unit: float) -> np.ndarray:
    """‖Δ‖²/unit² for each pair of rows: (1, 0), (2, 0), (2, 1), ..."""
    panels, squares = pack(points, unit, exact=True), np.empty(math.comb(len(points), 2))
    scale, rows = math.frexp(unit)[0] ** -2, len(points)
    parallel_map(lambda task: _fill_pairs(panels, *task, rows, scale, squares), _tasks(panels))
    return squares


def gram_matrix(points: np.ndarray, bandwidth: float) -> np.ndarray:
    """(rows, rows): the Gaussian kernel less 1."""
    panels, gram = pack(points, bandwidth, exact=True), np.empty((len(points), len(points)))
    parallel_map(lambda task: _fill_matrix(panels, *task, exp2_series(8), gram), _tasks(panels))
    return gram


def _tasks(panels: Panels) -> list[tuple[int, int]]:
    """Runs of panels, each to be paired with all before it."""
    count, _, width = panels.points.shape
    step = max(1, _WORK_PER_TASK // (panels.points.size * width))
    return [(span.start, span.stop) for span in spans(count, step)]


@jit()
def _fill_pairs(
    panels: Panels, first: int, stop: int, rows: int, scale: float, squares: np.ndarray
) -> None:
    width = panels.points.shape[2]
    strip = np.empty((stop * width, width))
    for panel in range(first, stop):
        fill_squares(panels, np.int64(0), panel + 1, panel, strip)
        for row in range(panel * width, min((panel + 1) * width, rows)):
            pairs, lane = squares[row * (row - 1) // 2 :], np.uint64(row % width)
            for other in range(row):
                pairs[other] = strip[other, lane] * scale


@jit()
def _fill_matrix(
    panels: Panels, first: int, stop: int, series: tuple[float, ...], gram: np.ndarray
) -> None:
    width = panels.points.shape[2]
    strip = np.empty((stop * width, width))
    for panel in range(first, stop):
        fill_gram(panels, np.int64(0), panel + 1, panel, series, strip)
        left, lanes = panel * width, min(width, len(gram) - panel * width)
        for lane in range(lanes):
            for other in range(left + lanes):
                gram[np.uint64(left + lane), other] = strip[other, lane]
        for other in range(left):
            for lane in range(lanes):
                gram[other, np.uint64(left + lane)] = strip[other, lane]
