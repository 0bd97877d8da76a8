import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastgsa._kernels.runs import merge_runs
from tests.kernels.references import runs as reference


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("entries", [2, 9, 500])
def test_equals_unique_column_by_column(entries, weighted):
    rng = np.random.default_rng(entries)
    normal = rng.normal(size=entries)
    ordered = np.sort([normal, normal.round(), np.full(entries, 3.0), normal + 1e8, normal * 0.0])
    weights = rng.integers(3, size=ordered.shape) if weighted else np.ones(ordered.shape, int)
    weights[:, 1] += weighted * 2
    runs, summary = merge_runs(ordered, weights if weighted else None)
    for c, column in enumerate(map(np.repeat, ordered, weights)):
        values, counts, expected = reference.merge_runs(column)
        own = slice(*runs.bounds[c : c + 2])
        assert_array_equal(runs.values[own], values)
        assert_array_equal(runs.counts[own], counts)
        assert_allclose([part[c] for part in summary], expected, rtol=1e-9)


def test_the_deviation_of_huge_values_does_not_overflow():
    assert merge_runs(np.array([[-1e200, 0, 1e200]]), None)[1].deviation == pytest.approx(1e200)
