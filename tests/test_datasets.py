import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose

import fastgsa as gsa
from fastgsa import datasets

FUNCTIONS = {
    "ishigami": datasets.ishigami(2, 0.3, dummies=1),
    "sobol_g": datasets.sobol_g([0, 1, 9]),
    "product": datasets.product([1, -2, 0]),
    "additive": datasets.additive([1, -2, 0]),
    "parity": datasets.parity(3),
    "majority": datasets.majority(),
}
every_function = pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)


@every_function
def test_the_stated_indices_are_those_of_the_function(function):
    found = gsa.sobol_indices(function, function.sample(100_000, rng=0), rng=0)
    assert_allclose(found.first_order.values, function.first_order, atol=0.02)
    assert_allclose(found.total_order.values, function.total_order, atol=0.02)


@every_function
def test_any_container_and_further_columns_change_nothing(function):
    X = function.sample(9, rng=0)
    for rows in (torch.tensor(X), pd.DataFrame(X), X.tolist(), np.column_stack([X, -X[:, 0]])):
        assert_allclose(function(rows), function(X))


@every_function
def test_too_few_columns_are_refused(function):
    for rows in (np.ones((5, 1)), np.ones(5)):
        with pytest.raises(ValueError, match=r"pass rows of \d features"):
            function(rows)


def test_a_product_of_tiny_slopes_is_additive():
    assert_allclose(datasets.product([1e-9, 2e-9]).total_order, [0.2, 0.8])


@pytest.mark.parametrize("make", [datasets.product, datasets.additive])
@pytest.mark.parametrize("slopes", [[0, 0], [], [1, np.nan], [[1, 2]]])
def test_bad_slopes_are_refused(make, slopes):
    with pytest.raises(ValueError, match="slopes"):
        make(slopes)


def test_digits():
    images, labels = datasets.digits()
    assert (images.shape, images.dtype) == ((1797, 1, 8, 8), np.float32)
    assert (images.min(), images.max(), set(labels)) == (0, 1, set(range(10)))
