"""Fitting the principal components of standardised data."""

import threading
from collections.abc import Iterable
from concurrent.futures import Future
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastgsa._blackbox.samples import Samples, read_samples
from fastgsa._blackbox.state import Loan
from fastgsa._kernels.arrays import to_numpy
from fastgsa._kernels.threads import spans
from fastgsa._kernels.welford import Welford
from fastgsa._variance.basis import PCABasis, centred, check_rotatable

MAX_PCA_ORDER = 30_000  # the smaller of rows and features: a 7 GB matrix to diagonalise
MAX_PCA_VALUES = 2_000_000_000  # components x features: 16 GB
_STRIP_COLUMNS = 384
_QUICK_ORDER = 1000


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
    with Loan():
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
    unit = torch.from_numpy(scale).to(samples.first.device)
    blocks = (centred(block, mean) for _, block in samples.blocks())
    if rows < features:
        wide = torch.cat(list(blocks)).div_(unit)
        gram = _gram([wide.T], order, unit.device)
    else:
        gram = _gram(blocks, order, unit.device).div_(unit).div_(unit[:, None])
    squares, vectors = _eigh(gram)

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


def _moments(samples: Samples) -> tuple[np.ndarray, np.ndarray]:
    moments = Welford()
    for _, block in samples.blocks():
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


def _gram(blocks: Iterable[Tensor], order: int, device: torch.device) -> Tensor:
    """The upper triangle of Σ blockᵀ block. torch has no symmetric product, hence the strips."""
    gram = torch.zeros((order, order), dtype=torch.float64, device=device)
    for block in blocks:
        for strip in spans(order, _STRIP_COLUMNS):
            gram[strip, strip.start :].addmm_(block[:, strip].T, block[:, strip.start :])
    return gram


def _eigh(gram: Tensor) -> tuple[Tensor, Tensor]:
    """A large one takes seconds in one piece, so wait for it where Ctrl-C can end the wait."""
    if len(gram) < _QUICK_ORDER or gram.is_cuda:
        return torch.linalg.eigh(gram, UPLO="U")
    solved: Future[tuple[Tensor, Tensor]] = Future()

    def solve() -> None:
        try:
            solved.set_result(torch.linalg.eigh(gram, UPLO="U"))
        except Exception as error:
            solved.set_exception(error)

    threading.Thread(target=solve, daemon=True).start()
    return solved.result()
