"""Grid moments. Rows are sorted by cell, so that sums need no atomics and always round alike."""

import torch
from torch import Tensor

from fastgsa._kernels.gpu._triton import cdiv, launch, place, program, tile_shape, tl, triton
from fastgsa._kernels.grid_moments import TERMS

BACKEND = "Triton"
PIECE_ROWS = 2048  # a crowded cell is shared among programs
STEP_ROWS = 32


def cell_moments(
    values: Tensor, counts: Tensor, bounds: Tensor, origins: Tensor, widths: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    run = torch.arange(len(values), device=values.device)
    column = torch.searchsorted(bounds, run, right=True) - 1
    nearest, offsets = _split(values, origins[column], widths[column])
    differs = (nearest[1:] != nearest[:-1]) | (column[1:] != column[:-1])
    high = offsets**TERMS  # the powers 0 to 15 are those of (high, offset) up to (1, 7)
    firsts, moments = _power_sums(differs, high, offsets, counts.double())
    return nearest[firsts], torch.searchsorted(firsts, bounds), moments[:, :2].flatten(1)


def locate(
    values: Tensor, origins: Tensor, widths: Tensor, positions: Tensor, bounds: Tensor
) -> tuple[Tensor, Tensor]:
    nearest, offsets = _split(values, origins[:, None], widths[:, None])
    (columns, rows), cells = values.shape, torch.empty_like(values, dtype=torch.int64)
    width = tile_shape(rows, 1024)[1]
    arguments = cells, nearest, positions, bounds, rows
    launch(_search, columns * cdiv(rows, width), *arguments, WIDTH=width)
    return cells, offsets


def pair_moments(
    x_cells: Tensor,
    x_offsets: Tensor,
    y_cells: Tensor,
    y_offsets: Tensor,
    weights: Tensor | None,
    partners: Tensor | None,
    most_pairs: int,
) -> tuple[Tensor, Tensor, Tensor]:
    if partners is not None:
        y_cells, y_offsets = y_cells[0, partners], y_offsets[0, partners]
    weights = torch.ones_like(x_offsets) if weights is None else weights
    keys = (x_cells - x_cells.amin(1, keepdim=True)) * (y_cells.max() + 1) + y_cells
    pairings, rows = keys.shape
    starts = torch.arange(pairings + 1, device=keys.device) * rows
    size = int(keys.max()) + 1
    # One long radix sort, which takes a pass for each byte of its keys.
    narrow = next(dtype for dtype in _KEY_TYPES if pairings * size <= torch.iinfo(dtype).max)
    keys = (keys + starts[:-1, None] // rows * size).to(narrow)
    keys, order = keys.flatten().sort(stable=True)

    def taken(array: Tensor, index: Tensor) -> Tensor:
        return array.flatten()[index % array.numel()]  # a single row serves every pairing

    terms = (taken(array, order) for array in (x_offsets, y_offsets, weights))
    firsts, moments = _power_sums(keys[1:] != keys[:-1], *terms)
    pairs = torch.stack([taken(cells, order[firsts]) for cells in (x_cells, y_cells)], 1)
    return torch.searchsorted(firsts, starts[1:]), pairs, moments


_KEY_TYPES = (torch.int16, torch.int32, torch.int64)


def _split(values: Tensor, origins: Tensor, widths: Tensor) -> tuple[Tensor, Tensor]:
    position = (values - origins) / widths
    nearest = position.round()
    return nearest, position - nearest


def _power_sums(differs: Tensor, *terms: Tensor) -> tuple[Tensor, Tensor]:
    """Where each group of rows begins, and its (TERMS, TERMS) sums of uᵃ · vᵇ · weight.

    `differs` says which rows begin a group, from the second row on. `terms` are u, v and weight.
    """
    begins = torch.cat([differs.new_ones(1), differs, differs.new_ones(1)])
    is_edge = begins.clone()
    is_edge[::PIECE_ROWS].fill_(True)
    edges = is_edge.nonzero().flatten()
    pieces = terms[0].new_empty((len(edges) - 1, TERMS, TERMS))
    launch(_sum_piece, len(pieces), pieces, edges, *terms, STEP=STEP_ROWS, TERMS=TERMS, num_warps=2)
    groups = begins[edges].nonzero().flatten()  # the first piece of each, and the end
    return edges[groups[:-1]], torch.segment_reduce(pieces, "sum", offsets=groups, unsafe=True)


@triton.jit
def _search(
    cells: tl.tensor,
    nearest: tl.tensor,
    positions: tl.tensor,
    bounds: tl.tensor,
    rows: tl.tensor,
    WIDTH: tl.constexpr,
) -> None:
    column, row = place(rows, WIDTH)
    wanted = tl.load(nearest + column * rows + row, row < rows, 0)
    first = tl.load(bounds + column)
    cell, size = tl.zeros((WIDTH,), tl.int64) + first, tl.load(bounds + column + 1) - first
    while size > 1:
        cell += tl.where(tl.load(positions + cell + size // 2) <= wanted, size // 2, 0)
        size -= size // 2
    tl.store(cells + column * rows + row, cell, row < rows)


@triton.jit
def _sum_piece(
    pieces: tl.tensor,
    edges: tl.tensor,
    u: tl.tensor,
    v: tl.tensor,
    weights: tl.tensor,
    STEP: tl.constexpr,
    TERMS: tl.constexpr,
) -> None:
    stop = tl.load(edges + program() + 1)
    a, b = tl.arange(0, TERMS)[:, None, None], tl.arange(0, TERMS)[None, :, None]
    total = tl.zeros((TERMS, TERMS, STEP), tl.float64)
    for top in range(tl.load(edges + program()), stop, STEP):
        row = top + tl.arange(0, STEP).to(tl.int64)[None, None, :]
        left = tl.load(weights + row, row < stop, 0) * _power(tl.load(u + row, row < stop, 0), a)
        total += left * _power(tl.load(v + row, row < stop, 0), b)
    tl.store(pieces + (program() * TERMS + a) * TERMS + b, tl.sum(total, 2, keep_dims=True))


@triton.jit
def _power(base: tl.tensor, exponent: tl.tensor) -> tl.tensor:
    """For exponents from 0 to 7."""
    square = base * base
    low = tl.where(exponent & 1 != 0, base, 1) * tl.where(exponent & 2 != 0, square, 1)
    return low * tl.where(exponent & 4 != 0, square * square, 1)
