"""The change in the scores under each swap of a chunk of pairs."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from fastgsa._blackbox.batching import move
from fastgsa._blackbox.native import as_tensor, native
from fastgsa._kernels.arrays import Array, namespace
from fastgsa._kernels.swapped_rows import NO_SWAP
from fastgsa._variance.experiment import Experiment
from fastgsa._variance.layers import LayerWatcher
from fastgsa._variance.sampling import Draw
from fastgsa._variance.swaps import Chunk

_NEARLY_ALL = 0.97  # of the swaps: finding the few that change nothing costs more than it saves
_SHORT_ROW = 512


class Differences:
    """Orders a chunk's swapped rows for the model, and subtracts their bases' scores."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._last_grid: dict[tuple[int, int], tuple[Tensor, ...]] = {}

    def __call__(
        self,
        which: slice,
        chunk: Chunk,
        draw: Draw | None = None,
        *,
        known: Array | None = None,
        watcher: LayerWatcher | None = None,
        advance: Callable[[float], object],
    ) -> tuple[Array, Array]:
        """The bases' scores (pairs, outputs), and each swap's change, (pairs, slots, outputs).

        Args:
            which: The pairs that `chunk` was loaded from.
            chunk: Those pairs.
            draw: The swaps to make. By default slot i is group i, for all groups.
            known: The bases' scores, if they need no pass.
            watcher: Is told which rows each batch holds.
            advance: Is told how many pairs' worth each batch was.
        """
        moves = chunk.steps.bool() if draw is None else draw.weights > 0
        moved = int(namespace(native(moves)).count_nonzero(native(moves)))
        # Long rows are built faster pair by pair, with the base in cache.
        by_slot = watcher is None and chunk.base.shape[1] <= _SHORT_ROW
        if by_slot and moved >= _NEARLY_ALL * moves.numel():
            base, changes = self._by_slot(which, chunk, draw, known, advance)
            return base, changes if moved == moves.numel() else changes * native(moves)[..., None]
        return self._by_pair(which, chunk, draw, moves, known, watcher, advance)

    def _by_pair(
        self,
        which: slice,
        chunk: Chunk,
        draw: Draw | None,
        moves: Tensor,
        known: Array | None,
        watcher: LayerWatcher | None,
        advance: Callable[[float], object],
    ) -> tuple[Array, Array]:
        # Slot 0 is the base row, so that each base goes through the model just before its swaps.
        wanted = pad(moves, (1, 0), value=known is None)
        pair, slot = (index.contiguous() for index in wanted.nonzero(as_tuple=True))
        group = (
            slot + NO_SWAP if draw is None else pad(draw.groups, (1, 0), value=NO_SWAP)[pair, slot]
        )
        if watcher is not None:
            weights = moves.double() if draw is None else draw.weights
            watcher.plan(pair, slot == 0, pad(weights, (1, 0))[pair, slot])

        def build(span: slice) -> Tensor:
            if watcher is not None:
                watcher.begin(span)
            return self._experiment.swaps.one(chunk, pair[span], group[span])

        def finish(rows: int) -> None:
            if watcher is not None:
                watcher.commit()
            advance(rows * len(moves) / len(pair))

        starts = None if watcher is None else watcher.pair_starts
        scores = self._experiment.scores(which, pair, build, advance=finish, starts=starts)
        if len(scores) < wanted.numel():  # a swap that was left out scores as its base does
            base = scores[slot == 0] if known is None else as_tensor(known)
            scores = base[:, None].repeat(1, wanted.shape[1], 1).index_put_((pair, slot), scores)
        table = native(scores.reshape(*wanted.shape, -1))
        return table[:, 0], table[:, 1:] - table[:, :1]

    def _by_slot(
        self,
        which: slice,
        chunk: Chunk,
        draw: Draw | None,
        known: Array | None,
        advance: Callable[[float], object],
    ) -> tuple[Array, Array]:
        """All slots, one after another, so that sums over the pairs run along memory."""
        count, slots = (chunk.steps if draw is None else draw.groups).shape
        pair, group = self._grid(count, slots)
        if draw is not None:
            group = torch.cat([group[:count], draw.groups.T.reshape(-1)])
        if known is not None:
            pair, group = pair[count:], group[count:]
        scores = self._experiment.scores(
            which,
            pair,
            lambda span: self._experiment.swaps.one(chunk, pair[span], group[span]),
            advance=lambda rows: advance(rows / (slots + (known is None))),
        )
        table = native(scores.reshape(-1, count, scores.shape[1]).permute(2, 0, 1).contiguous())
        base = table[:, 0] if known is None else known.T
        changes = table[:, -slots:]  # (outputs, slots, pairs)
        changes -= base[:, None] + 0  # a copy, which NumPy need not check for overlap
        return base.T, changes.swapaxes(0, 2)

    def _grid(self, count: int, slots: int) -> tuple[Tensor, ...]:
        """The pair and the group of each row: first all the bases, then one group after another."""
        if (count, slots) not in self._last_grid:
            pair, group = (
                np.tile(np.arange(count), slots + 1),
                np.arange(NO_SWAP, slots).repeat(count),
            )
            on_device = tuple(
                move(torch.from_numpy(part), self._experiment.device) for part in (pair, group)
            )
            self._last_grid = {(count, slots): on_device}
        return self._last_grid[count, slots]
