"""The conditional-CDF sweep in two passes: count each chunk, then resume it from those counts."""

import torch
from torch import Tensor

from fastgsa._kernels.gpu._chunks import Chunks

BACKEND = "CUDA C++"


def cdf_extremes(
    cells: Tensor, sizes: Tensor, orders: Tensor, below: Tensor, up_to: Tensor
) -> Tensor:
    chunks = Chunks(cells, sizes.shape[1], len(orders))
    tables = _started(chunks, chunks.tables(torch.int64, 3), sizes, orders)
    return chunks.sweep("cdf_extremes", tables, orders, below, up_to)[..., 1:].amax(3)


def cdf_squares(
    cells: Tensor, sizes: Tensor, orders: Tensor, below: Tensor, tails: Tensor
) -> Tensor:
    chunks = Chunks(cells, sizes.shape[1], len(orders))
    tables = _started(chunks, chunks.tables(torch.float64, 2), sizes, orders)
    return chunks.sweep("cdf_squares", tables, orders, below, tails)[..., 1].sum(3)


def _started(chunks: Chunks, tables: Tensor, sizes: Tensor, orders: Tensor) -> Tensor:
    """Fill in the `Progress` with which each entry begins: the cell's rows so far, and in all."""
    progress = tables.view(torch.int32)
    progress[..., 1] = sizes.T[:, None, None]
    if tables.shape[2] > 1:
        counts = chunks.tables(torch.int32)
        chunks.sweep("count_rows", counts, orders)
        progress[:, :, 1:, :, 0] = counts[:, :, :-1].cumsum(2, dtype=torch.int32)
    return tables
