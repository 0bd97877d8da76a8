"""Does a network that learns the Ishigami function get its mean dimension? (Hahn 2022, 2.4.1)

Run as `python -m examples.study_ishigami`. Published: 1.241. The function's own is 1.2437.
"""

from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import torch
from torch import nn
from torch.nn.functional import mse_loss

import fastgsa as gsa
from examples.networks import perceptron, train
from examples.studies import DEVICE, main, print_table


class Setting(NamedTuple):
    sizes: tuple[int, ...]
    repeats: int
    epochs: int = 100
    test_rows: int = 12_000


QUICK = Setting(sizes=(50, 200, 1_000, 5_000), repeats=5)
FULL = Setting(sizes=(50, 100, 200, 500, 1_000, 5_000, 10_000, 48_000), repeats=20)


def draw(rows: int, dummies: int = 0) -> tuple[torch.Tensor, torch.Tensor]:
    X = (2 * torch.rand(rows, 3 + dummies) - 1) * torch.pi
    y = gsa.datasets.ishigami()(X.numpy())
    return X.to(DEVICE), torch.as_tensor(y, dtype=X.dtype, device=DEVICE)[:, None]


def fitted_network(X, y, epochs: int, activation: type[nn.Module] = nn.ReLU) -> nn.Module:
    model = perceptron(X.shape[1], activation).to(DEVICE)
    return train(model, X, y, epochs=epochs, learning_rate=0.01, batch_size=128, loss=mse_loss)


def trial(setting: Setting, size: int, dummies: int, seed: int) -> tuple[float, float, float]:
    """The mean dimension on the training rows, that on new rows, and the error on those."""
    (X, y), (X_test, y_test) = draw(size, dummies), draw(setting.test_rows, dummies)
    model = fitted_network(X, y, setting.epochs)
    own, new = (gsa.mean_dimension(model, rows, basis="features", rng=seed) for rows in (X, X_test))
    return own.marginal_value, new.marginal_value, mse_loss(model(X_test), y_test).item()


def run(setting: Setting) -> dict:
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
    for dummies in (0, 7):
        repeats, label = range(setting.repeats), f"{3 + dummies} features"
        trials = np.array([[trial(setting, n, dummies, i) for i in repeats] for n in setting.sizes])
        mean, spread = trials.mean(1), trials.std(1, ddof=1)  # (sizes, 3)
        cells = np.char.mod("%.3f", mean) + " ± " + np.char.mod("%.3f", spread)
        print_table(
            f"{label}: the mean and the standard deviation of {setting.repeats} networks",
            ["Training rows", "D on those rows", "D on new rows", "Squared error"],
            [(size, *row) for size, row in zip(setting.sizes, cells, strict=True)],
        )
        left.errorbar(setting.sizes, mean[:, 0], spread[:, 0], marker="o", capsize=3, label=label)
        right.loglog(setting.sizes, mean[:, 2], marker="o")
    left.axhline(
        gsa.datasets.ishigami().mean_dimension, color="black", ls=":", label="the function"
    )
    left.set(xscale="log", xlabel="training rows", ylabel="mean dimension on those rows")
    left.legend(frameon=False)
    right.set(xlabel="training rows", ylabel="squared error on new rows")
    return {"study_ishigami": figure}


if __name__ == "__main__":
    main(__doc__, run, QUICK, FULL)
