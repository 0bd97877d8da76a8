import numpy as np
import pytest

import fastgsa as gsa
from fastgsa._plotting.agreement import agreement


def test_spearman_is_below_the_diagonal_and_savage_above():
    a, b, c = np.random.default_rng(0).random((3, 30))
    figure = agreement({"a": a, r"$\frac$": b, "c": c})
    figure.canvas.draw()
    matrix, expected = figure.axes[0].images[0].get_array(), gsa.rank_agreement(a, c)
    assert (matrix[2, 0], matrix[0, 2]) == (expected.spearman, expected.savage)


def test_a_refusal_names_the_ranking():
    with pytest.raises(ValueError, match=r"rankings\['flat'\] ranks nothing"):
        agreement({"a": [0.1, 0.2], "flat": [1.0, 1.0]})
