import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.feature_selection import SelectFdr, SelectKBest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import fastgsa as gsa

X = np.random.default_rng(0).normal(size=(600, 6))
Y = (X[:, 1] ** 2 + X[:, 4] ** 2 > 1.4).astype(int)  # uncorrelated with every feature
ESTIMATORS = ["xi_classif", "xi_regression", "hsic_classif", "hsic_regression"]


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_select_k_best_goes_by_adjusted_values_and_keeps_names(estimator, frame):
    function = getattr(gsa, estimator)
    data = frame(dict(zip("abcdef", X.T, strict=True)))
    selector = pickle.loads(pickle.dumps(SelectKBest(gsa.score_func(function), k=2).fit(data, Y)))
    assert selector.get_feature_names_out().tolist() == ["b", "e"]
    np.testing.assert_allclose(selector.scores_, function(X, Y).adjusted)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_select_fdr(estimator):
    score = gsa.score_func(getattr(gsa, estimator), permutations=499, rng=0)
    assert SelectFdr(score, alpha=0.01).fit(X, Y).get_support(indices=True).tolist() == [1, 4]


def test_select_fdr_without_pvalues_says_what_to_pass():
    with pytest.raises(ValueError, match="permutations=999"):
        SelectFdr(gsa.score_func(gsa.xi_classif)).fit_transform(X, Y)


def test_grid_search_in_two_processes():
    pipeline = make_pipeline(SelectKBest(), DecisionTreeClassifier(random_state=0))
    scores = [gsa.score_func(gsa.xi_classif, measure=measure) for measure in ("kl", "l1")]
    grid = {"selectkbest__k": [1, 2], "selectkbest__score_func": scores}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise").fit(X, Y)
    assert search.best_params_["selectkbest__k"] == 2
    assert search.best_score_ > 0.9


def test_mistakes_are_refused_before_fitting():
    with pytest.raises(TypeError, match="bins"):
        gsa.score_func(gsa.xi_classif, bins=3)
    with pytest.raises(TypeError, match="estimator must be a function"):
        gsa.score_func("xi_classif")
