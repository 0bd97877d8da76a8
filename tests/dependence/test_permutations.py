import numpy as np

from fastgsa._dependence.permutations import plan_shuffles, summarise_null


def test_shuffles_are_distinct_repeatable_permutations():
    batches = plan_shuffles(7, 100_000, rng=0)
    drawn = np.concatenate([batch.draw() for batch in batches])
    assert len(batches) > 1
    assert len(np.unique(drawn[:, :20], axis=0)) == len(drawn) == 7
    assert (np.sort(drawn) == np.arange(100_000)).all()
    np.testing.assert_array_equal(plan_shuffles(7, 100_000, rng=0)[1].draw(), batches[1].draw())


def test_pvalues_count_ties_that_rounding_hides():
    null = [np.array([[0.3, 0.0, -1.0], [0.1, 0.0, -3.0]]), np.array([[0.2, 0.0, -2.0]])]
    mean, pvalues = summarise_null(np.array([0.1 + 0.2, 1.0, -2.0]), null)
    np.testing.assert_allclose(mean, [0.2, 0, -2])
    assert pvalues.tolist() == [2 / 4, 1 / 4, 3 / 4]
