import dataclasses

import numpy as np
import pytest

from fastgsa import Importance

RESULT = Importance(np.array([0.5, 0.3, 0.3]), np.array([0.4, 0, 0]), "Xi", ("a", "<b>", "c"))


def test_rankings_go_by_adjusted_values_and_ties_keep_their_order():
    assert RESULT.order.tolist() == [1, 2, 0]
    assert RESULT.ranks.tolist() == [3, 1, 2]


def test_to_frame():
    frame = dataclasses.replace(RESULT, pvalues=np.ones(3)).to_frame()
    assert frame.index.tolist() == ["a", "<b>", "c"]
    assert frame.columns.tolist() == ["value", "floor", "pvalue", "adjusted", "rank"]


def test_summary_is_short_and_starts_at_the_top():
    image = Importance(np.arange(600.0).reshape(20, 30), np.zeros((20, 30)))
    lines = repr(image).splitlines()
    assert lines[2].split() == ["x[19,", "29]", "599"]
    assert lines[-1].strip() == "... and 590 more"
    assert repr(RESULT).splitlines()[2].split() == ["<b>", "0.3", "0"]


def test_is_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        RESULT.values = np.zeros(3)
