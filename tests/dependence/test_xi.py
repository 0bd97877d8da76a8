"""Values, floors and p-values."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import mutual_info_classif

import fastgsa as gsa
from fastgsa._dependence.xi import numbers, scoring
from fastgsa._dependence.xi.counts import partition_counts
from tests.dependence import xi_reference as reference
from tests.kernels.references.cells import cells_of

MEASURES = [("xi_classif", m) for m in ("l1", "l2", "kuiper", "kl", "hellinger")]
MEASURES += [("xi_regression", m) for m in ("ks", "kuiper", "cvm", "variance", "delta")]
every_measure = pytest.mark.parametrize(("function", "measure"), MEASURES)


def problem(rows, seed=0):
    """Continuous, tied, sparse, binary and partly missing features, and a y with ties."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(6, rows))
    X = np.c_[z[0], z[1].round(), np.maximum(z[2], 1), z[3] > 0, np.where(z[4] > 1, np.nan, z[4])]
    return X, np.r_[0, 1, (z[0] + z[1] * z[3] + z[5]).round().clip(-2, 2)[2:]]


@every_measure
@pytest.mark.parametrize(("rows", "partitions"), [(8, 6), (8, 50), (203, 4), (300, 260)])
def test_equals_the_definition(function, measure, rows, partitions):
    X, tied = problem(rows)
    for y in [tied] if function == "xi_classif" else [tied, tied + X[:, 0]]:
        result = getattr(gsa, function)(X, y, measure=measure, partitions=partitions)
        expected = getattr(reference, function)(X, y, measure, partitions)
        assert_allclose(result.values, expected, atol=1e-12)


@pytest.mark.parametrize("rows", [300, 13_000])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_histograms_and_selection_equal_the_definition(rows, dtype):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=rows)
    X = (rng.normal(20 * y[:, None], 80, (rows, 5)) - 30 * np.arange(5)).clip(0, 255).astype(dtype)
    expected = reference.xi_classif(X, y, "kuiper", 15)
    assert_allclose(gsa.xi_classif(X, y, partitions=15).values, expected, atol=1e-12)


@pytest.mark.parametrize("measure", ["ks", "cvm"])
def test_a_y_sorted_in_pieces_equals_the_definition(monkeypatch, measure):
    monkeypatch.setattr(numbers, "_LONG_ROWS", 0)
    X, tied = problem(300)
    for y in (tied, X[:, 0], np.maximum(X[:, 0], 0)):
        result = gsa.xi_regression(X, y, measure=measure, partitions=5)
        assert_allclose(result.values, reference.xi_regression(X, y, measure, 5))


def test_kl_is_scikit_learns_mutual_information():
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=5000)
    X = rng.poisson(1 + y[:, None] * np.arange(4)).astype(np.uint8)
    expected = mutual_info_classif(X, y, discrete_features=True)
    assert_allclose(gsa.xi_classif(X, y, measure="kl", partitions=256).values, expected, atol=1e-12)


@pytest.mark.parametrize("partitions", [2, 4, 10, 48])
def test_known_values_of_the_identity(partitions):
    x = np.random.default_rng(0).permutation(4800)
    for measure, value in ("ks", 3 / 4 - 1 / (2 * partitions)), ("kuiper", 1 - 1 / partitions):
        assert_allclose(
            gsa.xi_regression(x, x, measure=measure, partitions=partitions).values, value
        )


@pytest.mark.parametrize(
    ("measure", "limit"), [("ks", 7 / 24), ("kuiper", 1 / 3), ("variance", 0.5)]
)
def test_known_values_of_a_sum(measure, limit):
    X = np.random.default_rng(0).random((400_000, 2))
    assert_allclose(gsa.xi_regression(X, X.sum(1), measure=measure).values, limit, atol=0.012)


@pytest.mark.parametrize(("rows", "cells"), [(3, 2), (1000, 10), (200_000, 48)])
def test_default_partitions(rows, cells):
    x = np.arange(rows)
    assert gsa.xi_regression(x, x).values == gsa.xi_regression(x, x, partitions=cells).values


@every_measure
@given(seed=st.integers(0, 999), rows=st.integers(5, 80), unit=st.sampled_from([2.0**-20, 2.0**20]))
def test_row_order_and_units_change_nothing(function, measure, seed, rows, unit):
    X, y = problem(rows, seed)
    order = np.random.default_rng(seed).permutation(rows)
    before = getattr(gsa, function)(X, y, measure=measure)
    after = getattr(gsa, function)(np.exp(X[order]) * unit, 3 * y[order] + 1e8, measure=measure)
    assert_allclose(after.values, before.values, atol=1e-13)
    assert_allclose(after.floor, before.floor, atol=1e-13)


