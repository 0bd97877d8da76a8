"""The few values of a long column that can decide its cut points, found without sorting it."""

import numpy as np

from fastgsa._kernels.cpu._jit import jit

_BUCKETS = 4096
_TILE = 2048
_SAMPLE, _WINDOW = 128, 16
_BITS_OF_ONE = 0x3F800000


@jit(inline="always")
def boundary(cell: int, present: int, partitions: int) -> int:
    """The first sorted position at which a value without ties is in `cell` or above."""
    return (2 * present * cell + partitions - 1) // (2 * partitions)


def bucket_scales(columns: np.ndarray) -> np.ndarray:
    """(features, 4): a centre, a zoom, an origin and a scale that spread each column over buckets.

    A value's bucket is (signed log2(1 + zoom·|x − centre|) − origin)·scale. Centred where a sample
    is densest, that suits spikes and long tails alike. A poor choice costs time, never accuracy.
    """
    rows = np.arange(_SAMPLE) * 0.6180339887 % 1 * columns.shape[1]  # in step with no period
    sample = columns[:, rows.astype(np.int64)].astype(np.float64)
    sample = np.sort(np.where(np.isfinite(sample), sample, np.nan))
    features = np.arange(len(columns))
    with np.errstate(all="ignore"):
        low, high = sample[:, 0], np.fmax.reduce(sample, axis=1)
        widths = np.fmin(sample[:, _WINDOW:] - sample[:, :-_WINDOW], np.inf)
        densest = widths.argmin(1)
        centre, width = sample[features, densest + _WINDOW // 2], widths[features, densest]
        zoom = 1 / np.where(width > 0, width, (high - low) / 256)
        origin, end = -np.log2(2 + zoom * (centre - low)), np.log2(2 + zoom * (high - centre))
        scales = np.stack([centre, zoom, origin, _BUCKETS / (end - origin)], axis=1)
    usable = np.isfinite(scales).all(1) & (zoom > 0) & (scales[:, 3] > 0)
    return np.where(usable[:, None], scales, [0.0, 1.0, -16.0, _BUCKETS / 32])


@jit(inline="always")
def _signed_log(distance: float) -> np.float32:
    """About ±2^23·log2(1 + |distance|), read from a float's bits. It never falls."""
    size = np.float32(np.float32(1) + abs(np.float32(distance)))
    height = np.float32(np.int32(size.view(np.int32) - _BITS_OF_ONE))
    return height if distance > 0 else -height


@jit()
def select_candidates(
    column: np.ndarray,
    scales: np.ndarray,
    partitions: int,
    buckets: np.ndarray,
    candidates: np.ndarray,
    ends: np.ndarray,
) -> tuple[int, int, bool]:
    """Copy out the buckets that hold a boundary, each with the occupied bucket below it.

    Once `candidates` is sorted, `ends[i]` is one past the position of its i-th value in the sorted
    column. `buckets` is scratch space.

    Returns:
        The number of candidates, the number of values that are not NaN, and whether those are known
        to have more than `partitions` distinct values.
    """
    centre, zoom = scales[0], scales[1]
    origin, scale = np.float32(scales[2] * 2**23), np.float32(scales[3] / 2**23)
    lowest, highest, missing = np.float32(0), np.float32(_BUCKETS - 1), np.float32(_BUCKETS)
    counts = np.zeros(_BUCKETS + 1, np.int32)  # the last is for NaN
    for start in range(0, len(column), _TILE):
        values, tile = column[start : start + _TILE], buckets[start : start + _TILE]
        for i in range(len(values)):
            place = (_signed_log((values[i] - centre) * zoom) - origin) * scale
            place = place if place > lowest else lowest
            place = place if place < highest else highest
            tile[i] = np.int32(place if values[i] == values[i] else missing)
        for i in range(len(tile)):
            counts[tile[i]] += 1
    present, occupied = len(column) - counts[_BUCKETS], 0
    for bucket in range(_BUCKETS):
        occupied += counts[bucket] > 0
    many = occupied > partitions

    wanted = np.zeros(_BUCKETS + 1, np.uint8)
    cell, previous, seen, found = 1, 0, 0, 0
    goal = boundary(cell, present, partitions)
    for bucket in range(_BUCKETS):
        seen += counts[bucket]
        if seen > goal or not many:
            wanted[bucket] = wanted[previous] = 1
            while seen > goal:
                cell += 1
                goal = boundary(cell, present, partitions) if cell < partitions else present
        previous = bucket if counts[bucket] else previous
    seen = 0
    for bucket in range(_BUCKETS):
        if wanted[bucket]:
            for i in range(counts[bucket]):
                ends[found + i] = seen + i + 1
            found += counts[bucket]
        seen += counts[bucket]

    filled = np.uint64(0)
    for i in range(len(column)):  # without a branch, so `candidates` has one place to spare
        candidates[filled] = column[i]
        filled += wanted[buckets[i]]
    return found, present, many
