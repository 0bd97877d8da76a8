import numpy as np


def merge_runs(column):
    """One column's distinct values, their counts, and its summary."""
    values, counts = np.unique(column, return_counts=True)
    median = np.sort(column)[len(column) // 2]
    return values, counts, [len(values), counts.max(), median, np.ptp(column), column.std(ddof=1)]
