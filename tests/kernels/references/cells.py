"""The rule for cells, one value at a time."""

import numpy as np


def cells_of(column, partitions):
    values = np.asarray(column).tolist()
    present = sorted(value for value in values if value == value)
    first, last = {}, {}
    for position, value in enumerate(present):
        first.setdefault(value, position)
        last[value] = position + 1
    if len(first) <= partitions:
        cell = {value: index for index, value in enumerate(first)}
    else:
        cell = {v: partitions * (first[v] + last[v]) // (2 * len(present)) for v in first}
    return np.array([cell.get(value, partitions) for value in values])
