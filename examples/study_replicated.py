"""How does a replicated network differ from a single one? (Hahn 2022, 3.4)

Run as `python -m examples.study_replicated`. Published for LeNet-5: a mean dimension of 2.97
against 2.56, and Xi maps that agree (Spearman) by 0.907 on all images, 0.891 on those classified
correctly, 0.152 on the others, and 0.294 on horses.
"""

from functools import partial
from typing import NamedTuple

import matplotlib.pyplot as plt
import torch
from torch.nn.functional import cross_entropy

import fastgsa as gsa
from examples.networks import cifar_network, train
from examples.studies import DEVICE, images, main, percent_wrong, print_table

HORSE = 7


class Setting(NamedTuple):
    networks: tuple[str, ...]
    images: int
    epochs: int


QUICK = Setting(("lenet5",), images=10_000, epochs=20)
FULL = Setting(("lenet5", "resnet101", "densenet121"), images=50_000, epochs=120)


def train_replicated(make_model, X, y, epochs: int) -> torch.nn.Module:
    replicated = gsa.ReplicatedModel(make_model, replicas=3, epochs=epochs).to(DEVICE)
    optimizer = torch.optim.Adam(replicated.parameters(), 1e-3, fused=True)
    for _ in range(epochs):
        shuffles = torch.stack([torch.randperm(len(X)) for _ in replicated.replicas])
        for batches in shuffles.split(64, dim=1):
            pairs = zip(replicated.replicas, batches, strict=True)
            loss = sum(cross_entropy(replica(X[rows]), y[rows]) for replica, rows in pairs)
            optimizer.zero_grad()
            (loss + replicated.coupling(loss)).backward()
            optimizer.step()
        replicated.step()
    return replicated.center(X)


def xi_maps(model, X, y) -> dict:
    """Each subset with the number of cells that the thesis gives it (Table 3.A.1)."""
    by = partial(gsa.xi_model_by, model, X, y)
    return {
        "all": gsa.xi_model(model, X, y, partitions=15),
        "right": by(by="correct", partitions=10)[True],
        "wrong": by(by="correct", partitions=5)[False],
        **{f"class {label}": xi for label, xi in by(by="class", partitions=6).items()},
    }


def compare(name: str, training, test, basis, epochs: int):
    models = {
        "single": train(cifar_network(name).to(DEVICE), *training, epochs=epochs),
        "replicated": train_replicated(partial(cifar_network, name), *training, epochs),
    }
    rows = []
    for kind, model in models.items():
        result = gsa.mean_dimension(model, *test, basis=basis, rng=0)
        errors = percent_wrong(model, *training), percent_wrong(model, *test)
        rows.append((kind, result.value, result.stderr, result.marginal_value, *errors))
    header = ["Training", "value", "stderr", "marginal_value", "Training error, %", "Test error, %"]
    print_table(name, header, rows)

    X, y = map(torch.cat, zip(training, test, strict=True))
    maps = {kind: xi_maps(model, X, y) for kind, model in models.items()}
    rows = []
    for subset in maps["single"]:
        pair = [maps[kind][subset] for kind in models]
        agreement = gsa.rank_agreement(*pair)
        sizes = [float(part.mean()) for xi in pair for part in (xi.values, xi.floor)]
        rows.append((subset, *sizes, agreement.spearman, agreement.savage))
    header = ["Images", "Single: ξ", "floor", "Replicated: ξ", "floor", "Spearman", "Savage"]
    print_table("Xi maps: their means, and their agreement", header, rows)

    shown = ("all", "right", "wrong", f"class {HORSE}")
    figure, axes = plt.subplots(2, len(shown), figsize=(10, 4.8), layout="constrained")
    panels = {f"{kind}, {subset}": maps[kind][subset] for kind in models for subset in shown}
    gsa.plot.importance(panels, ax=axes)  # less the floor, so that mere noise is dark
    return figure


def run(setting: Setting) -> dict:
    training, test = (images("cifar10", split, setting.images) for split in ("train", "test"))
    basis = gsa.fit_pca(test[0])
    return {
        f"study_replicated_{name}": compare(name, training, test, basis, setting.epochs)
        for name in setting.networks
    }


if __name__ == "__main__":
    main(__doc__, run, QUICK, FULL)
