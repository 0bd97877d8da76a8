"""How a case is described: an awkward call of a kernel, with the result of its plain reference."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

FLOATS = ["float32", "float64"]
WIDTHS = ["bool", "float16", "float32", "int64"]  # one dtype of each size
NUMBERS = ["uint8", "int64", *FLOATS]
CASES = {}


class Case(NamedTuple):
    kernel: Callable
    arguments: tuple
    expected: object
    tolerance: float = 0  # relative to the largest expected value of each result


def cases(shapes, dtypes):
    """Register every dtype on the first shape, and the other shapes with the dtypes in turn."""

    def register(make):
        pairs = [(shapes[0], dtype) for dtype in dtypes]
        pairs += [(shape, dtypes[i % len(dtypes)]) for i, shape in enumerate(shapes[1:])]
        for shape, dtype in pairs:
            name = "-".join(map(str, [make.__name__, *shape, dtype]))
            CASES[name] = partial(lambda *a: make(np.random.default_rng(0), *a), *shape, dtype)

    return register


def against(kernel, reference, *arguments, tolerance=0):
    return Case(kernel, arguments, getattr(reference, kernel.__name__)(*arguments), tolerance)


def rounding(dtype):
    return 4 * np.finfo(dtype).eps


def laid_out(array, layout):
    """The same values in rows, in columns, or with gaps and off a 16-byte boundary."""
    if layout == "strided":
        return np.pad(array.repeat(2, 1), 1)[1:-1, 1:-1:2]
    return np.asarray(array, order={"rows": "C", "columns": "F"}[layout])
