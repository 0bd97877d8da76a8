"""Views that keep the number of compiled signatures small."""

import numpy as np


def read_only(array: np.ndarray) -> np.ndarray:
    """numba compiles apart for writable and read-only arrays, and users bring both."""
    view = array.view()
    view.flags.writeable = False
    return view
