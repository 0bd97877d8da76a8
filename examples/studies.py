"""What the study scripts share: their command line, their data, and their tables."""

import argparse
import os
import time
from pathlib import Path

import torch
from torch import nn

from examples.image_data import load_images
from examples.networks import lenet5, train

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def main(description: str, run, quick, full) -> None:
    """Call `run(setting)`, and save the figures that it returns by name."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--full", action="store_true", help="the published size; needs a GPU")
    parser.add_argument("--data", help="the folder that holds, or will hold, the data sets")
    parser.add_argument("--out", type=Path, default=Path("figures"), help="where figures go")
    arguments = parser.parse_args()
    if arguments.data:
        os.environ["FASTGSA_DATA"] = arguments.data
    arguments.out.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    start = time.perf_counter()
    for name, figure in run(full if arguments.full else quick).items():
        figure.savefig(arguments.out / f"{name}.png", dpi=80)
    print(f"\nDone in {time.perf_counter() - start:.0f} s. The figures are in {arguments.out}.")


def images(name: str, split: str, rows: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Up to `rows` images and labels on the device, in the layout that trains fastest."""
    X, y = load_images(name, split)
    return X[:rows].to(DEVICE, memory_format=torch.channels_last), y[:rows].to(DEVICE)


def trained_lenet(X, y, epochs: int, activation: type[nn.Module] = nn.ReLU) -> nn.Module:
    return train(lenet5(X.shape[1], X.shape[2], activation).to(DEVICE), X, y, epochs=epochs)


@torch.no_grad()
def percent_wrong(model: nn.Module, X, y) -> float:
    was_training = model.training
    predicted = torch.cat([model.eval()(batch).argmax(1) for batch in X.split(250)])
    model.train(was_training)
    return 100 * (predicted != y).double().mean().item()


def print_table(title: str, header: list[str], rows) -> None:
    """A Markdown table, with floats to three decimals."""
    print(f"\n{title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        cells = [f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row]
        print(f"| {' | '.join(cells)} |", flush=True)
