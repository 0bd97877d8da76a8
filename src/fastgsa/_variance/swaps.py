"""What a swap is: copying a group of features, or moving along a principal component."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fastgsa._blackbox.native import as_tensor, native
from fastgsa._kernels.swapped_rows import as_bits, shifted_rows, swapped_rows
from fastgsa._variance.basis import PCABasis


class Chunk(NamedTuple):
    """Some pairs, ready to swap. Rows are flat."""

    base: Tensor  # (pairs, features)
    donor: Tensor  # (pairs, features)
    steps: Tensor  # (pairs, groups): zero where a swap would change nothing


class FeatureSwaps:
    """A group of features is copied from the donor, bit for bit."""

    def __init__(self, group_of: np.ndarray, device: torch.device) -> None:
        self.count = int(group_of.max()) + 1
        self._group_of = torch.tensor(group_of, dtype=torch.int32, device=device)
        self._ungrouped = np.array_equal(group_of, np.arange(len(group_of)))

    def cast(self, rows: Tensor) -> Tensor:
        return rows

    def chunk(self, base: Tensor, donor: Tensor) -> Chunk:
        differs = as_tensor(native(as_bits(base)) != native(as_bits(donor)))
        return Chunk(base, donor, differs if self._ungrouped else self._totals(differs.float()) > 0)

    def mirrored(self, chunk: Chunk) -> Chunk:
        """The same pairs, with base and donor exchanged."""
        return Chunk(chunk.donor, chunk.base, chunk.steps)

    def squared_steps(self, chunk: Chunk) -> Tensor:
        """(pairs, groups): how far each swap moves, in any unit that is fixed for the group."""
        dtype = torch.float32 if chunk.base.itemsize < 4 else torch.float64
        squares = (chunk.donor.to(dtype) - chunk.base.to(dtype)).square_().nan_to_num_(0, 0)
        return squares if self._ungrouped else self._totals(squares)

    def one(self, chunk: Chunk, pair: Tensor, group: Tensor) -> Tensor:
        """Row k is the base of `pair[k]`, with `group[k]` swapped."""
        return swapped_rows(chunk.base, chunk.donor, self._group_of, pair, group)

    def several(self, chunk: Chunk, chosen: Tensor) -> Tensor:
        """Each base, with all of its `chosen` (pairs, groups) swapped at once."""
        taken = chosen if self._ungrouped else chosen[:, self._group_of]
        return as_bits(chunk.donor).where(taken, as_bits(chunk.base)).view(chunk.base.dtype)

    def shuffled(self, rows: Tensor, rng: np.random.Generator) -> Tensor:
        """`rows` with each group shuffled on its own."""
        return _shuffle_columns(as_bits(rows), self._group_of.cpu(), rng).view(rows.dtype)

    def _totals(self, values: Tensor) -> Tensor:
        totals = values.new_zeros((len(values), self.count))
        return totals.scatter_add_(1, self._group_of.long().expand_as(values), values)


class ComponentSwaps:
    """One coordinate in a PCA basis is taken from the donor."""

    def __init__(
        self, basis: PCABasis, order: np.ndarray | None, dtype: torch.dtype, device: torch.device
    ) -> None:
        self.count = len(basis.variances)
        dtype = torch.promote_types(dtype, torch.float32)
        directions = basis.directions(dtype, order)
        scale = torch.tensor(basis.scale if order is None else basis.scale[order], dtype=dtype)
        self._directions, self._scale = directions.to(device), scale.to(device)

    def cast(self, rows: Tensor) -> Tensor:
        return rows.to(self._directions.dtype)

    def chunk(self, base: Tensor, donor: Tensor) -> Chunk:
        return Chunk(base, donor, self._project(donor - base))

    def mirrored(self, chunk: Chunk) -> Chunk:
        return Chunk(chunk.donor, chunk.base, -chunk.steps)

    def squared_steps(self, chunk: Chunk) -> Tensor:
        return chunk.steps.square()

    def one(self, chunk: Chunk, pair: Tensor, group: Tensor) -> Tensor:
        return shifted_rows(chunk.base, chunk.steps, self._directions, pair, group)

    def several(self, chunk: Chunk, chosen: Tensor) -> Tensor:
        start, steps, used = chunk.base, chunk.steps * chosen, _extent(chosen)
        # In a complete basis, swapping most components is swapping the few others back.
        others = _extent(~chosen)
        if self.count == chunk.base.shape[1] and others.stop < used.stop - used.start:
            start, steps, used = chunk.donor, steps - chunk.steps, others
        return torch.addmm(start, steps[:, used], self._directions[used])

    def shuffled(self, rows: Tensor, rng: np.random.Generator) -> Tensor:
        z = self._project(rows - rows[0])
        steps = _shuffle_columns(z, torch.arange(self.count), rng).sub_(z)
        return rows.addmm_(steps, self._directions)

    def _project(self, differences: Tensor) -> Tensor:
        # Differences need no centring, so an offset in the data costs no accuracy.
        return differences.div_(self._scale).div_(self._scale) @ self._directions.T


Swaps = FeatureSwaps | ComponentSwaps
_SHUFFLE_VALUES = 1 << 22


def _extent(chosen: Tensor) -> slice:
    """The shortest run of columns that holds all that is chosen."""
    columns = chosen.any(0).nonzero()[:, 0]
    return slice(int(columns[0]), int(columns[-1]) + 1) if len(columns) else slice(0, 0)


def _shuffle_columns(values: Tensor, group_of: Tensor, rng: np.random.Generator) -> Tensor:
    rows, shuffled = len(values), torch.empty_like(values)
    for groups in torch.arange(int(group_of.max()) + 1).split(max(1, _SHUFFLE_VALUES // rows)):
        orders = rng.permuted(np.broadcast_to(np.arange(rows), (len(groups), rows)), axis=1)
        members = ((group_of >= groups[0]) & (group_of <= groups[-1])).nonzero()[:, 0]
        for columns in members.split(max(1, _SHUFFLE_VALUES // rows)):
            sources = torch.from_numpy(orders)[group_of[columns] - groups[0]].to(values.device)
            shuffled[:, columns] = values.T[columns].gather(1, sources).T
    return shuffled
