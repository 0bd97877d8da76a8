import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from torch import nn

import fastgsa as gsa
from fastgsa._evaluation import xi_model


@pytest.fixture
def problem():
    torch.manual_seed(0)
    X = torch.randn(400, 2, 3, dtype=torch.float64)
    model = nn.Sequential(nn.Flatten(), nn.Dropout(), nn.Linear(6, 3)).double()
    with torch.no_grad():
        logits = model.eval()(X)
    labels = (logits + 0.5 * torch.randn(400, 3)).argmax(1)
    loss = nn.functional.cross_entropy(logits, labels, reduction="none")
    return model.train(), X, labels, loss, logits.argmax(1) == labels


def test_is_xi_of_the_loss(problem, monkeypatch):
    model, X, labels, loss, _ = problem
    monkeypatch.setattr(xi_model, "_SCORES_HELD", 500)
    expected = gsa.xi_regression(X, loss, permutations=9, rng=0)
    for data in (X, X.numpy(), torch.utils.data.TensorDataset(X, labels)):
        result = gsa.xi_model(model, data, labels, batch_size=37, permutations=9, rng=0)
        assert_allclose(result.adjusted, expected.adjusted)
        assert_allclose(result.pvalues, expected.pvalues)
    assert model.training


@pytest.mark.parametrize("by", ["class", "correct", ("class", "correct"), ("correct", "class")])
def test_subsets_share_one_pass(problem, by):
    model, X, labels, loss, correct = problem
    seen = []

    def counting(batch):
        seen.append(len(batch))
        return {"scores": model.eval()(batch)}

    results = gsa.xi_model_by(counting, X, labels, by=by, output=lambda out: out["scores"])
    assert sum(seen) < len(X) + 10
    by_class = {label: labels == label for label in range(3)}
    by_outcome = {True: correct, False: ~correct}
    both = {(c, o): by_class[c] & by_outcome[o] for c in by_class for o in by_outcome}
    subsets = {"class": by_class, "correct": by_outcome}.get(by, both)
    assert repr(list(results)) == repr(list(subsets))
    for key, rows in subsets.items():
        assert_allclose(results[key].adjusted, gsa.xi_regression(X[rows], loss[rows]).adjusted)


def test_scikit_learn_with_a_frame_and_text_labels():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["noise", "size"])
    labels = np.where(frame["size"] > 0, "large", "small")
    results = gsa.xi_model_by(LogisticRegression().fit(frame, labels).predict_proba, frame, labels)
    assert list(results) == ["large", "small"]
    assert all(result.names[result.order[0]] == "size" for result in results.values())


def test_a_subset_of_one_row_is_left_out():
    x = np.r_[-5.0, 2:9]
    assert list(gsa.xi_model_by(lambda x: x, x, np.ones(8, int), by="correct")) == [True]


@pytest.mark.parametrize(
    "options",
    [{"by": "label"}, {"by": ()}, {"measure": "kl"}, {"partitions": 0}, {"output": "probability"}],
)
def test_options_are_refused_before_the_model_runs(options):
    with pytest.raises((ValueError, TypeError), match=f"{next(iter(options))} must be"):
        gsa.xi_model_by(lambda batch: 1 / 0, np.eye(4), [0, 1, 0, 1], **options)


def test_too_large_a_dataset_is_refused(problem, monkeypatch):
    model, X, labels, *_ = problem
    monkeypatch.setattr(xi_model, "MAX_DATASET_VALUES", 100)
    with pytest.raises(ValueError, match="memory map"):
        gsa.xi_model(model, torch.utils.data.TensorDataset(X, labels), labels)
