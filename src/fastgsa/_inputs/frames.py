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
        first, last = int(positions[0]), int(positions[-1])
        # A slice gives a view where a list gives a copy.
        chosen = slice(first, last + 1) if last - first < len(positions) else positions.tolist()
        if _is_polars(frame):
            series = [frame.to_series(position) for position in positions.tolist()]
            return sys.modules["polars"].DataFrame(series).to_numpy()
        return frame.iloc[:, chosen].to_numpy()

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
