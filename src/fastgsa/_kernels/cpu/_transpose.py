"""Rows to columns in vector registers, several times faster than NumPy's strided copy."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from fastgsa._kernels.cpu._jit import jit
from fastgsa._kernels.cpu._prefetch import prefetch

_VECTOR = 16  # bytes: the width that every x86-64 and ARM processor has
_LINE = 64
_ROWS_AHEAD = 64


def transposed(values: np.ndarray) -> np.ndarray:
    """`values.T`, C-contiguous. It is a copy unless `values` is in Fortran order."""
    rows, features = values.shape
    size = values.itemsize
    if values.strides[1] != size or features * size < _VECTOR or values.flags.f_contiguous:
        return np.ascontiguousarray(values.T)
    columns = np.empty((features, rows), values.dtype)
    if rows * size < _LINE:
        columns[:] = values.T
    else:
        _transpose(values.ctypes.data, values.strides[0], columns)
    return columns


@jit()
def _transpose(source: int, stride: int, columns: np.ndarray) -> None:
    features, rows = columns.shape
    size = columns.itemsize
    side, band = _VECTOR // size, _LINE // size  # a band of rows fills a cache line of each column
    target = np.int64(columns.ctypes.data)
    for start in range(0, rows, band):
        top = min(start, rows - band)  # the last tiles overlap their neighbours, and none overruns
        # The hardware does not foresee short reads from rows that lie far apart.
        for row in range(start + _ROWS_AHEAD, min(start + _ROWS_AHEAD + band, rows)):
            for offset in range(0, min(features * size, 4 * _LINE) + _LINE - 1, _LINE):
                prefetch(source + row * stride + offset)  # type: ignore[call-arg]
        for first in range(0, features, side):
            left = min(first, features - side)
            for row in range(top, top + band, side):
                corner = source + row * stride + left * size
                _tile(corner, stride, target + (left * rows + row) * size, rows * size, columns)  # type: ignore[call-arg]


@intrinsic
def _tile(context: Any, source: Any, stride: Any, target: Any, pitch: Any, like: Any) -> Any:
    """Transpose a square of 16 bytes a side, by interleaving its halves log2(side) times."""
    bits = like.dtype.bitwidth
    side = 8 * _VECTOR // bits
    vector, half = ir.VectorType(ir.IntType(bits), side), side // 2
    zips = [
        ir.Constant(
            ir.VectorType(ir.IntType(32), side),
            [start + lane // 2 + side * (lane % 2) for lane in range(side)],
        )
        for start in (0, half)
    ]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        reading, writing = (arguments[0], arguments[1]), (arguments[2], arguments[3])

        def line(base: Any, step: Any, index: int) -> Any:
            address = builder.add(base, builder.mul(step, step.type(index)))
            return builder.inttoptr(address, vector.as_pointer())

        lines = [builder.load(line(*reading, i), align=1, typ=vector) for i in range(side)]
        for _ in range(side.bit_length() - 1):
            pairs = zip(lines[:half], lines[half:], strict=True)
            lines = [builder.shuffle_vector(a, b, lanes) for a, b in pairs for lanes in zips]
        for index, value in enumerate(lines):
            builder.store(value, line(*writing, index), align=1)

    return types.void(*[types.int64] * 4, like), generate