@every_measure
@pytest.mark.parametrize("permutations", [0, 30])
def test_threads_and_blocks_change_nothing(monkeypatch, function, measure, permutations):
    X, y = problem(150)
    X = np.tile(X, 8) + np.random.default_rng(0).normal(size=(150, 40)).round()
    options = {"measure": measure, "permutations": permutations, "rng": 1}
    whole = getattr(gsa, function)(X, y, **options)
    monkeypatch.setattr(scoring, "block_width", lambda *_: 3)
    for name in ("_LEAST_CELLS_HELD", "_VALUES_PER_TASK", "_RESULTS_HELD"):
        monkeypatch.setattr(scoring, name, 200)
    pieces = []
    for threads in (1, 3):
        gsa.set_num_threads(threads)
        pieces.append(getattr(gsa, function)(X, y, **options))
    assert_array_equal(pieces[0].adjusted, pieces[1].adjusted)
    assert_array_equal(pieces[0].values, whole.values)
    assert_array_equal(pieces[0].pvalues, whole.pvalues)
    assert_allclose(pieces[0].floor, whole.floor)


ROWS = np.arange(600)
TARGETS = {
    "two classes": ROWS % 2,
    "a rare class": ROWS < 18,
    "many classes": ROWS % 100,
    "skewed classes": np.log2(1 + ROWS).astype(int),
    "mostly zero": np.maximum(ROWS - 540, 0),
}


@every_measure
@pytest.mark.parametrize("target", TARGETS)
def test_floor_is_near_the_permutation_mean(function, measure, target):
    X = np.c_[ROWS, ROWS % 2, ROWS < 20, np.maximum(ROWS, 480), ROWS % 47]
    options = {"X": X, "y": TARGETS[target], "measure": measure, "partitions": 48}
    shuffled = getattr(gsa, function)(**options, permutations=1500, rng=0)
    assert_allclose(getattr(gsa, function)(**options).floor, shuffled.floor, rtol=0.15)


@every_measure
@pytest.mark.parametrize("rows", [6, 12, 24, 40])
def test_floor_is_the_permutation_mean_with_few_rows(function, measure, rows):
    few = np.arange(rows)
    X = np.c_[few, few % 2, few < 2, np.maximum(few, 0.8 * rows), few % 5]
    for y in (few % 2, np.log2(1 + few).astype(int), np.maximum(few - rows + 3, 0)):
        shuffled = getattr(gsa, function)(X, y, measure=measure, permutations=10_000, rng=0)
        assert_allclose(getattr(gsa, function)(X, y, measure=measure).floor, shuffled.floor, 0.05)


def test_floor_of_ks_has_its_limit():
    x = np.arange(200_000)
    floor = gsa.xi_regression(x, x, partitions=15).floor
    assert_allclose(floor, 0.8687 * np.sqrt(14 / len(x)), rtol=0.03)


@every_measure
def test_pvalues_hold_their_level_and_are_never_zero(function, measure):
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=120)
    X = np.c_[y, rng.normal(size=(120, 1500))]
    p = getattr(gsa, function)(X, y, measure=measure, permutations=399, rng=0).pvalues
    assert p[0] == 1 / 400
    assert 0.02 < np.mean(p[1:] <= 0.05) < 0.08
    assert 0.4 < np.mean(p[1:] <= 0.5) < 0.56


@every_measure
def test_ties_with_the_observed_value_count(function, measure):
    """With a cell for each row, every shuffle gives the same value, summed in another order."""
    x = np.arange(12)
    result = getattr(gsa, function)(
        x, x % 5, measure=measure, partitions=12, permutations=50, rng=0
    )
    assert result.pvalues == 1


def test_partition_counts():
    X, y = problem(100)
    classes = np.unique(y, return_inverse=True)[1]
    expected = np.zeros((5, 8, 5), np.int64)
    for feature, column in enumerate(X.T):
        np.add.at(expected[feature], (cells_of(column, 7), classes), 1)
    assert_array_equal(partition_counts(X, y, 7), expected, strict=True)
    assert_array_equal(partition_counts(X[:, :4], y, 7), expected[:4, :7])
    assert partition_counts([1, np.nan, 2], [0, 0, 0], 4).ravel().tolist() == [1, 1, 0, 0, 1]


def test_result_is_shaped_like_a_sample_and_pickles():
    X = np.random.default_rng(0).random((60, 2, 3, 4))
    result = pickle.loads(pickle.dumps(gsa.xi_regression(X, X[:, 1, 2, 0], permutations=5)))
    assert result.values.shape == result.floor.shape == result.pvalues.shape == (2, 3, 4)
    assert result.ranks[1, 2, 0] == 1


def test_arrays_do_not_import_torch():
    code = "import sys, fastgsa; fastgsa.xi_classif([1., 2., 3.], [0, 1, 1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "pandas", "polars", "matplotlib"} & set(modules)
