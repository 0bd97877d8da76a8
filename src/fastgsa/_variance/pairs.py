"""Which rows are paired, and the standard error of a mean over pairs that share rows."""

from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np

from fastgsa._inputs.arrays import as_array
from fastgsa._inputs.options import check_count
from fastgsa._kernels.arrays import to_numpy

MAX_PAIRS = 100_000_000


@dataclass(frozen=True)
class Pairs:
    """`base` and `donor` index `rows`, which lists the rows of the data that are in use."""

    rows: np.ndarray
    base: np.ndarray
    donor: np.ndarray
    drawn: bool  # by us, and not given by the user

    def __len__(self) -> int:
        return len(self.base)

    def head(self, count: int) -> "Pairs":
        rows = self.rows[: count + 1] if self.drawn else self.rows
        return Pairs(rows, self.base[:count], self.donor[:count], self.drawn)

    def uses(self) -> np.ndarray:
        """(rows,): how often each row is a base."""
        return np.bincount(self.base, minlength=len(self.rows))

    def standard_error(self, pair_terms: np.ndarray, row_terms: np.ndarray) -> float:
        """The standard error of the mean of `pair_terms + row_terms[base]`.

        It counts the covariance of every two pairs that share a row. A row's term is first spread
        over all the pairs that the row is in. That keeps the mean, and lets it cancel against the
        pair terms before squaring, which matters for heavy tails.
        """
        count, size, uses = len(self), len(self.rows), self.uses()
        if size < 3:  # every pair is the same two rows
            return np.inf
        row_terms = (row_terms - uses @ row_terms / count) * uses
        row_terms /= np.maximum(uses + np.bincount(self.donor, minlength=size), 1)
        terms = pair_terms - pair_terms.mean() + row_terms[self.base] + row_terms[self.donor]
        by_row = np.bincount(self.base, terms, size) + np.bincount(self.donor, terms, size)
        by_couple = terms
        if not self.drawn or count > size:  # pairs of the same two rows were counted at both
            couples = np.minimum(self.base, self.donor) * size + np.maximum(self.base, self.donor)
            by_couple = np.bincount(np.unique(couples, return_inverse=True)[1], terms)
        shared = np.square(by_row).sum() - np.square(by_couple).sum()
        # A shared row cannot lower the variance, although its noisy estimate can.
        return float(np.sqrt(max(shared, np.square(terms).sum()) / (count * (count - 1))))


def make_pairs(pairs: Any, rows: int, rng: np.random.Generator) -> Pairs:
    """Pairs from a count, or from an (r, 2) array of base and donor rows."""
    if isinstance(pairs, Number | str):
        return _draw(check_count("pairs", pairs, least=2, most=MAX_PAIRS), rows, rng)
    given = to_numpy(as_array("pairs", pairs))
    if given.dtype.kind not in "iu" or given.shape[1:] != (2,) or len(given) < 2:
        raise ValueError(
            "pairs must be a count, or an integer array of at least two (base, donor) rows; got "
            f"{given.dtype} of shape {given.shape}."
        )
    if given.min() < 0 or given.max() >= rows:
        raise ValueError(
            f"pairs holds rows from {given.min()} to {given.max()}, but those of X run from 0 to "
            f"{rows - 1}."
        )
    used, positions = np.unique(given.astype(np.int64), return_inverse=True)
    base, donor = positions.reshape(-1, 2).T.copy()
    return Pairs(used, base, donor, drawn=False)


def _draw(count: int, rows: int, rng: np.random.Generator) -> Pairs:
    """Each row is a base once per shuffle, with the next row as its donor."""
    used = rng.choice(rows, min(rows, count + 1), replace=False)
    rings = np.tile(np.arange(len(used)), (-(-count // len(used)), 1))
    rng.permuted(rings[1:], axis=1, out=rings[1:])
    return Pairs(used, rings.ravel()[:count], np.roll(rings, -1, 1).ravel()[:count], drawn=True)
