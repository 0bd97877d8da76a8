"""Bookkeeping between a model's calls, in the library that is quickest where the data is.

On the host that is NumPy: a torch operation costs several times as much to start, and wakes a pool
of threads that then spin against those of a NumPy model.
"""

import numpy as np
import torch
from torch import Tensor

from fastgsa._kernels.arrays import Array, is_tensor


def native(tensor: Tensor) -> Array:
    """The same memory as a NumPy array; or the tensor itself, where NumPy cannot reach it."""
    return tensor.numpy() if tensor.is_cpu and tensor.dtype != torch.bfloat16 else tensor


def pick_columns(values: Array, columns: Array) -> Array:
    """(rows,): one entry of each row of (rows, columns)."""
    if is_tensor(values):
        return values.gather(1, columns[:, None])[:, 0]
    return values[np.arange(len(values)), columns]


def as_tensor(array: Array) -> Tensor:
    return array if is_tensor(array) else torch.from_numpy(array)
