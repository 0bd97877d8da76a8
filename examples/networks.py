"""The small networks that the examples and benchmarks share, and a plain training loop."""

from collections import OrderedDict

import torch
from torch import nn


def lenet5(channels: int = 3, size: int = 32, activation: type[nn.Module] = nn.ReLU) -> nn.Module:
    """LeNet-5 for ten classes. Images of 28 x 28 are padded to 32 x 32."""
    return nn.Sequential(
        OrderedDict(
            conv1=nn.Conv2d(channels, 6, 5, padding=(32 - size) // 2),
            act1=activation(),
            pool1=nn.MaxPool2d(2),
            conv2=nn.Conv2d(6, 16, 5),
            act2=activation(),
            pool2=nn.MaxPool2d(2),
            flatten=nn.Flatten(),
            linear1=nn.Linear(400, 120),
            act3=activation(),
            linear2=nn.Linear(120, 84),
            act4=activation(),
            linear3=nn.Linear(84, 10),
        )
    )


def perceptron(features: int, activation: type[nn.Module] = nn.ReLU) -> nn.Module:
    """Hidden layers of 300 and 50 units, and one output."""
    return nn.Sequential(
        OrderedDict(
            linear1=nn.Linear(features, 300),
            act1=activation(),
            linear2=nn.Linear(300, 50),
            act2=activation(),
            linear3=nn.Linear(50, 1),
        )
    )


def cifar_network(name: str) -> nn.Module:
    """An untrained "lenet5", or a torchvision model such as "resnet101", for ten classes."""
    if name == "lenet5":
        return lenet5()
    from torchvision.models import get_model

    return get_model(name, num_classes=10)


def train_epoch(model, optimizer, X, y, *, batch_size=64, loss=nn.functional.cross_entropy) -> None:
    for rows in torch.randperm(len(X)).split(batch_size):
        optimizer.zero_grad()
        loss(model(X[rows]), y[rows]).backward()
        optimizer.step()


def train(model, X, y, *, epochs: int, learning_rate: float = 1e-3, **options) -> nn.Module:
    """Train with Adam, and return the model in eval mode."""
    optimizer = torch.optim.Adam(model.train().parameters(), learning_rate, fused=True)
    for _ in range(epochs):
        train_epoch(model, optimizer, X, y, **options)
    return model.eval()
