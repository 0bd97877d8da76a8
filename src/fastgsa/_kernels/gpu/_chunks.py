"""Cutting a pass over the rows into chunks, each swept by one thread with a table of its own."""

import torch
from torch import Tensor

from fastgsa._kernels.cells import as_columns
from fastgsa._kernels.gpu._extension import call

THREADS = 24_576  # about as many tables as an H100 holds at once; fixed, so that sums round alike
MOST_CHUNKS = 1024
ROWS_PER_CELL = 4  # in a chunk at least, or its table would cost more than its rows


class Chunks:
    """Tables are (cells, batch, chunks, features, ...), so that a warp's accesses are adjacent."""

    def __init__(self, cells: Tensor, cell_count: int, batch: int) -> None:
        features, rows = cells.shape
        chunks = min(THREADS // (batch * features), rows // (ROWS_PER_CELL * cell_count))
        self._shape = cell_count, batch, max(min(chunks, MOST_CHUNKS), 1), features
        self._cells = as_columns(cells)  # (rows, features): a warp reads one row at a time

    def tables(self, dtype: torch.dtype, *fields: int) -> Tensor:
        return self._cells.new_zeros((*self._shape, *fields), dtype=dtype)

    def sweep(self, name: str, tables: Tensor, *arrays: Tensor) -> Tensor:
        """Update `tables`, and return them as (batch, features, cells, chunks, ...)."""
        sizes = self._cells.itemsize, len(self._cells), *self._shape
        call(name, tables, self._cells, *sizes, *(array.contiguous() for array in arrays))
        return tables.movedim((1, 3), (0, 1))
