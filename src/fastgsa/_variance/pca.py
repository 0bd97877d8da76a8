"""The principal components of standardised data, as a basis to swap in."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fastgsa._blackbox.samples import Samples, read_samples
from fastgsa._blackbox.state import full_precision, plain_torch
from fastgsa._kernels.arrays import to_numpy
from fastgsa._kernels.threads import spans
from fastgsa._kernels.welford import Welford

MAX_PCA_ORDER = 30_000  # the smaller of rows and features: a 7 GB matrix to diagonalise
MAX_PCA_VALUES = 2_000_000_000  # components x features: 16 GB
_BLOCK_VALUES = 1 << 22
_STRIP_COLUMNS = 384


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
        with plain_torch(), full_precision(device):
            components = torch.tensor(self.components, dtype=dtype, device=device)
            z = components.new_empty((samples.count, len(components)))
            for span, block in _standardised(samples, self.mean, self.scale):
                z[span] = block.to(dtype) @ components.T
        return z if samples.tensors else to_numpy(z)

    def inverse_layer(self) -> nn.Module:
        """A module from coordinates back to samples, to put in front of a model."""
        mean = torch.tensor(self.mean, dtype=self._dtype)
        return InversePCA(self.directions(self._dtype), mean, self.shape)

    def directions(self, dtype: torch.dtype) -> Tensor:
        """(components, features): how far a sample moves for one unit of each component."""
        directions = torch.empty(self.components.shape, dtype=dtype)
        np.multiply(self.components, self.scale, out=directions.numpy())
        return directions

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


def fit_pca(X: Any) -> PCABasis:
    """Fit an exact PCA to the standardised features, in float64.

    Components of zero variance are dropped. With more rows than features, `X` is read in blocks
    and need not fit in memory.

    Args:
        X: An array, memory map, tensor, data frame or map-style `Dataset`.

    Examples:
        >>> X = np.random.default_rng(0).normal(size=(100, 2)) @ [[1, 0, 1], [0, 1, 1]]
        >>> basis = fit_pca(X)
        >>> basis.names
        ('PC1', 'PC2')
        >>> np.allclose(basis.inverse_layer()(torch.tensor(basis.transform(X))), X)
        True
    """
    with plain_torch():
        return fit_basis(read_samples("X", X))


def fit_basis(samples: Samples) -> PCABasis:
    check_rotatable(samples)
    rows, features = samples.count, samples.features
    order = min(rows, features)
    if order > MAX_PCA_ORDER or order * features > MAX_PCA_VALUES:
        raise ValueError(
            f"X has {rows:,} rows of {features:,} features, too many for an exact PCA (the smaller "
            f"may be {MAX_PCA_ORDER:,}, and the basis may hold {MAX_PCA_VALUES:,} values). Fit on "
            "fewer rows, or use groups= with basis='features'."
        )
    mean, deviation = _moments(samples)
    varying = deviation > 0
    scale = np.where(varying, deviation, 1)
    blocks: Iterator[Tensor] = (block for _, block in _standardised(samples, mean, scale))
    if rows < features:
        wide = torch.cat(list(blocks))
        blocks = iter([wide.T])
    squares, vectors = torch.linalg.eigh(_gram(blocks, order, samples.first.device), UPLO="U")

    # Variance is zero when it is no more than rounding, in the solver or in the stored data.
    dtype = samples.first.dtype
    stored = torch.finfo(torch.float64 if dtype.itemsize != 4 else torch.float32).eps
    rounding = stored**2 * (1 + (mean / scale) ** 2) * varying * (rows - 1)
    solver = float(squares[-1]) * order * np.finfo(np.float64).eps
    components = vectors.T[squares > solver].flip(0)
    squares = squares[squares > solver].flip(0)
    if rows < features:
        components = (components / squares.sqrt()[:, None]) @ wide
    loadings, sums = to_numpy(components), to_numpy(squares)
    real = sums > np.einsum("kf,kf,f->k", loadings, loadings, rounding)
    loadings = np.ascontiguousarray(loadings if real.all() else loadings[real])
    loadings[:, ~varying] = 0
    loadings *= np.where(loadings.max(1) >= -loadings.min(1), 1, -1)[:, None]  # a fixed sign
    variances = sums[real] / (rows - 1)
    double = dtype == torch.float64 or not (samples.tensors or dtype.is_floating_point)
    return PCABasis(mean, scale, loadings, variances, samples.shape, samples.names, double)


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


def _moments(samples: Samples) -> tuple[np.ndarray, np.ndarray]:
    moments = Welford()
    for _, block in _blocks(samples):
        moments.update(block)
    mean, deviation = to_numpy(moments.mean), np.sqrt(to_numpy(moments.variance))
    if bad := int((~np.isfinite(deviation)).sum()):
        raise ValueError(
            f"X has missing or infinite values in {bad:,} feature(s), so it has no PCA. Drop or "
            "fill those rows, or use basis='features'."
        )
    if not deviation.any():
        raise ValueError("X is the same in every row, so it has no PCA; pass rows that differ.")
    return mean, deviation


def _blocks(samples: Samples) -> Iterator[tuple[slice, Tensor]]:
    for span in spans(samples.count, max(1, _BLOCK_VALUES // samples.features)):
        yield span, samples.rows(span).reshape(-1, samples.features)


def _standardised(
    samples: Samples, mean: np.ndarray, scale: np.ndarray
) -> Iterator[tuple[slice, Tensor]]:
    centre, unit = (torch.tensor(part, device=samples.first.device) for part in (mean, scale))
    for span, block in _blocks(samples):
        yield span, block.double().sub_(centre).div_(unit)


def _gram(blocks: Iterator[Tensor], order: int, device: torch.device) -> Tensor:
    """The upper triangle of Σ blockᵀ block. torch has no symmetric product, hence the strips."""
    gram = torch.zeros((order, order), dtype=torch.float64, device=device)
    for block in blocks:
        for strip in spans(order, _STRIP_COLUMNS):
            gram[strip, strip.start :].addmm_(block[:, strip].T, block[:, strip.start :])
    return gram
