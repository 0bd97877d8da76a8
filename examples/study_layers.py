"""Where in a network do interactions arise? (Hahn 2022, 2.4.2 and Table 2.1)

Run as `python -m examples.study_layers`. Published for the random network's output: 1.86 with ReLU
and 1.05 with tanh. For LeNet-5's loss: 2.69 and 3.18.
"""

from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import torch
from torch import nn

import fastgsa as gsa
from examples.networks import perceptron
from examples.studies import DEVICE, images, main, print_table, trained_lenet
from examples.study_ishigami import draw, fitted_network

ACTIVATIONS = {"ReLU": nn.ReLU, "tanh": nn.Tanh}
STYLES = ("C0x:", "C0o-", "C1x:", "C1o-")


class Setting(NamedTuple):
    rows: int  # of synthetic data
    repeats: int  # of the two small networks
    epochs: int
    images: int
    lenet_epochs: int


QUICK = Setting(rows=5_000, repeats=2, epochs=100, images=10_000, lenet_epochs=30)
FULL = Setting(rows=48_000, repeats=20, epochs=100, images=50_000, lenet_epochs=120)


def run(setting: Setting) -> dict:
    X_train, y_train = images("cifar10", "train", setting.images)
    X_test, y_test = images("cifar10", "test", setting.images)
    basis = gsa.fit_pca(X_test)

    def ishigami(activation, **options):
        model = fitted_network(*draw(setting.rows), setting.epochs, activation)
        return gsa.mean_dimension(model, draw(setting.rows)[0], basis="features", **options)

    def untrained(activation, **options):
        model, X = perceptron(200, activation).to(DEVICE), torch.randn(setting.rows, 200)
        return gsa.mean_dimension(model, X, basis="features", **options)

    def lenet(activation, **options):
        model = trained_lenet(X_train, y_train, setting.lenet_epochs, activation)
        return gsa.mean_dimension(model, X_test, y_test, basis=basis, **options)

    experiments = {"Ishigami network": ishigami, "Random network": untrained, "LeNet-5": lenet}
    tables = {}
    for title, experiment in experiments.items():
        columns = {}
        for name, activation in ACTIVATIONS.items():
            seeds = range(1 if experiment is lenet else setting.repeats)
            results = [experiment(activation, layers="all", rng=seed) for seed in seeds]
            mean, weighted = np.mean([by_layer(result) for result in results], axis=0)
            columns |= {f"{name}, mean": mean, f"{name}, weighted": weighted}
        layers = [*results[0].layers, "loss" if experiment is lenet else "output"]
        print_table(title, ["Layer", *columns], zip(layers, *columns.values(), strict=True))
        tables[title] = layers, columns
    return {"study_layers": plot(tables)}


def plot(tables: dict):
    layout = {"figsize": (11, 3.8), "width_ratios": (2, 2, 3), "layout": "constrained"}
    figure, axes = plt.subplots(1, 3, **layout)
    for ax, (title, (layers, columns)) in zip(axes, tables.items(), strict=True):
        for (label, values), style in zip(columns.items(), STYLES, strict=True):
            ax.plot(layers, values, style, label=label)
        # Nearly constant neurons can send the plain mean off the scale.
        top = max(max(values) for label, values in columns.items() if "weighted" in label)
        ax.set(title=title, ylim=(0.8, 1.25 * top))
        ax.tick_params(axis="x", rotation=90)
    axes[0].set_ylabel("mean dimension")
    figure.legend(handles=ax.lines, loc="outside upper center", ncols=4, frameon=False)
    return figure


def by_layer(result) -> list[list[float]]:
    """The plain and the variance-weighted average of each layer's neurons, and then the output."""
    return [
        [*(getattr(layer, average) for layer in result.layers.values()), result.marginal_value]
        for average in ("mean", "weighted")
    ]


if __name__ == "__main__":
    main(__doc__, run, QUICK, FULL)
