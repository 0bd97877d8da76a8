"""A user's rows as tensors, and tensors back in the form that the user's function expects."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastgsa._blackbox.batching import move
from fastgsa._blackbox.frames import FrameCodec
from fastgsa._inputs.arrays import as_array, check_row_count
from fastgsa._inputs.columns import is_frame, is_instance
from fastgsa._kernels.arrays import to_numpy


@dataclass(frozen=True)
class Samples:
    """Rows that are read only when asked for, so that they need not fit in memory."""

    name: str  # the argument's, for messages
    count: int
    read: Callable[[np.ndarray], Tensor]  # always a copy, which a model is free to edit
    present: Callable[[Tensor], Any]  # a batch, as the kind of container that the data was
    tensors: bool  # whether that container is a tensor
    names: tuple[str, ...] | None = None
    coded: tuple[int, ...] = ()  # the features whose numbers only stand for text or dates
    first: Tensor = field(init=False)  # (1, *shape)

    def __post_init__(self) -> None:
        object.__setattr__(self, "first", self.read(np.zeros(1, np.int64)))
        if not self.features:
            raise ValueError(f"{self.name} has no features; pass at least one column.")

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one sample; () where the data is a single column of shape (n,)."""
        return tuple(self.first.shape[1:])

    @property
    def features(self) -> int:
        return math.prod(self.shape)

    @property
    def holds_ids(self) -> bool:
        """Integer tensors, other than bytes, are token ids and the like: not quantities."""
        dtype = self.first.dtype
        return self.tensors and not dtype.is_floating_point and dtype not in _BYTES

    def rows(self, index: slice | np.ndarray, device: torch.device | None = None) -> Tensor:
        """A contiguous copy of some rows, in the data's own dtype."""
        if isinstance(index, slice):
            index = np.arange(*index.indices(self.count))
        rows = self.read(index).contiguous()
        return rows if device is None else move(rows, device)


_BYTES = (torch.uint8, torch.bool)


def read_samples(name: str, data: Any, least: int = 2) -> Samples:
    """Wrap an array, memory map, tensor, data frame or map-style `Dataset`."""
    if is_frame(data):
        check_row_count(name, len(data), least)
        codec = FrameCodec(name, data)
        read = _array_reader(codec.matrix)
        return Samples(name, len(data), read, codec.decode, False, codec.names, codec.coded)
    if isinstance(data, torch.utils.data.DataLoader | torch.utils.data.IterableDataset):
        raise TypeError(f"{name} must allow access by row; pass a map-style Dataset or a tensor.")
    if is_dataset(data):
        check_row_count(name, len(data), least)
        return Samples(name, len(data), _dataset_reader(name, data), _unchanged, True)
    array = as_array(name, data)
    check_row_count(name, len(array), least)
    if isinstance(data, Tensor):
        tensor = data.detach()
        return Samples(name, len(tensor), _tensor_reader(tensor), _sender(tensor.device), True)
    if array.dtype.kind not in "biuf":
        array = _as_numbers(name, array)
    if isinstance(data, list | tuple) and isinstance(data[0], Tensor):
        return Samples(name, len(array), _array_reader(array), _sender(data[0].device), True)
    return Samples(name, len(array), _array_reader(array), to_numpy, False)


def is_dataset(data: Any) -> bool:
    if isinstance(data, list | tuple):  # of (input, label) pairs
        pair = data[0] if data and isinstance(data[0], list | tuple) else ()
        return len(pair) == 2 and np.ndim(pair[0]) > np.ndim(pair[1])
    if isinstance(data, str | range | Mapping) or hasattr(data, "__array__"):
        return False
    if is_instance(data, "scipy.sparse", "spmatrix", "sparray"):
        return False
    return hasattr(data, "__getitem__") and hasattr(data, "__len__")


def _as_numbers(name: str, array: np.ndarray) -> np.ndarray:
    if array.dtype == object and not any(isinstance(item, str | tuple) for item in array.flat):
        return array.astype(np.float64)
    raise TypeError(f"{name} is an array of {array.dtype}, not of numbers; pass a data frame.")


def _unchanged(batch: Tensor) -> Tensor:
    return batch


def _sender(device: torch.device) -> Callable[[Tensor], Tensor]:
    return lambda batch: batch.to(device)


def _array_reader(array: np.ndarray) -> Callable[[np.ndarray], Tensor]:
    native = np.float64 if array.dtype == np.longdouble else array.dtype.newbyteorder("=")
    return lambda index: torch.from_numpy(np.asarray(array[index], native, order="C"))


def _tensor_reader(tensor: Tensor) -> Callable[[np.ndarray], Tensor]:
    return lambda index: tensor.index_select(0, move(torch.from_numpy(index.copy()), tensor.device))


def _dataset_reader(name: str, dataset: Any) -> Callable[[np.ndarray], Tensor]:
    def read_one(row: int) -> Tensor:
        item = dataset[row]
        if isinstance(item, tuple | list) and np.ndim(item[0]):  # (input, label, ...)
            item = item[0]
        if not isinstance(item, Tensor | np.ndarray | tuple | list):
            raise TypeError(
                f"{name} yields items of type {type(item).__name__}; give it a transform that "
                "returns a tensor, or (tensor, label)."
            )
        if isinstance(item, np.ndarray):  # perhaps flipped, which torch cannot view
            return _array_reader(item[None])(np.zeros(1, np.int64))[0]
        return item.detach() if isinstance(item, Tensor) else torch.tensor(item, device="cpu")

    def read(index: np.ndarray) -> Tensor:
        rows = [read_one(row) for row in index.tolist()]
        if any(row.shape != shape for row in rows):
            raise ValueError(f"{name} yields samples of unequal shape; resize or pad them to one.")
        return torch.stack(rows)

    shape = read_one(0).shape
    return read
