"""Column sums about a reference row. Each value is read once, where it lies."""

import torch
from torch import Tensor

from fastgsa._kernels.gpu._triton import cdiv, launch, place, row_splits, tile_shape, tl, triton

BACKEND = "Triton"


def shifted_sums(batch: Tensor, reference: Tensor) -> tuple[Tensor, Tensor]:
    rows, columns = batch.shape
    if batch.stride(0) == 1 and rows > 1:
        width, height = tile_shape(rows, 256)
    else:
        height, width = tile_shape(columns, 128)
    strips = cdiv(columns, width)
    splits, span = row_splits(rows, height, strips)
    parts = batch.new_empty((splits, 2, columns), dtype=torch.float64)
    sizes = rows, columns, span, *batch.stride()
    launch(_sum, splits * strips, parts, batch, reference, *sizes, HEIGHT=height, WIDTH=width)
    total, squares = parts.sum(0)
    return total, squares


@triton.jit
def _sum(
    parts: tl.tensor,
    batch: tl.tensor,
    reference: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    span: tl.tensor,
    row_stride: tl.tensor,
    column_stride: tl.tensor,
    HEIGHT: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    split, column = place(columns, WIDTH)
    origin = tl.load(reference + column, column < columns, 0)[None, :]
    total = tl.zeros((HEIGHT, WIDTH), tl.float64)
    squares = tl.zeros((HEIGHT, WIDTH), tl.float64)
    for top in range(split * span, tl.minimum(split * span + span, rows), HEIGHT):
        row = (top + tl.arange(0, HEIGHT).to(tl.int64))[:, None]
        inside = (row < rows) & (column < columns)[None, :]
        values = tl.load(batch + row * row_stride + column[None, :] * column_stride, inside)
        difference = tl.where(inside, values.to(tl.float64) - origin, 0)
        total += difference
        squares += difference * difference
    out = parts + 2 * split * columns + column
    tl.store(out, tl.sum(total, 0), column < columns)
    tl.store(out + columns, tl.sum(squares, 0), column < columns)
