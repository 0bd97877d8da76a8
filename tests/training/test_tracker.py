import copy
import pickle
import random

import numpy as np
import pytest
import torch
from torch import nn

import fastgsa as gsa
from fastgsa._training import tracker as module

X = torch.randn(300, 40, generator=torch.Generator().manual_seed(0))
LABELS = (X[:, 0] > 0).long()


def network():
    torch.manual_seed(0)
    layers = nn.Linear(40, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(), nn.Linear(16, 2)
    return nn.Sequential(*layers)


def test_the_curve_is_far_smoother_than_its_error_bar(monkeypatch):
    tracker, model = gsa.MeanDimensionTracker(X, LABELS), network()
    monkeypatch.setattr(module, "fit_pca", None)
    first = tracker.update(model)
    assert tracker.update(model).value == first.value
    with torch.no_grad():
        model[0].weight += 1e-4 * torch.randn(16, 40)
    assert 0 < abs(tracker.update(model, step=7).value - first.value) < first.stderr / 5
    assert first.basis is tracker.basis
    assert [entry.step for entry in tracker.history] == [0, 1, 7]
    assert "3 updates" in repr(tracker)
    figure = pickle.loads(pickle.dumps(tracker)).plot(marginal=True)
    assert figure.axes[0].lines[1].get_ydata()[0] == first.marginal_value


def test_options_reach_mean_dimension():
    pairs = np.stack([np.arange(99), np.arange(1, 100)], 1)
    options = {"basis": "features", "pairs": pairs, "features_per_pair": "all"}
    tracked = gsa.MeanDimensionTracker(X, LABELS, **options).update(network())
    assert tracked.value == gsa.mean_dimension(network(), X, LABELS, **options).value


class Drawing(torch.utils.data.Dataset):
    """Draws from every global generator, as transforms do."""

    def __len__(self):
        return 50

    def __getitem__(self, row):
        return X[row] + 0 * (random.random() + np.random.rand() + torch.rand(1))  # noqa: NPY002


def test_training_goes_on_as_if_untracked():
    def train(tracked):
        model = network()
        random.seed(0)
        np.random.seed(0)  # noqa: NPY002
        tracker = gsa.MeanDimensionTracker(Drawing(), LABELS[:50]) if tracked else None
        optimizer = torch.optim.Adam(model.parameters())
        for _ in range(2):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(X), LABELS).backward()
            if tracked:
                tracker.update(model)
            optimizer.step()
        draws = random.random(), np.random.rand()  # noqa: NPY002
        return copy.deepcopy(model.state_dict()), draws, torch.rand(1)

    torch.testing.assert_close(train(True), train(False), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gsa.MeanDimensionTracker(X, LABELS[1:]), "299 rows"),
        (lambda: gsa.MeanDimensionTracker(X, pears=3), "pears"),
        (lambda: gsa.MeanDimensionTracker(X).plot(), "update"),
        (lambda: gsa.MeanDimensionTracker(X).update(gsa.ReplicatedModel(network)), "center"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
