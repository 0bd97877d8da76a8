"""A fitted PCA basis, and the ways into it and back."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fastgsa._blackbox.native import as_tensor
from fastgsa._blackbox.samples import Samples, read_samples
from fastgsa._blackbox.state import Loan
from fastgsa._kernels.arrays import Array, like, namespace, to_numpy
from fastgsa._kernels.threads import parallel_map, spans

_CACHED_VALUES = 1 << 16


@dataclass(frozen=True, eq=False, repr=False)
class PCABasis:
    """z = ((x − mean) / scale) · componentsᵀ, and x = (z · components) · scale + mean.

    Attributes:
        mean: (features,).
        scale: (features,) standard deviations, with 1 for a constant feature.
        components: (components, features), orthonormal rows, by falling variance.
        variances: (components,), all above 0.
        shape: The shape of one sample.
        features: The features' names, where the data had any.
        double: Whether the data was float64.
    """

    mean: np.ndarray
    scale: np.ndarray
    components: np.ndarray
    variances: np.ndarray
    shape: tuple[int, ...]
    features: tuple[str, ...] | None
    double: bool

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"PC{number + 1}" for number in range(len(self.variances)))

    def transform(self, X: Any) -> Any:
        """The coordinates (rows, components) of `X`: a tensor for a tensor, or else an array."""
        samples = read_samples("X", X, least=1)
        self.check_fits(samples)
        device, dtype = samples.first.device, self._dtype
        with Loan() as loan:
            loan.full_precision(device)
            weights = torch.from_numpy(self.components / self.scale).to(device, dtype).T
            z = weights.new_empty((samples.count, len(self.variances)))
            for span, block in samples.blocks():
                torch.mm(centred(block, self.mean).to(dtype), weights, out=z[span])
        return z if samples.tensors else to_numpy(z)

    def inverse_layer(self) -> nn.Module:
        """A module from coordinates back to samples, to put in front of a model."""
        mean = torch.tensor(self.mean, dtype=self._dtype)
        return InversePCA(self.directions(self._dtype), mean, self.shape)

    def directions(self, dtype: torch.dtype, order: np.ndarray | None = None) -> Tensor:
        """(components, features in `order`): how far a sample moves for a unit of each."""
        directions = np.empty(self.components.shape, f"f{dtype.itemsize}")

        def fill(span: slice) -> None:
            moves = self.components[span] * self.scale
            directions[span] = moves if order is None else moves.take(order, 1)

        parallel_map(fill, spans(len(directions), max(1, _CACHED_VALUES // len(self.scale))))
        return torch.from_numpy(directions)

    def check_fits(self, samples: Samples) -> None:
        check_rotatable(samples)
        if samples.shape != self.shape:
            raise ValueError(
                f"basis was fitted on samples of shape {self.shape}, but {samples.name} has "
                f"samples of shape {samples.shape}; fit it on data like {samples.name}."
            )
        if self.features and samples.names and samples.names != self.features:
            raise ValueError(
                f"basis was fitted on other columns than {samples.name} has, or in another order; "
                f"pass {samples.name}[list(basis.features)]."
            )

    @property
    def _dtype(self) -> torch.dtype:
        return torch.float64 if self.double else torch.float32

    def __repr__(self) -> str:
        return f"PCABasis({len(self.variances):,} components of samples of shape {self.shape})"


class InversePCA(nn.Module):
    """(rows, components) to (rows, *sample shape)."""

    directions: Tensor
    mean: Tensor

    def __init__(self, directions: Tensor, mean: Tensor, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.register_buffer("directions", directions)
        self.register_buffer("mean", mean)
        self.shape = shape

    def forward(self, z: Tensor) -> Tensor:
        rows = z @ self.directions.to(z.dtype) + self.mean.to(z.dtype)
        return rows.reshape(*z.shape[:-1], *self.shape)


def check_rotatable(samples: Samples) -> None:
    if samples.holds_ids:
        raise TypeError(
            f"{samples.name} is an integer tensor, which is taken for ids, and a PCA cannot mix "
            f"ids. Use basis='features', or pass {samples.name}.float() if they are quantities."
        )
    if samples.coded and samples.names:
        raise TypeError(
            f"{samples.name}[{samples.names[samples.coded[0]]!r}] is not a quantity, so a PCA "
            "cannot rotate it. Encode it as numbers, or use basis='features'."
        )


def centred(block: Array, mean: np.ndarray) -> Tensor:
    """(rows, features) in float64."""
    xp = namespace(block)
    return as_tensor(xp.asarray(block - like(mean, block), dtype=xp.float64))
