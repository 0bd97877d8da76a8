"""Cases for the kernels of the Xi method."""

import numpy as np

from fastgsa._kernels import cdf_sweep, cells, partition_counts
from tests.kernels.gpu.cases.registry import NUMBERS, Case, against, cases, laid_out
from tests.kernels.references import cdf_sweep as plain_sweep
from tests.kernels.references import partition_counts as plain_counts
from tests.kernels.references.cells import cells_of
from tests.kernels.test_cells import awkward_columns


@cases([(48, 144, "rows"), (300, 3, "strided"), (9, 1, "strided"), (9, 4, "columns")], NUMBERS)
def transpose(rng, rows, features, layout, dtype):
    values = laid_out(rng.integers(256, size=(rows, features)).astype(dtype), layout)
    return Case(cells.as_columns, (values,), values.T)


def _cut_and_assign(columns, partitions):
    cuts, sizes = cells.cut_points(columns, partitions)
    return cells.assign_cells(columns, cuts, sizes), sizes


@cases([(48, 15), (61, 300), (2, 2), (8, 6), (33, 4)], NUMBERS)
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
CELLS = [(7, 1004, 16), (1, 2, 3), (35, 333, 4), (2, 1101, 256), (2, 200, 2500)]


def _cells(rng, features, rows, count, dtype):
    return rng.integers(count, size=(features, rows)).astype(dtype if count <= 256 else np.int32)


@cases([(7, 9004, 16), (2, 9001, 3), *CELLS], ["uint8", "int32"])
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
