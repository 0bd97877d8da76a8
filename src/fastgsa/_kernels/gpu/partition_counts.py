"""Counts in shared-memory histograms, and sums in a fixed order. See csrc/."""

import torch
from torch import Tensor

from fastgsa._kernels.gpu._chunks import Chunks
from fastgsa._kernels.gpu._extension import call

BACKEND = "CUDA C++"


def cell_counts(cells: Tensor, labels: Tensor, cell_count: int, classes: int) -> Tensor:
    (features, rows), batch = cells.shape, len(labels)
    counts = cells.new_zeros((batch, features, cell_count, classes), dtype=torch.int32)
    sizes = cells.itemsize, rows, cell_count, batch, features, classes
    call("count_labels", counts, cells.contiguous(), *sizes, labels.contiguous())
    return counts


def cell_sums(cells: Tensor, numbers: Tensor, cell_count: int) -> Tensor:
    chunks = Chunks(cells, cell_count, len(numbers))
    return chunks.sweep("sum_numbers", chunks.tables(torch.float64), numbers).sum(3)
