"""One residual network, written the tidy way and the awkward way."""

import torch
from torch import nn


class Tidy(nn.Module):
    """Each ReLU is a module of its own, used once and not in place."""

    def __init__(self):
        super().__init__()
        self.stem, self.norm = nn.Conv2d(2, 4, 3, padding=1), nn.BatchNorm2d(4)
        self.branch, self.last = nn.Conv2d(4, 4, 3, padding=1), nn.Conv2d(4, 5, 3, stride=2)
        self.head = nn.Linear(5, 3)
        self.relus = nn.ModuleList(nn.ReLU() for _ in range(3))
        self.norm.running_mean.normal_(std=0.1)

    def forward(self, x):
        x = self.relus[0](self.norm(self.stem(x)))
        x = self.relus[1](x + self.branch(x))
        return self.head(self.relus[2](self.last(x)).mean((2, 3)))


class Awkward(Tidy):
    def forward(self, x):
        x += 0
        x = nn.functional.relu(self.norm(self.stem(x)), inplace=True)
        y = self.branch(x)
        y += x
        y.relu_()
        y = nn.functional.dropout(torch.relu(self.last(y)), 0.5, self.training)
        return self.head(y.mean((2, 3)))


def twins():
    """The tidy network in eval mode, and the awkward one in train mode, with equal weights."""
    torch.manual_seed(0)
    tidy, awkward = Tidy().eval(), Awkward()
    awkward.load_state_dict(tidy.state_dict())
    return tidy, awkward


IMAGES = torch.randn(4, 2, 9, 11, generator=torch.Generator().manual_seed(1))
TARGETS = torch.tensor([0, 2, 1, 2])
