import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastgsa._kernels.median_distance import median_distances
from fastgsa._kernels.runs import Runs, merge_runs
from tests.kernels.references import median_distance as reference


def median_of(column):
    distinct, counts = np.unique(column, return_counts=True)
    return median_distances(Runs(distinct, counts, np.array([0, len(distinct)])))[0]


COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "bytes": lambda rng, n: rng.integers(256, size=n).astype(float),
    "rounded": lambda rng, n: rng.normal(size=n).round(1),
    "mostly zero": lambda rng, n: rng.normal(size=n) * (rng.random(n) < 0.05),
    "two far clusters": lambda rng, n: rng.normal(size=n) + 1e9 * (np.arange(n) % 2),
    "every magnitude": lambda rng, n: 10.0 ** rng.uniform(-150, 150, n),
    "constant": lambda rng, n: np.ones(n),
}


@pytest.mark.parametrize("rows", [2, 3, 4, 50, 1001])
@pytest.mark.parametrize("kind", COLUMNS)
def test_equals_the_median_of_all_pairs(kind, rows):
    column = COLUMNS[kind](np.random.default_rng(rows), rows)
    found = median_of(column)
    assert found == reference.median_distance(column)


@pytest.mark.parametrize("kind", ["normal", "cauchy", "two far clusters", "every magnitude"])
def test_a_column_long_enough_for_a_first_guess(kind):
    column = COLUMNS[kind](np.random.default_rng(0), 4200)
    found = median_of(column)
    assert found == reference.median_distance(column)


@given(st.lists(st.floats(-1e9, 1e9, width=32) | st.integers(-3, 3), min_size=1, max_size=40))
def test_any_column(values):
    column = np.array(values, float)
    found = median_of(column)
    assert found == reference.median_distance(column)


def test_several_columns_at_once():
    columns = np.array([draw(np.random.default_rng(0), 60) for draw in COLUMNS.values()])
    found = median_distances(merge_runs(np.sort(columns), None)[0])
    assert found.tolist() == [reference.median_distance(column) for column in columns]
