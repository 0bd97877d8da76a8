"""The kernel of `gram_sums`. A tile stays in registers, from its distances to its sums."""

from fastgsa._kernels.gpu._triton import program, tl, triton

DEPTH = tl.constexpr(32)  # features in one product


@triton.jit(do_not_specialize=["n", "own", "bands", "panels"])
def sum_tiles(
    by_program: tl.tensor,
    by_row: tl.tensor,
    by_column: tl.tensor,
    x: tl.tensor,
    x_norms: tl.tensor,
    x_rate: tl.tensor,
    x_features: tl.tensor,
    y: tl.tensor,
    y_norms: tl.tensor,
    y_rate: tl.tensor,
    y_features: tl.tensor,
    stride: tl.tensor,
    n: tl.tensor,
    own: tl.tensor,
    bands: tl.tensor,
    panels: tl.tensor,
    SERIES: tl.constexpr,
    PANEL: tl.constexpr,
    STEP: tl.constexpr,
    BAND: tl.constexpr,
) -> None:
    """Tiles are (columns, rows), so that the sums which a program keeps stay within a warp."""
    panel, band = tl.program_id(0) // bands, tl.program_id(0) % bands
    left = panel * PANEL
    column = left + tl.arange(0, PANEL)
    kk = tl.zeros((PANEL,), tl.float64)
    kl, ll, k_sums, l_sums = kk, kk, kk, kk
    for top in range(
        band * BAND, tl.minimum(tl.minimum(band * BAND + BAND, own), left + PANEL), STEP
    ):
        row = top + tl.arange(0, STEP)
        squares_x = _squares(x, x_norms, x_features, stride, left, top, PANEL, STEP)
        squares_y = _squares(y, y_norms, y_features, stride, left, top, PANEL, STEP)
        # A row meets the columns after it. The diagonal's terms are 0.
        above = tl.where(row < own, row, n)[None, :] < tl.where(column < n, column, 0)[:, None]
        kx = _expm1(tl.where(above, squares_x, 0) * tl.load(x_rate), SERIES).to(tl.float64)
        ky = _expm1(tl.where(above, squares_y, 0) * tl.load(y_rate), SERIES).to(tl.float64)
        kk += tl.sum(kx * kx, 1)
        kl += tl.sum(kx * ky, 1)
        ll += tl.sum(ky * ky, 1)
        k_sums += tl.sum(kx, 1)
        l_sums += tl.sum(ky, 1)
        out = by_row + 2 * panel.to(tl.int64) * bands * BAND + row
        tl.store(out, tl.sum(kx, 0))
        tl.store(out + bands * BAND, tl.sum(ky, 0))
    out = by_column + 2 * band.to(tl.int64) * panels * PANEL + column
    tl.store(out, k_sums)
    tl.store(out + panels * PANEL, l_sums)
    tl.store(by_program + 3 * program(), tl.sum(kk))
    tl.store(by_program + 3 * program() + 1, tl.sum(kl))
    tl.store(by_program + 3 * program() + 2, tl.sum(ll))


@triton.jit
def _squares(
    points: tl.tensor,
    norms: tl.tensor,
    features: tl.tensor,
    stride: tl.tensor,
    left: tl.tensor,
    top: tl.tensor,
    PANEL: tl.constexpr,
    STEP: tl.constexpr,
) -> tl.tensor:
    column, row = tl.arange(0, PANEL)[:, None], tl.arange(0, STEP)[None, :]
    total = tl.zeros((PANEL, STEP), points.dtype.element_ty)
    if norms is None:  # features lie `stride` apart
        columns, rows = points + left, points + top
        for _ in tl.range(features, loop_unroll_factor=2):
            difference = tl.load(columns + column) - tl.load(rows + row)
            total += difference * difference
            columns += stride
            rows += stride
    else:  # features are adjacent
        columns = points + (left + column).to(tl.int64) * features + tl.arange(0, DEPTH)[None, :]
        rows = points + (top + row).to(tl.int64) * features + tl.arange(0, DEPTH)[:, None]
        for first in range(0, features, DEPTH):
            a, b = tl.load(columns + first), tl.load(rows + first)
            total = tl.dot(a, b, total, input_precision="tf32x3")
        total = tl.load(norms + left + column) + tl.load(norms + top + row) - 2 * total
        total = tl.maximum(total, 0)
    return total


@triton.jit
def _expm1(t: tl.tensor, SERIES: tl.constexpr) -> tl.tensor:
    """eᵗ − 1 for t ≤ 0, with all its digits near 0."""
    near = t * SERIES[0]
    for i in tl.static_range(1, len(SERIES)):
        near = (near + SERIES[i]) * t
    return tl.where(t > -0.5, near, tl.exp(t) - 1)
