import numpy as np
import pytest

from fastgsa._kernels.cdf_sweep import cdf_extremes, cdf_squares
from tests.kernels.references import cdf_sweep as reference


@pytest.mark.parametrize("distinct", [2, 9, 10**9])
@pytest.mark.parametrize(
    ("features", "rows", "count", "dtype"),
    [(1, 2, 3, np.uint8), (7, 333, 16, np.uint8), (2, 9000, 5, np.uint8), (3, 500, 300, np.int32)],
)
def test_sweeps_equal_whole_cdfs(distinct, features, rows, count, dtype):
    rng = np.random.default_rng(0)
    cells = rng.integers(0, count, (features, rows)).astype(dtype)
    sizes = np.array([np.bincount(row, minlength=count) for row in cells])
    orders = np.array([rng.permutation(rows) for _ in range(2)], np.int32)
    y = np.sort(rng.integers(0, distinct, rows))
    below, up_to, tails = reference.sweep_arguments(y)
    np.testing.assert_array_equal(
        cdf_extremes(cells, sizes, orders, below, up_to),
        reference.cdf_extremes(cells, count, orders, y),
    )
    np.testing.assert_allclose(
        cdf_squares(cells, sizes, orders, below, tails),
        reference.cdf_squares(cells, count, orders, y),
        rtol=1e-11,
        atol=1e-9,
    )
