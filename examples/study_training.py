"""When in training do interactions arise? (Hahn 2022, 2.5.2)

Run as `python -m examples.study_training`. Published after 120 epochs on CIFAR-10: LeNet-5 2.97,
ResNet-18 6.14, -34 6.29, -50 7.65, -101 7.91 and 8.06, -152 7.80, DenseNet-121 5.55.
"""

from typing import NamedTuple

import matplotlib.pyplot as plt
import torch

import fastgsa as gsa
from examples.networks import cifar_network, train_epoch
from examples.studies import DEVICE, images, main, percent_wrong, print_table


class Setting(NamedTuple):
    networks: tuple[str, ...]
    images: int
    epochs: int
    every: int = 10


RESNETS = tuple(f"resnet{depth}" for depth in (18, 34, 50, 101, 152))
QUICK = Setting(("lenet5",), images=10_000, epochs=60)
FULL = Setting(("lenet5", *RESNETS, "densenet121"), images=50_000, epochs=120)


def run(setting: Setting) -> dict:
    train, test = (images("cifar10", split, setting.images) for split in ("train", "test"))
    basis = gsa.fit_pca(test[0])
    figures = {}
    for name in setting.networks:
        model = cifar_network(name).to(DEVICE)
        optimizer = torch.optim.Adam(model.parameters(), 1e-3, fused=True)
        tracker = gsa.MeanDimensionTracker(*test, basis=basis, rng=0)
        errors = []
        for epoch in range(1, setting.epochs + 1):
            train_epoch(model, optimizer, *train)
            if epoch == 1 or epoch % setting.every == 0:
                tracker.update(model, step=epoch)
                errors.append((percent_wrong(model, *train), percent_wrong(model, *test)))
        print_table(
            name,
            ["Epoch", "value", "stderr", "marginal_value", "Training error, %", "Test error, %"],
            [(*entry, *wrong) for entry, wrong in zip(tracker.history, errors, strict=True)],
        )
        figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
        tracker.plot(marginal=True, ax=left)
        left.set(title=name, xlabel="epoch")
        right.plot([entry.step for entry in tracker.history], errors, "o-", label=["train", "test"])
        right.set(xlabel="epoch", ylabel="error, %")
        right.legend(frameon=False)
        figures[f"study_training_{name}"] = figure
    return figures


if __name__ == "__main__":
    main(__doc__, run, QUICK, FULL)
