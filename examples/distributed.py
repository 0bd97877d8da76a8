"""Split one analysis over several processes, each with a GPU if there are any.

torchrun --standalone --nproc-per-node 2 examples/distributed.py
"""

import os

import torch
from torch import distributed, nn

import fastgsa as gsa


def main() -> None:
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")

    # Every rank holds the same model and all of the data, and makes the same calls.
    torch.manual_seed(0)
    model = nn.Sequential(nn.Flatten(), nn.Linear(64, 256), nn.ReLU(), nn.Linear(256, 10))
    model.to(device)
    images, labels = gsa.datasets.digits()
    dimension = gsa.mean_dimension(model, images, basis="pca", rng=0, distributed=True)
    pixels = gsa.xi_classif(images, labels, permutations=99, rng=0, distributed=True)

    if distributed.get_rank() == 0:
        print(dimension, pixels, sep="\n")
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
