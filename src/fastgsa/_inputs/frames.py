"""The columns of pandas and polars frames, many at a time: a frame may have 100,000."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from fastgsa._inputs.columns import is_instance


def column_names(frame: Any) -> tuple[str, ...]:
    return tuple(frame.columns if _is_polars(frame) else map(str, frame.columns.tolist()))


def series_at(frame: Any, position: int) -> Any:
    return frame.to_series(position) if _is_polars(frame) else frame.iloc[:, position]


def column_groups(frame: Any) -> tuple[list[np.ndarray], list[int]]:
    """The positions of plain numeric columns, in one group per dtype; and those of the rest."""
    dtypes = frame.dtypes if _is_polars(frame) else frame.dtypes.tolist()
    positions: dict[Any, list[int]] = {}
    # Hashing a polars dtype is slow, and its class says all that matters here.
    for position, dtype in enumerate(map(type, dtypes) if _is_polars(frame) else dtypes):
        positions.setdefault(dtype, []).append(position)
    groups, others = [], []
    for group in map(np.array, positions.values()):
        plain = _are_plain(frame, group, dtypes[group[0]])
        groups += [group[plain]] if plain.any() else []
        others += group[~plain].tolist()
    return groups, others


def numeric_columns(frame: Any, group: np.ndarray) -> Callable[[slice], np.ndarray]:
    """A function that gives the (rows, columns) values at a slice of `group`."""

    def load(span: slice) -> np.ndarray:
        positions = group[span]
        if _is_polars(frame):  # end to end, which is faster than making a frame of them
            joined = sys.modules["polars"].concat([frame.to_series(i) for i in positions.tolist()])
            return joined.to_numpy().reshape(len(positions), -1).T
        first, last = int(positions[0]), int(positions[-1])
        adjacent = last - first < len(positions)  # a slice gives a view, and a list a copy
        return frame.iloc[:, slice(first, last + 1) if adjacent else positions].to_numpy()

    return load


def _are_plain(frame: Any, group: np.ndarray, dtype: Any) -> np.ndarray:
    if not _is_polars(frame):
        return np.full(len(group), isinstance(dtype, np.dtype) and dtype.kind in "biuf")
    if dtype.is_integer() or dtype == sys.modules["polars"].Boolean:
        fits = "128" not in str(dtype)
        return np.array([fits and not frame.to_series(i).has_nulls() for i in group.tolist()])
    return np.full(len(group), dtype.is_float())


def _is_polars(frame: Any) -> bool:
    return is_instance(frame, "polars", "DataFrame")
