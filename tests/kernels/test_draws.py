import numpy as np
import pytest

from fastgsa._kernels.draws import inclusion_probabilities, systematic_sample
from tests.kernels.references import draws as reference

SHAPES = [(1, 1, 1), (7, 5, 3), (9, 40, 8), (4, 1000, 50), (5, 6, 6)]


def skewed(rows, groups):
    rng = np.random.default_rng(groups)
    sizes = rng.lognormal(0, 3, (rows, groups)) * (rng.random((rows, groups)) < 0.8)
    sizes[1::3] = 0
    return np.float32(sizes), rng.random(groups, np.float32)


@pytest.mark.parametrize(("rows", "groups", "count"), SHAPES)
def test_inclusion_probabilities(rows, groups, count):
    arguments = *skewed(rows, groups), count
    made = inclusion_probabilities(*arguments)
    np.testing.assert_allclose(
        made, reference.inclusion_probabilities(*arguments), 1e-4, strict=True
    )
    assert made.max() <= 1
    assert made.sum(1, np.float64).max() <= count


@pytest.mark.parametrize(("rows", "groups", "count"), SHAPES)
def test_systematic_sample(rows, groups, count):
    probabilities = inclusion_probabilities(*skewed(rows, groups), count)
    arguments = probabilities, np.random.default_rng(0).random(rows), count
    expected = reference.systematic_sample(*arguments)
    for part, wanted in zip(systematic_sample(*arguments), expected, strict=True):
        np.testing.assert_array_equal(part, wanted, strict=True)
