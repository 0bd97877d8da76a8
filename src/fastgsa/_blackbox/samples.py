"""A user's rows as tensors, and tensors back in the form that the user's function expects."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from fastgsa._blackbox.batching import move
from fastgsa._blackbox.frames import FrameCodec
from fastgsa._blackbox.native import native
from fastgsa._inputs.arrays import as_array, check_row_count
from fastgsa._inputs.columns import is_frame, is_instance
from fastgsa._kernels.arrays import Array, to_numpy
from fastgsa._kernels.cells import as_columns
from fastgsa._kernels.swapped_rows import as_bits
from fastgsa._kernels.threads import spans

Reader: TypeAlias = Callable[[slice | np.ndarray], Tensor]

_BLOCK_VALUES = 1 << 19
_FEWEST_BLOCK_ROWS, _MOST_BLOCK_VALUES = 1024, 1 << 22


@dataclass(frozen=True)
class Samples:
    """Rows that are read only when asked for, so that they need not fit in memory."""

    name: str  # the argument's, for messages
    count: int
    read: Reader  # always a copy, which a model is free to edit
    present: Callable[[Tensor], Any]  # a batch, as the kind of container that the data was
    tensors: bool  # whether that container is a tensor
    names: tuple[str, ...] | None = None
    coded: tuple[int, ...] = ()  # the features whose numbers only stand for text or dates
    stored: np.ndarray | None = None  # the user's own memory, where NumPy can view it
    first: Tensor = field(init=False)  # (1, *shape)

    def __post_init__(self) -> None:
        object.__setattr__(self, "first", self.read(slice(1)))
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
        rows = self.read(index).contiguous()
        return rows if device is None else move(rows, device)

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        """All rows as (rows, features), to read only, in pieces that fit the cache if they can."""
        values = min(max(_BLOCK_VALUES, _FEWEST_BLOCK_ROWS * self.features), _MOST_BLOCK_VALUES)
        for span in spans(self.count, max(1, values // self.features)):
            rows = native(self.rows(span)) if self.stored is None else self.stored[span]
            yield span, rows.reshape(-1, self.features)


_BYTES = (torch.uint8, torch.bool)
_TRANSPOSED = (np.uint8, np.float32, np.float64)  # the types that have a kernel for it


def read_samples(name: str, data: Any, least: int = 2) -> Samples:
    """Wrap an array, memory map, tensor, data frame or map-style `Dataset`."""
    if is_frame(data):
        check_row_count(name, len(data), least)
        codec = FrameCodec(name, data)
        return _of_array(name, codec.matrix, codec.decode, names=codec.names, coded=codec.coded)
    if isinstance(data, torch.utils.data.DataLoader | torch.utils.data.IterableDataset):
        raise TypeError(f"{name} must allow access by row; pass a map-style Dataset or a tensor.")
    if is_dataset(data):
        check_row_count(name, len(data), least)
        return Samples(name, len(data), _dataset_reader(name, data), _unchanged, True)
    array = as_array(name, data)
    check_row_count(name, len(array), least)
    if isinstance(data, Tensor):
        tensor = data.detach()
        if tensor.is_cpu and tensor.dtype != torch.bfloat16:
            return _of_array(name, array, _unchanged, tensors=True)
        return Samples(name, len(tensor), _tensor_reader(tensor), _sender(tensor.device), True)
    if array.dtype.kind not in "biuf":
        array = _as_numbers(name, array)
    if isinstance(data, list | tuple) and isinstance(data[0], Tensor):
        return _of_array(name, array, _sender(data[0].device), tensors=True)
    return _of_array(name, array, to_numpy)


def _of_array(
    name: str, array: np.ndarray, present: Any, tensors: bool = False, **columns: Any
) -> Samples:
    read = _array_reader(array)
    return Samples(name, len(array), read, present, tensors, stored=array, **columns)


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


def _array_reader(array: np.ndarray) -> Reader:
    dtype = np.float64 if array.dtype == np.longdouble else array.dtype.newbyteorder("=")
    flags = array.flags
    by_column = array.ndim == 2 and not flags.c_contiguous and array.strides[0] == array.itemsize

    def read(index: slice | np.ndarray) -> Tensor:
        if isinstance(index, slice):
            rows = array[index]
        elif flags.aligned and flags.c_contiguous:  # take is the fastest, but copies other layouts
            rows = array.take(index, 0)
        elif flags.aligned and by_column and flags.f_contiguous:
            rows = array.T.take(index, 1).T
        else:
            rows = array[index]
        if by_column and len(rows) >= _FEWEST_BLOCK_ROWS and dtype == array.dtype in _TRANSPOSED:
            rows = as_columns(rows.T)
        copy = np.may_share_memory(rows, array) or None
        return torch.from_numpy(np.array(rows, dtype, order="C", copy=copy))

    return read


def _tensor_reader(tensor: Tensor) -> Reader:
    def read(index: slice | np.ndarray) -> Tensor:
        if isinstance(index, slice):
            return tensor[index].clone()
        rows = move(torch.from_numpy(index.copy()), tensor.device)
        return as_bits(tensor).index_select(0, rows).view(tensor.dtype)  # unsigned types lack it

    return read


def _dataset_reader(name: str, dataset: Any) -> Reader:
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
            return _array_reader(item[None])(slice(1))[0]
        return item.detach() if isinstance(item, Tensor) else torch.tensor(item, device="cpu")

    def read(index: slice | np.ndarray) -> Tensor:
        wanted = range(len(dataset))[index] if isinstance(index, slice) else index.tolist()
        rows = [read_one(row) for row in wanted]
        if any(row.shape != shape for row in rows):
            raise ValueError(f"{name} yields samples of unequal shape; resize or pad them to one.")
        return torch.stack(rows)

    shape = read_one(0).shape
    return read
