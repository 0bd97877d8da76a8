"""Points packed in panels of 8 or 16 rows, and the Gaussian kernel between panels."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fastgsa._kernels.cpu._jit import jit
from fastgsa._kernels.cpu._lanes import (
    LANE_BYTES,
    at_least,
    load,
    nearest_whole,
    power_of_two,
    repeat,
    store,
    zeros,
)
from fastgsa._kernels.cpu._views import read_only

# Distances from dot products take half the time, but are off by a rounding of the squared norm.
# They serve while that norm, in bandwidths, is below this, by the float's size in bytes.
_LARGEST_SQUARE = {4: 8.0, 8: 1e4}
RATE = -0.5 * math.log2(math.e)  # of the kernel of bandwidth 1


class Panels(NamedTuple):
    points: np.ndarray  # (panels, features, width), padded with zeros
    halves: np.ndarray  # (panels, width) −‖x‖²/2, or empty to take distances from differences
    present: np.ndarray  # (panels · width,) 1 for a row, and 0 for padding
    rate: float  # the kernel is 2^(rate·‖Δ‖²)


def pack(points: np.ndarray, bandwidth: float, exact: bool = False) -> Panels:
    """Packed values depend on the set of rows, but not on their order. `exact` forbids norms."""
    (rows, features), dtype = points.shape, points.dtype
    width, (fraction, exponent) = LANE_BYTES // dtype.itemsize, math.frexp(bandwidth)
    count = -(-rows // width)
    panels, halves = aligned((count, features, width), dtype), np.zeros((count, width), dtype)
    scaling = _scaling(exponent, dtype)
    if not exact:
        _fill_panels(read_only(points), points.min(0) / 2 + points.max(0) / 2, *scaling, panels)
        _fill_halves(panels, halves)
    if exact or -2 * float(halves.min()) > _LARGEST_SQUARE[dtype.itemsize] * fraction**2:
        _fill_panels(read_only(points), np.zeros(features, dtype), *scaling, panels)
        halves = halves[:0]
    present = np.zeros(count * width, dtype)
    present[:rows] = 1
    return Panels(panels, halves, present, RATE / fraction**2)


@cache
def _scaling(exponent: int, dtype: Any) -> tuple[float, ...]:
    """2^−exponent as two factors, since one could overflow; and the largest float.

    Powers of two are exact, unlike a division by the bandwidth.
    """
    limits, powers = np.finfo(dtype), (exponent // 2, exponent - exponent // 2)
    most = limits.maxexp - 2
    return *(2.0 ** -min(max(power, -most), most) for power in powers), float(limits.max)


def aligned(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    memory = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + LANE_BYTES, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % LANE_BYTES)


@cache
def exp2_series(itemsize: int) -> tuple[Any, ...]:
    """The polynomial that gives (2^f − 1)/f for |f| ≤ 1/2, highest power first."""
    dtype, terms = (np.float32, 6) if itemsize == 4 else (np.float64, 10)
    nodes = np.cos(np.pi * (np.arange(terms) + 0.5) / terms) / 2
    return tuple(map(dtype, np.polyfit(nodes, np.expm1(nodes * math.log(2)) / nodes, terms - 1)))


@jit()
def _fill_panels(
    points: np.ndarray,
    center: np.ndarray,
    scale: float,
    further_scale: float,
    largest: float,
    panels: np.ndarray,
) -> None:
    width = panels.shape[2]
    for row in range(len(points)):
        panel, lane = np.uint64(row // width), np.uint64(row % width)
        for f in range(len(center)):
            value = (points[row, f] - center[f]) * scale * further_scale
            panels[panel, f, lane] = min(max(value, -largest), largest)


@jit()
def _fill_halves(points: np.ndarray, halves: np.ndarray) -> None:
    """Rounded just as the dot products are, so that equal rows are exactly 0 apart."""
    features, width = points.shape[1:]
    for panel in range(len(points)):
        square = zeros(points)
        for f in range(features):
            values = load(points, (panel * features + f) * width)
            square += values * values
        store(halves, panel * width, square * -0.5)


@jit()
def fill_squares(panels: Panels, top: int, bottom: int, panel: int, gram: np.ndarray) -> None:
    """(rows, width) squared distances from the rows of the panels top to bottom − 1 to one."""
    points, halves = panels.points, panels.halves
    features, width = points.shape[1:]
    theirs, place = panel * features * width, 0
    for home in range(top, bottom):
        for row in range(0, width, 4):
            ours = home * features * width + row
            a = b = c = d = zeros(points)
            if len(halves):
                for f in range(0, features * width, width):
                    others = load(points, theirs + f)
                    a += others * repeat(points, ours + f)
                    b += others * repeat(points, ours + f + 1)
                    c += others * repeat(points, ours + f + 2)
                    d += others * repeat(points, ours + f + 3)
                others, own = load(halves, panel * width), home * width + row
                a = (a + (others + repeat(halves, own))) * -2.0
                b = (b + (others + repeat(halves, own + 1))) * -2.0
                c = (c + (others + repeat(halves, own + 2))) * -2.0
                d = (d + (others + repeat(halves, own + 3))) * -2.0
            else:
                for f in range(0, features * width, width):
                    others = load(points, theirs + f)
                    p, q = others - repeat(points, ours + f), others - repeat(points, ours + f + 1)
                    a, b = a + p * p, b + q * q
                    p = others - repeat(points, ours + f + 2)
                    q = others - repeat(points, ours + f + 3)
                    c, d = c + p * p, d + q * q
            store(gram, place, a)
            store(gram, place + width, b)
            store(gram, place + 2 * width, c)
            store(gram, place + 3 * width, d)
            place += 4 * width


@jit()
def fill_gram(
    panels: Panels, top: int, bottom: int, panel: int, series: tuple[float, ...], gram: np.ndarray
) -> None:
    """The kernel less 1 of the same pairs, and 0 for a column of padding."""
    fill_squares(panels, top, bottom, panel, gram)
    width = gram.shape[1]
    in_panel = load(panels.present, panel * width)
    for start in range(0, (bottom - top) * width * width, width):
        store(gram, start, exp2_less_one(load(gram, start) * panels.rate, series) * in_panel)


@jit(inline="always")
def exp2_less_one(exponents: Any, series: tuple[float, ...]) -> Any:
    """2^x − 1 in each lane, for x of at most 0."""
    exponents = at_least(exponents, -100.0)
    whole = nearest_whole(exponents)
    fraction, scale = exponents - whole, power_of_two(whole)
    rest = fraction * series[0] + series[1]
    for i in range(2, len(series)):
        rest = rest * fraction + series[i]
    return rest * (fraction * scale) + (scale - 1.0)
