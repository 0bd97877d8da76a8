"""One column of data, from any container, as numbers or as codes of its levels."""

import sys
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from fastgsa._inputs.arrays import as_array
from fastgsa._kernels.arrays import to_numpy


class Column(NamedTuple):
    """Numbers, with NaN for missing; or, where there are `levels`, codes with -1 for missing."""

    values: np.ndarray  # (rows,)
    levels: np.ndarray | None = None

    @property
    def missing(self) -> np.ndarray:
        return np.isnan(self.values) if self.levels is None else self.values < 0


def is_instance(data: object, library: str, *classes: str) -> bool:
    """`isinstance` for an optional library. If it is not imported, `data` cannot be from it."""
    module = sys.modules.get(library)
    return module is not None and isinstance(data, tuple(getattr(module, c) for c in classes))


def is_frame(data: object) -> bool:
    return is_instance(data, "pandas", "DataFrame") or is_instance(data, "polars", "DataFrame")


def frame_columns(frame: Any) -> list[tuple[str, Any]]:
    """Each column's name and series, by position, since pandas allows a name to repeat."""
    if is_instance(frame, "polars", "DataFrame"):
        return [(series.name, series) for series in frame.get_columns()]
    return [(str(name), series) for name, series in frame.items()]


def read_column(name: str, data: Any) -> Column:
    """Read a series, list, array or tensor of shape (n,) or (n, 1). Dates become numbers."""
    if is_frame(data) and data.shape[1] == 1:
        data = frame_columns(data)[0][1]
    if is_instance(data, "pandas", "Series", "Index", "Categorical"):
        return _read_pandas(name, data)
    values = to_numpy(as_array(name, data))
    if values.ndim != 1 and values.shape[1:] != (1,):
        raise ValueError(f"{name} must have one value per row; got shape {values.shape}.")
    return _read_array(name, values.reshape(-1))


def _read_pandas(name: str, series: Any) -> Column:
    pandas = sys.modules["pandas"]
    if isinstance(series.dtype, np.dtype):
        return _read_array(name, series.to_numpy())
    if series.dtype.kind in "biuf":  # nullable and Arrow numbers
        dtype = np.float64 if series.isna().any() else series.dtype.numpy_dtype
        return Column(series.to_numpy(dtype, na_value=np.nan if dtype is np.float64 else 0))
    if series.dtype.kind in "mM":
        return _read_array(name, series.to_numpy(f"{series.dtype.kind}8[ns]"))
    codes, levels = pandas.factorize(series, sort=True)
    return Column(codes, np.asarray(levels))


def _read_array(name: str, values: np.ndarray) -> Column:
    if values.dtype.kind in "biuf":
        return Column(values)
    if values.dtype.kind in "mM":
        ticks, missing = values.astype(np.int64), np.isnat(values)
        return Column(np.where(missing, np.nan, ticks) if missing.any() else ticks)
    items = values.tolist()
    try:
        present = [item for item in dict.fromkeys(items) if not _is_missing(item)]
    except TypeError:
        raise TypeError(f"{name} holds lists or arrays; give each value a column.") from None
    if all(isinstance(item, Number | np.bool_) for item in present):
        numbers = np.array([np.nan if _is_missing(item) else item for item in items])
        return Column(numbers if numbers.dtype.kind in "biuf" else numbers.astype(np.float64))
    levels = np.fromiter(sorted(present, key=str), object, len(present))
    code_of = {level: code for code, level in enumerate(levels)}
    return Column(np.array([code_of.get(item, -1) for item in items]), levels)


def _is_missing(item: Any) -> bool:
    return item is None or item is getattr(sys.modules.get("pandas"), "NA", None) or item != item
