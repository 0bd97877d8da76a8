"""Which rows are paired, and the standard error of a mean over pairs that share rows."""

import math
from dataclasses import dataclass
from functools import cached_property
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
        if count == len(self):
            return self
        rows = self.rows[: count + 1] if self.drawn else self.rows
        return Pairs(rows, self.base[:count], self.donor[:count], self.drawn)

    @property
    def chained(self) -> bool:
        """Whether pair k joins rows k and k + 1, or the last row and the first."""
        return self.drawn and len(self) <= len(self.rows)

    @cached_property
    def uses(self) -> np.ndarray:
        """(rows,) float64: how often each row is a base."""
        if self.chained:
            return np.append(np.ones(len(self)), np.zeros(len(self.rows) - len(self)))
        return np.bincount(self.base, minlength=len(self.rows)).astype(np.float64)

    def shared_out(self, row_terms: np.ndarray) -> np.ndarray:
        """(pairs,): `row_terms[base]` less its mean, with each row's spread over all its pairs.

        It can then cancel against the pairs' own terms before squaring, as heavy tails need.
        """
        uses = self.uses
        row_terms = (row_terms - _dot(uses, row_terms) / len(self)) * uses
        row_terms /= np.maximum(uses + np.bincount(self.donor, minlength=len(uses)), 1)
        return row_terms.take(self.base) + row_terms.take(self.donor)

    def standard_error(self, terms: np.ndarray) -> float:
        """That of the mean of `terms`, with the covariance of every two pairs that share a row."""
        count, size = len(self), len(self.rows)
        if size < 3:  # every pair is the same two rows
            return np.inf
        terms = terms - terms.mean()
        alone = _dot(terms, terms)
        if self.chained:
            closing = terms[0] * terms[-1] if count == size else 0
            shared = alone + 2 * (_dot(terms[1:], terms[:-1]) + closing)
        else:
            by_row = np.bincount(self.base, terms, size) + np.bincount(self.donor, terms, size)
            by_couple = np.bincount(self._couples, terms)  # these were counted at both rows
            shared = _dot(by_row, by_row) - _dot(by_couple, by_couple)
        # A shared row cannot lower the variance, although its noisy estimate can.
        return math.sqrt(max(shared, alone) / (count * (count - 1)))

    @cached_property
    def _couples(self) -> np.ndarray:
        """(pairs,): one number for all pairs of the same two rows."""
        lower, upper = np.minimum(self.base, self.donor), np.maximum(self.base, self.donor)
        return np.unique(lower * len(self.rows) + upper, return_inverse=True)[1]


def _dot(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.einsum("i,i", a, b))  # BLAS would wake threads that spin against torch's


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
