"""The median of the non-zero distances between the values of a column."""

from fastgsa._kernels.arrays import Array
from fastgsa._kernels.dispatch import dispatch


def median_distance(distinct: Array, counts: Array) -> float:
    """The exact median of |a − b| over all pairs of unequal rows, or 0 if there are none.

    Takes about a dozen O(n) passes, and never lists the pairs.

    Args:
        distinct: (values,) float64, finite and strictly increasing, as `unique` returns them.
        counts: (values,) int64, the number of rows that hold each.
    """
    if len(distinct) < 2:
        return 0.0
    return float(dispatch("median_distance.median_distance", distinct, counts)[0])
