"""Gram sums over the upper triangle. A thread holds 8 x 4 pairs in registers, from distance to sum.

Distances come from differences, not from norms and tensor cores, so that an offset or an outlier
costs no accuracy. Programs write partial sums, which are added in a fixed order.
"""

import math

import torch
from torch import Tensor

from fastgsa._kernels.gpu._triton import cdiv, launch, program, tl, triton

BACKEND = "Triton"
WARPS, ROWS_PER_WARP, PANEL = 4, 8, 128  # a tile is 32 rows by 128 columns
TILES_PER_PROGRAM = 4
BANDS_PER_LAUNCH = 32  # bounds the partial sums, to about 1 KB for each row of the data

# Taylor's series of (eᵗ − 1)/t, to rounding for |t| ≤ 1/2, with the highest power first.
_SERIES = {
    dtype: tuple(1 / math.factorial(k) for k in range(terms, 0, -1))
    for dtype, terms in [(torch.float32, 8), (torch.float64, 14)]
}


def gram_sums(
    X: Tensor, Y: Tensor, bandwidth_x: float, bandwidth_y: float, rows: slice
) -> tuple[Tensor, Tensor]:
    n, own = len(X) - rows.start, rows.stop - rows.start
    x, y = _scaled(X[rows.start :], bandwidth_x), _scaled(Y[rows.start :], bandwidth_y)
    rates = X.new_empty(2)  # in memory, since Triton would round a float argument to float32
    for rate, bandwidth in zip(rates, (bandwidth_x, bandwidth_y), strict=True):
        rate.fill_(-0.5 / math.frexp(bandwidth)[0] ** 2)
    products = X.new_zeros(3, dtype=torch.float64)
    row_sums = X.new_zeros((2, len(X)), dtype=torch.float64)
    band_rows = WARPS * ROWS_PER_WARP * TILES_PER_PROGRAM
    for top in range(0, own, BANDS_PER_LAUNCH * band_rows):
        bottom = min(top + BANDS_PER_LAUNCH * band_rows, own)
        bands, panels = cdiv(bottom - top, band_rows), cdiv(n - top, PANEL)
        by_program = products.new_empty((panels * bands, 3))
        by_row = products.new_zeros((panels, 2, bands * band_rows))
        by_column = products.new_empty((bands, 2, panels * PANEL))
        launch(
            _sum_tiles,
            panels * bands,
            *(by_program, by_row, by_column, x[:, top:], y[:, top:], rates),
            *(len(x), len(y), x.stride(0), n - top, bottom - top, bands, panels),
            SERIES=_SERIES[X.dtype],
            WARPS=WARPS,
            ROWS=ROWS_PER_WARP * 4 // X.itemsize,
            PANEL=PANEL,
            BAND=band_rows,
            num_warps=WARPS,
        )
        products += 2 * by_program.sum(0)
        row_sums[:, rows.start + top : rows.start + bottom] += by_row.sum(0)[:, : bottom - top]
        row_sums[:, rows.start + top :] += by_column.sum(0)[:, : n - top]
    return products, row_sums


def _scaled(points: Tensor, bandwidth: float) -> Tensor:
    """(features, rows in whole panels), divided exactly by the power of two next to the bandwidth."""
    exponent, largest = math.frexp(bandwidth)[1], torch.finfo(points.dtype).max
    padded = points.new_zeros((points.shape[1], cdiv(len(points), PANEL) * PANEL))
    padded[:, : len(points)] = points.T
    while exponent:  # in steps that float32 can hold
        step = max(-100, min(exponent, 100))
        padded *= 2.0**-step
        exponent -= step
    return padded.clamp_(-largest, largest)


@triton.jit(do_not_specialize=["n", "own", "bands", "panels"])
def _sum_tiles(
    by_program: tl.tensor,
    by_row: tl.tensor,
    by_column: tl.tensor,
    x: tl.tensor,
    y: tl.tensor,
    rates: tl.tensor,
    x_features: tl.tensor,
    y_features: tl.tensor,
    stride: tl.tensor,
    n: tl.tensor,
    own: tl.tensor,
    bands: tl.tensor,
    panels: tl.tensor,
    SERIES: tl.constexpr,
    WARPS: tl.constexpr,
    ROWS: tl.constexpr,
    PANEL: tl.constexpr,
    BAND: tl.constexpr,
) -> None:
    panel, band = tl.program_id(0) // bands, tl.program_id(0) % bands
    # (warps, rows, columns): the shape leads Triton to give each warp whole rows of a tile.
    column = panel * PANEL + tl.arange(0, PANEL)[None, None, :]
    within = tl.arange(0, WARPS)[:, None, None] * ROWS + tl.arange(0, ROWS)[None, :, None]
    kk = tl.zeros((WARPS, 1, PANEL), tl.float64)
    kl, ll, k_sums, l_sums = kk, kk, kk, kk
    end = tl.minimum(tl.minimum(band * BAND + BAND, own), panel * PANEL + PANEL)
    for top in range(band * BAND, end, WARPS * ROWS):
        row = top + within
        above = (row < column) & (row < own) & (column < n)  # the diagonal's terms are 0
        squares_x = _squares(x, x_features, stride, row, column)
        squares_y = _squares(y, y_features, stride, row, column)
        kx = tl.where(above, _expm1(squares_x * tl.load(rates), SERIES), 0).to(tl.float64)
        ky = tl.where(above, _expm1(squares_y * tl.load(rates + 1), SERIES), 0).to(tl.float64)
        kk += tl.sum(kx * kx, 1, keep_dims=True)
        kl += tl.sum(kx * ky, 1, keep_dims=True)
        ll += tl.sum(ky * ky, 1, keep_dims=True)
        k_sums += tl.sum(kx, 1, keep_dims=True)
        l_sums += tl.sum(ky, 1, keep_dims=True)
        out = by_row + 2 * panel.to(tl.int64) * bands * BAND + row
        tl.store(out, tl.sum(kx, 2, keep_dims=True))
        tl.store(out + bands * BAND, tl.sum(ky, 2, keep_dims=True))
    out = by_column + 2 * band.to(tl.int64) * panels * PANEL + column
    tl.store(out, tl.sum(k_sums, 0, keep_dims=True))
    tl.store(out + panels * PANEL, tl.sum(l_sums, 0, keep_dims=True))
    tl.store(by_program + 3 * program(), tl.sum(kk))
    tl.store(by_program + 3 * program() + 1, tl.sum(kl))
    tl.store(by_program + 3 * program() + 2, tl.sum(ll))


@triton.jit
def _squares(
    points: tl.tensor, features: tl.tensor, stride: tl.tensor, row: tl.tensor, column: tl.tensor
) -> tl.tensor:
    total = tl.zeros((row.shape[0], row.shape[1], column.shape[2]), points.dtype.element_ty)
    for _ in tl.range(features, loop_unroll_factor=4):
        difference = tl.load(points + row) - tl.load(points + column)
        total += difference * difference
        points += stride
    return total


@triton.jit
def _expm1(t: tl.tensor, SERIES: tl.constexpr) -> tl.tensor:
    """eᵗ − 1 for t ≤ 0, with all its digits near 0."""
    near = t * SERIES[0]
    for i in tl.static_range(1, len(SERIES)):
        near = (near + SERIES[i]) * t
    return tl.where(t > -0.5, near, tl.exp(t) - 1)
