import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastgsa._kernels.grid_moments import Places, cell_moments, locate, pair_moments
from fastgsa._kernels.runs import merge_runs
from tests.kernels.references import grid_moments as reference

ORIGINS, WIDTHS = np.array([0.1, 0.0, 2.0, 0.0]), np.array([0.5, 0.05, 1.0, 1.0])


def columns(rows):
    rng = np.random.default_rng(rows)
    far = np.append(rng.normal(size=rows - 1), 1e200)
    halves = rng.integers(9, size=rows) / 2  # on the borders between cells
    return np.array([rng.normal(size=rows), rng.standard_cauchy(rows), halves, far])


def placed(values, origins=ORIGINS, widths=WIDTHS):
    grids, moments = cell_moments(merge_runs(np.sort(values), None)[0], origins, widths)
    return grids, moments, locate(values, grids)


@pytest.mark.parametrize("rows", [2, 37, 400])
def test_cells_and_their_moments(rows):
    values = columns(rows)
    grids, moments, places = placed(values)
    for c, column in enumerate(values):
        positions, cells, offsets = reference.place(column, ORIGINS[c], WIDTHS[c])
        own = slice(*grids.bounds[c : c + 2])
        assert_array_equal(grids.positions[own], positions)
        assert_array_equal(places.cells[c], cells + own.start)
        assert_array_equal(places.offsets[c], offsets)
        assert_allclose(moments[own], reference.cell_moments(cells, offsets), atol=1e-12)


def check_pairings(found, expected):
    ends, pairs, moments = found
    for start, stop, sums in zip([0, *ends], ends, expected, strict=False):
        ours = dict(zip(map(tuple, pairs[start:stop]), moments[start:stop], strict=True))
        assert len(ours) == stop - start
        assert ours.keys() >= sums.keys()
        assert_allclose([*ours.values()], [sums.get(p, np.zeros((8, 8))) for p in ours], atol=1e-12)
    assert len(ends) == len(expected)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("rows", [2, 37, 400])
def test_each_column_against_y(rows, weighted):
    x = placed(columns(rows))[2]
    y = placed(columns(rows + 1)[1:2, 1:].copy(), ORIGINS[:1], WIDTHS[:1])[2]
    weights = np.random.default_rng(0).normal(size=(4, rows)) if weighted else np.ones((4, rows))
    expected = [
        reference.pair_moments(cells, offsets, y.cells[0], y.offsets[0], own)
        for cells, offsets, own in zip(*x, weights, strict=True)
    ]
    check_pairings(pair_moments(x, y, weights if weighted else None, None, rows), expected)


def test_partners_may_be_any_rows_of_y():
    x = Places(*(part[1:2, :50].copy() for part in placed(columns(200))[2]))
    y = placed(columns(300)[:1], ORIGINS[:1], WIDTHS[:1])[2]
    partners = np.random.default_rng(0).integers(300, size=(7, 50))
    expected = [
        reference.pair_moments(
            x.cells[0], x.offsets[0], y.cells[0, p], y.offsets[0, p], np.ones(50)
        )
        for p in partners
    ]
    check_pairings(pair_moments(x, y, None, partners, 10**6), expected)
