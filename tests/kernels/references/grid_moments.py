import numpy as np


def place(column, origin, width):
    """The occupied positions of one column, and each row's cell and offset."""
    exact = (column - origin) / width
    positions, cells = np.unique(np.rint(exact), return_inverse=True)
    return positions, cells, exact - np.rint(exact)


def cell_moments(cells, offsets):
    powers = offsets[:, None] ** np.arange(16)
    return np.array([powers[cells == cell].sum(0) for cell in np.unique(cells)])


def pair_moments(x_cells, x_offsets, y_cells, y_offsets, weights):
    """One pairing's sums, by pair of cells."""
    sums = {}
    for a, s, b, t, weight in zip(x_cells, x_offsets, y_cells, y_offsets, weights, strict=True):
        sums[a, b] = sums.get((a, b), 0) + weight * np.outer(s ** np.arange(8), t ** np.arange(8))
    return sums
