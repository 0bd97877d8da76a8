"""The image data sets that the examples and benchmarks use.

They live in the folder named by FASTGSA_DATA (default: ./data). torchvision downloads what is not
there. Copies saved as `mnist.npz`, `cifar10_train.npz` and `cifar10_test.npz` are read in its
place, and so is Debian's `dataset-fashion-mnist`.
"""

import gzip
import os
from pathlib import Path

import numpy as np

DEBIAN_FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")


def data_folder() -> Path:
    return Path(os.environ.get("FASTGSA_DATA", "data"))


def load_bytes(name: str, split: str) -> tuple[np.ndarray, np.ndarray]:
    """uint8 images (n, channels, height, width) and int64 labels.

    `name` is "mnist", "fashion_mnist" or "cifar10", and `split` is "train" or "test".
    """
    images, labels = _read(name, split)
    images = images[:, None] if images.ndim == 3 else images.transpose(0, 3, 1, 2)
    return np.array(images, order="C"), labels.astype(np.int64)


def load_images(name: str, split: str):
    """The same as tensors, with float32 images in [0, 1]."""
    import torch

    images, labels = load_bytes(name, split)
    return torch.from_numpy(images).float().div_(255), torch.from_numpy(labels)


def _read(name: str, split: str) -> tuple[np.ndarray, np.ndarray]:
    if (path := data_folder() / f"{name}_{split}.npz").exists():
        with np.load(path) as saved:
            return saved["x"], saved["y"]
    if (path := data_folder() / f"{name}.npz").exists():
        with np.load(path) as saved:
            return saved[f"x_{split}"], saved[f"y_{split}"]
    if name == "fashion_mnist" and DEBIAN_FASHION_MNIST.exists():
        prefix = "train" if split == "train" else "t10k"
        images = _read_idx(f"{prefix}-images-idx3-ubyte.gz", header=16)
        return images.reshape(-1, 28, 28), _read_idx(f"{prefix}-labels-idx1-ubyte.gz", header=8)
    from torchvision.datasets import CIFAR10, MNIST, FashionMNIST

    source = {"mnist": MNIST, "fashion_mnist": FashionMNIST, "cifar10": CIFAR10}[name]
    dataset = source(data_folder(), train=split == "train", download=True)
    return np.asarray(dataset.data), np.asarray(dataset.targets)


def _read_idx(file: str, header: int) -> np.ndarray:
    return np.frombuffer(gzip.decompress((DEBIAN_FASHION_MNIST / file).read_bytes()), "u1")[header:]
