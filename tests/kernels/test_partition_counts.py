import numpy as np
import pytest

from fastgsa._kernels.partition_counts import cell_counts, cell_sums
from tests.kernels.references import partition_counts as reference

SHAPES = [
    (1, 2, 3, np.uint8),
    (7, 333, 256, np.uint8),
    (4, 50, 16, np.uint8),
    (5, 999, 300, np.int32),
]


@pytest.mark.parametrize(("features", "rows", "count", "dtype"), SHAPES)
def test_counts_and_sums(features, rows, count, dtype):
    rng = np.random.default_rng(0)
    cells = rng.integers(0, count, (features, rows)).astype(dtype)
    labels, numbers = rng.integers(0, 5, (3, rows), np.int32), rng.normal(size=(3, rows))
    np.testing.assert_array_equal(
        cell_counts(cells, labels, count, 5), reference.cell_counts(cells, labels, count, 5)
    )
    np.testing.assert_allclose(
        cell_sums(cells, numbers, count), reference.cell_sums(cells, numbers, count), atol=1e-12
    )
