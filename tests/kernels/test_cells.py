import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastgsa._kernels.cells import as_columns, assign_cells, cut_points, merge_bytes
from fastgsa._kernels.cpu import cells as cpu
from tests.kernels.references.cells import cells_of

DTYPES = [np.uint8, np.int64, np.float32, np.float64]


def awkward_columns(dtype, rows, seed=0):
    rng = np.random.default_rng(seed)
    if dtype in (np.uint8, np.int64):
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        plain = rng.integers(low, high, rows, dtype, endpoint=True)
        special = [low, high]
        columns = [plain, plain % 3, plain % 17, high - plain % 50, np.full(rows, high)]
    else:
        plain, limits = rng.normal(size=rows), np.finfo(dtype)
        special = [0.0, -0.0, np.nan, np.inf, -np.inf, limits.max, limits.smallest_subnormal]
        columns = [plain, np.sort(plain), plain.round(), plain.round(1), np.exp(12 * plain)]
        columns += [plain + 1e6, rng.standard_cauchy(rows), np.full(rows, np.nan), plain * 1e-42]
        columns += [rng.choice(special, rows), rng.uniform(-1, 1, rows) * limits.max]
    for value in special:
        columns += [np.where(rng.random(rows) < share, value, plain) for share in (0.1, 0.6, 0.99)]
    return np.array(columns, dtype)


def check(columns, partitions):
    expected = np.array([cells_of(column, partitions) for column in columns])
    cuts, sizes = cut_points(columns, partitions)
    np.testing.assert_array_equal(
        sizes, [np.bincount(c, minlength=partitions + 1) for c in expected]
    )
    np.testing.assert_array_equal(assign_cells(columns, cuts, sizes), expected)


@pytest.mark.parametrize("selection", [False, True])
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("rows", "partitions"), [(2, 2), (8, 6), (101, 15), (2500, 9), (700, 248), (700, 249)]
)
def test_cells_follow_the_rule(monkeypatch, selection, dtype, rows, partitions):
    monkeypatch.setattr(cpu, "SELECTION_ROWS", 0 if selection else 10**9)
    check(awkward_columns(dtype, rows), partitions)


@given(st.lists(st.floats(width=32), min_size=2, max_size=60), st.integers(2, 12), st.booleans())
def test_any_floats(values, partitions, selection):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cpu, "SELECTION_ROWS", 0 if selection else 10**9)
        check(np.array([values + values[::3]], np.float32), partitions)


def test_a_cut_is_the_largest_value_of_its_cell():
    cuts, sizes = cut_points(np.array([[5.0, 1, 2, 2, 7, 9, np.nan]]), 3)
    assert cuts.tolist() == [[1, 5]]
    assert sizes.tolist() == [[1, 3, 2, 1]]


@pytest.mark.parametrize("partitions", [2, 15, 256])
def test_merging_bytes_gives_the_counts_of_cells(partitions):
    columns, labels = awkward_columns(np.uint8, 900), np.arange(900) % 3
    by_byte = np.zeros((len(columns), 256, 3), np.int32)
    expected = np.zeros((len(columns), partitions + 1, 3), np.int32)
    for feature, column in enumerate(columns):
        np.add.at(by_byte[feature], (column, labels), 1)
        np.add.at(expected[feature], (cells_of(column, partitions), labels), 1)
    np.testing.assert_array_equal(merge_bytes(by_byte, partitions), expected)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(3, 40), (64, 16), (131, 37), (200, 1), (65, 150)])
def test_as_columns_transposes_any_layout(dtype, shape):
    values = np.random.default_rng(0).integers(0, 256, shape).astype(dtype)
    repeated = np.broadcast_to(values[0], shape)
    views = values[::-2], values[:, ::-1], values[1:, shape[1] // 9 :], repeated
    for view in (values, np.asfortranarray(values), *views):
        columns = as_columns(view)
        assert columns.flags.c_contiguous
        np.testing.assert_array_equal(columns, view.T)
