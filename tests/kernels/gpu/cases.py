"""Awkward calls of every kernel, each with the result of its plain reference."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from fastgsa._kernels import cdf_sweep, cells, masking, partition_counts
from fastgsa._kernels.squared_differences import CARRIED, squared_differences
from fastgsa._kernels.swapped_rows import NO_SWAP, shifted_rows, swapped_rows
from fastgsa._kernels.welford import shifted_sums
from tests.kernels.references import cdf_sweep as plain_sweep
from tests.kernels.references import masking as plain_masking
from tests.kernels.references import partition_counts as plain_counts
from tests.kernels.references import squared_differences as plain_differences
from tests.kernels.references import swapped_rows as plain_swaps
from tests.kernels.references import welford as plain_welford
from tests.kernels.references.cells import cells_of
from tests.kernels.test_cells import awkward_columns

FLOATS = ["float32", "float64"]
WIDTHS = ["bool", "float16", "float32", "int64"]  # one dtype of each size
NUMBERS = ["uint8", "int64", *FLOATS]
CASES = {}


class Case(NamedTuple):
    kernel: Callable
    arguments: tuple
    expected: object
    tolerance: float = 0  # relative to the largest expected value of each result


def cases(shapes, dtypes):
    """Register every dtype on the first shape, and the other shapes with the dtypes in turn."""

    def register(make):
        pairs = [(shapes[0], dtype) for dtype in dtypes]
        pairs += [(shape, dtypes[i % len(dtypes)]) for i, shape in enumerate(shapes[1:])]
        for shape, dtype in pairs:
            name = "-".join(map(str, [make.__name__, *shape, dtype]))
            CASES[name] = partial(lambda *a: make(np.random.default_rng(0), *a), *shape, dtype)

    return register


def against(kernel, reference, *arguments, tolerance=0):
    return Case(kernel, arguments, getattr(reference, kernel.__name__)(*arguments), tolerance)


def rounding(dtype):
    return 4 * np.finfo(dtype).eps


def laid_out(array, layout):
    """The same values in rows, in columns, or with gaps and off a 16-byte boundary."""
    if layout == "strided":
        return np.pad(array.repeat(2, 1), 1)[1:-1, 1:-1:2]
    return np.asarray(array, order={"rows": "C", "columns": "F"}[layout])


@cases([(3, 272, 11), (1, 1, 1), (4, 3, 70), (2, 37, 0)], WIDTHS)
def swap(rng, pairs, features, rows, dtype):
    base, donor = rng.integers(3, size=(2, pairs, features)).astype(dtype)
    group_of = rng.integers(4, size=features, dtype=np.int32)
    pair, group = rng.integers(pairs, size=rows), rng.integers(NO_SWAP, 4, size=rows)
    return against(swapped_rows, plain_swaps, base, donor, group_of, pair, group)


@cases([(3, 5, 272, 11), (1, 1, 1, 1), (4, 3, 3, 70)], FLOATS)
def shift(rng, pairs, components, features, rows, dtype):
    shapes = (pairs, features), (pairs, components), (components, features)
    arrays = [rng.random(shape, dtype) for shape in shapes]
    pair, group = rng.integers(pairs, size=rows), rng.integers(NO_SWAP, components, size=rows)
    return against(shifted_rows, plain_swaps, *arrays, pair, group, tolerance=rounding(dtype))


@cases(
    [(21, 48, "rows"), (1, 1, "rows"), (300, 5, "columns"), (70, 131, "strided"), (999, 1, "rows")],
    [*FLOATS, "float16", "bool", "uint8", "int8", "int16", "int32", "int64"],
)
def welford(rng, rows, columns, layout, dtype):
    offset = 1e6 if dtype in FLOATS else 0
    batch = laid_out((offset + rng.integers(99, size=(rows, columns)) / 4).astype(dtype), layout)
    origin = offset + rng.random(columns)
    return against(shifted_sums, plain_welford, batch, origin, tolerance=1e-13)


@cases([(23, 144), (1, 1), (150, 7)], FLOATS)
def differences(rng, rows, columns, dtype):
    batch, carried = 1e4 + rng.random((rows, columns), dtype), 1e4 + rng.random(columns, dtype)
    base_of = np.maximum((np.arange(rows) - 2) // 5 * 5 + 2, CARRIED)
    arguments = batch, carried, base_of, rng.random(rows)
    return against(squared_differences, plain_differences, *arguments, tolerance=1e-13)


# Samples, those with a baseline and groups of their own, values, masks, and the rows to make.
GROUPED = [(3, 1, 1040, 5, 3, 12), (1, 1, 1, 1, 0, 1), (2, 2, 37, 19, 17, 38), (3, 3, 9, 4, 8, 9)]


def _grouped(rng, samples, own, values, dtype):
    inputs, baselines = rng.integers(3, size=(2, samples, values)).astype(dtype)
    return inputs, baselines[:own], rng.integers(6, size=(own, values), dtype=np.int32)


@cases(GROUPED, WIDTHS)
def select(rng, samples, own, values, masks, start, stop, dtype):
    arrays = *_grouped(rng, samples, own, values, dtype), rng.random((masks, 6)) < 0.5
    return against(masking.select_groups, plain_masking, *arrays, start, stop)


@cases(GROUPED, FLOATS)
def blend(rng, samples, own, values, masks, start, stop, dtype):
    arrays = *_grouped(rng, samples, own, values, dtype), rng.random((masks, 6), np.float32)
    return against(masking.blend_groups, plain_masking, *arrays, start, stop, tolerance=1e-6)


@cases([(3, 23, 16, 1, 3, 4), (1, 1, 1, 1, 1, 1), (1, 5, 7, 3, 4, 3), (1, 1, 270, 1, 1, 7)], FLOATS)
def bilinear(rng, outer, height, width, inner, rows, columns, dtype):
    samples, baselines = rng.random((2, 2, outer, height, width, inner), dtype)
    masks, shifts = rng.random((3, rows, columns)) < 0.5, rng.random((3, 2), np.float32)
    arguments = samples, baselines[: 1 + inner % 2], masks, shifts, 1, 5
    return against(masking.blend_bilinear, plain_masking, *arguments, tolerance=2e-6)


@cases([(48, 144, "rows"), (300, 3, "strided"), (9, 1, "strided"), (9, 4, "columns")], NUMBERS)
def transpose(rng, rows, features, layout, dtype):
    values = laid_out(rng.integers(256, size=(rows, features)).astype(dtype), layout)
    return Case(cells.as_columns, (values,), values.T)


def _cut_and_assign(columns, partitions):
    cuts, sizes = cells.cut_points(columns, partitions)
    return cells.assign_cells(columns, cuts, sizes), sizes


@cases([(48, 15), (61, 300), (2, 2), (8, 6), (61, 249), (33, 4)], NUMBERS)
def cut(rng, rows, partitions, dtype):
    columns = awkward_columns(np.dtype(dtype).type, rows)
    found = np.array([cells_of(column, partitions) for column in columns])
    sizes = np.array([np.bincount(row, minlength=partitions + 1) for row in found])
    found = found.astype(np.uint8 if partitions <= 248 else np.int32)
    return Case(_cut_and_assign, (columns, partitions), (found, sizes))


@cases([(61, 300), (61, 249)], ["int64", "float32", "float64"])
def cut_finely(rng, rows, partitions, dtype):
    columns = rng.integers(10 * rows, size=(2, 10 * rows)).astype(dtype)
    found = np.array([cells_of(column, partitions) for column in columns], np.int32)
    return Case(lambda *a: _cut_and_assign(*a)[0], (columns, partitions), found)


@cases([(700, 15), (700, 2), (90, 256)], ["uint8"])
def merge(rng, rows, partitions, dtype):
    columns, labels = awkward_columns(np.uint8, rows), rng.integers(3, size=(1, rows))
    found = np.array([cells_of(column, partitions) for column in columns])
    counts = plain_counts.cell_counts(columns, labels, 256, 3)[0]
    expected = plain_counts.cell_counts(found, labels, partitions + 1, 3)[0]
    return Case(cells.merge_bytes, (counts, partitions), expected)


# Features, rows and cells. The last table is too large for shared memory.
CELLS = [(7, 9004, 16), (1, 2, 3), (35, 333, 4), (2, 9001, 256), (2, 900, 2500)]


def _cells(rng, features, rows, count, dtype):
    return rng.integers(count, size=(features, rows)).astype(dtype if count <= 256 else np.int32)


@cases(CELLS, ["uint8", "int32"])
def counts(rng, features, rows, count, dtype):
    labels = rng.integers(30, size=(3, rows), dtype=np.int32)
    codes = _cells(rng, features, rows, count, dtype)
    return against(partition_counts.cell_counts, plain_counts, codes, labels, count, 30)


@cases(CELLS, ["uint8", "int32"])
def sums(rng, features, rows, count, dtype):
    arguments = _cells(rng, features, rows, count, dtype), rng.normal(size=(3, rows)), count
    return against(partition_counts.cell_sums, plain_counts, *arguments, tolerance=1e-13)


def _sweep(kernel, rng, features, rows, count, dtype):
    codes = _cells(rng, features, rows, count, dtype)
    sizes = np.array([np.bincount(row, minlength=count) for row in codes])
    orders = np.array([rng.permutation(rows) for _ in range(2)], np.int32)
    y = np.sort(rng.integers(rows, size=rows).clip(rows // 4))  # with ties, short and long
    below, up_to, tails = plain_sweep.sweep_arguments(y)
    expected = getattr(plain_sweep, kernel.__name__)(codes, count, orders, y)
    last, tolerance = (up_to, 0) if kernel is cdf_sweep.cdf_extremes else (tails, 1e-11)
    return Case(kernel, (codes, sizes, orders, below, last), expected, tolerance)


@cases(CELLS, ["uint8", "int32"])
def extremes(*arguments):
    return _sweep(cdf_sweep.cdf_extremes, *arguments)


@cases(CELLS, ["uint8", "int32"])
def squares(*arguments):
    return _sweep(cdf_sweep.cdf_squares, *arguments)
