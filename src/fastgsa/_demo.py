"""A tour of the estimators on a small network, trained on the spot."""

import time
from collections import OrderedDict
from pathlib import Path

import matplotlib.pyplot as plt
import torch
from torch import Tensor, nn

import fastgsa as gsa

_TRAINING_ROWS = 1200
_EPOCHS = 20


def run_demo(figure_path: Path) -> None:
    images, labels = map(torch.from_numpy, gsa.datasets.digits())
    model = _train(images[:_TRAINING_ROWS], labels[:_TRAINING_ROWS])
    right = model(images[_TRAINING_ROWS:]).argmax(1) == labels[_TRAINING_ROWS:]
    print(f"A small network reads {right.float().mean():.0%} of unseen digits right.\n")

    start = time.perf_counter()
    dimension = gsa.mean_dimension(
        model, images, output="probability", basis="pca", independent=True, layers="all", rng=0
    )
    print(f"{dimension}\n  in {time.perf_counter() - start:.1f} s\n")

    pixels = gsa.xi_classif(images, labels)
    top = ", ".join(map(pixels.label, pixels.order[:3]))
    print(f"Xi, from the data alone: the pixels that tell most about the digit are {top}.")

    explanation = gsa.attribute(model, images[-1:], grid=8, rng=0)
    digit = int(model(images[-1:]).argmax())
    print(
        f"HSIC attribution: {explanation.evaluations:,} passes show why an image reads as {digit}."
    )

    figure, axes = plt.subplots(
        1, 3, figsize=(13, 4), width_ratios=[1.4, 1, 1], layout="constrained"
    )
    dimension.plot(ax=axes[0])
    pixels.plot(ax=axes[1])
    explanation.plot(ax=axes[2])
    axes[1].set_title("Xi: pixels that tell the digit")
    axes[2].set_title(f"HSIC attribution: why {digit}?")
    try:
        figure.savefig(figure_path, dpi=110)
    except (OSError, ValueError) as error:
        raise SystemExit(f"Cannot save the figure: {error}. Pass another --figure.") from None
    print(f"\nSaved {figure_path}")


def _train(images: Tensor, labels: Tensor) -> nn.Module:
    torch.manual_seed(0)
    model = nn.Sequential(
        OrderedDict(
            conv=nn.Conv2d(1, 12, 3, padding=1),
            relu1=nn.ReLU(),
            pool=nn.MaxPool2d(2),
            flatten=nn.Flatten(),
            hidden=nn.Linear(192, 48),
            relu2=nn.ReLU(),
            logits=nn.Linear(48, 10),
        )
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=5e-3)
    for _ in range(_EPOCHS):
        for rows in torch.randperm(len(images)).split(50):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images[rows]), labels[rows]).backward()
            optimizer.step()
    return model.eval()
