import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import fastgsa as gsa
from fastgsa._attribution import mask_signs
from fastgsa._attribution.designs import orthogonal_masks
from tests.attribution.games import Residual, images, play, top, with_statistics


def dense_hsic(masks, scores, groups):
    """tr(KHLH) / (p − 1)², with K the product of 1 + (δ − ½) over `groups`."""
    count = len(scores)
    distances = np.abs(scores[:, None] - scores)
    sigma = max(np.median(distances[distances > 0]), scores.std() / 2)
    L = np.exp(-(distances**2) / (2 * sigma**2))
    K = np.prod([0.5 + (masks[:, i, None] == masks[:, i]) for i in groups], axis=0)
    H = np.eye(count) - 1 / count
    return np.trace(K @ H @ L @ H) / (count - 1) ** 2


SCORES = {
    "smooth": lambda m, noise: np.sin(m @ np.arange(m.shape[1])) + noise,
    "hard": lambda m, noise: (m[:, 0] & m[:, 1] | (noise > 1.5)) * 1.0,
    "heavy": lambda m, noise: np.exp(4 * noise + m[:, 0]),
}


@pytest.mark.parametrize("orthogonal", [True, False])
@pytest.mark.parametrize("score", SCORES.values(), ids=SCORES)
@pytest.mark.parametrize("block", [1_000_000, 100])
def test_index_and_interactions_equal_the_dense_trace(score, orthogonal, block, monkeypatch):
    monkeypatch.setattr(mask_signs, "_BLOCK_VALUES", block)
    rng = np.random.default_rng(0)
    masks = orthogonal_masks(7, 90, rng=rng) if orthogonal else rng.random((90, 7)) < 0.3
    y = score(masks, rng.normal(size=len(masks)))
    result = gsa.hsic_from_masks(masks, y)
    alone = np.array([dense_hsic(masks, y, [i]) for i in range(7)])
    np.testing.assert_allclose(result.magnitude[0], alone, atol=1e-13)
    signs = np.sign(np.round((masks - masks.mean(0)).T @ y, 9))
    np.testing.assert_array_equal(result.values[0], signs * result.magnitude[0])
    pairs, effects = result.interactions("hsic")[0], result.interactions()[0]
    assert not pairs.diagonal().any()
    assert not effects.diagonal().any()
    for i, j in itertools.permutations(range(7), 2):
        together = dense_hsic(masks, y, [i, j]) - alone[i] - alone[j]
        assert pairs[i, j] == pytest.approx(together, abs=1e-13)
        product = (2 * masks[:, i] - 1) * (2 * masks[:, j] - 1)
        assert not orthogonal or effects[i, j] == pytest.approx(np.mean(product * (y - y.mean())))


@pytest.mark.parametrize("players", [3, 40])
def test_the_slides_example_has_one_main_effect_and_an_interaction(players):
    result = play(lambda m: (m[:, 0] == 0) & (m[:, 1] != m[:, 2]), players)
    assert result.values[0, 0] < -0.01
    assert result.magnitude[0, 1:3].max() < 1e-20
    for kind in ("hsic", "effect"):
        assert top(np.triu(np.abs(result.interactions(kind)[0])), 1) == {players + 2}


def test_a_sum_of_cells_has_no_interaction():
    result = play(lambda m: m @ np.linspace(-1, 2, 49), 49)
    assert np.abs(result.interactions()).max() < 1e-13


@pytest.mark.parametrize("kept", [0.3, 0.5, 0.8])
def test_main_effects_do_not_pass_for_interactions_on_random_masks(kept):
    masks = np.random.default_rng(0).random((4000, 6)) < kept
    masks[:, 5] = True
    additive = masks @ np.arange(6.0)
    pairs = gsa.hsic_from_masks(masks, [additive, additive + masks[:, :2].prod(1)]).interactions()
    assert np.abs(pairs[0]).max() < 1e-12
    np.testing.assert_allclose(np.triu(pairs[1]), 0.25 * np.outer(*np.eye(6)[:2]), atol=0.03)


def test_xor_has_an_interaction_and_no_main_effects():
    result = play(lambda m: m[:, 3] != m[:, 20], 49)
    assert result.magnitude.max() < 1e-20
    assert not result.values.any()
    pairs = np.triu(result.interactions()[0])
    assert pairs[3, 20] == pytest.approx(-0.5)
    assert np.sort(np.abs(pairs).ravel())[-2] < 0.06


def test_a_negligible_cell_stays_negligible_when_most_scores_are_nearly_equal():
    values = play(lambda m: m[:, :3].prod(1) + 1e-6 * m[:, 10], 49).magnitude[0]
    assert values[10] < values[:3].min() / 50


def test_one_cell_of_a_fine_grid_has_no_twin():
    result = gsa.attribute(lambda x: x[:, 0, 11, 26], np.ones((1, 1, 32, 32)), grid=16, rng=0)
    assert np.argwhere(result.magnitude[0] > 1e-20).tolist() == [[5, 13]]


def _on_image_cells():
    model, image = with_statistics(Residual).eval(), images(1, 3, 10, 10)
    return lambda m: model(
        image
        * torch.tensor(m).float().view(-1, 1, 5, 5).repeat_interleave(2, 2).repeat_interleave(2, 3)
    )[:, 0]


WEIGHTS = np.random.default_rng(5).normal(size=(25, 8)) * 0.87 ** np.arange(25)[:, None]
GAMES = {
    "additive": lambda: lambda m: m @ WEIGHTS[:, 0],
    "softmax": lambda: lambda m: 1 / np.exp(m @ (WEIGHTS - WEIGHTS[:, :1])).sum(1),
    "maximum": lambda: lambda m: (m @ WEIGHTS).max(1),
    "network": _on_image_cells,
}


@pytest.mark.parametrize("orthogonal", [True, False])
@pytest.mark.parametrize("game", GAMES.values(), ids=GAMES)
def test_stderr_matches_the_spread_over_seeds(game, orthogonal):
    score, results = game(), []
    for rng in map(np.random.default_rng, range(80)):
        masks = orthogonal_masks(25, 384, rng=rng) if orthogonal else rng.random((384, 25)) < 0.5
        results.append(gsa.hsic_from_masks(masks, score(masks)))
    values = np.array([result.values[0] for result in results])
    ratio = np.sqrt(np.mean([r.stderr[0] ** 2 for r in results], 0)) / values.std(0, ddof=1)
    strongest = np.argsort(-np.abs(values.mean(0)))[:5]
    for figure in (*ratio[strongest], *np.quantile(ratio, [0.25, 0.75])):
        assert 1 / 1.5 < figure < 1.5


def test_all_masks_leave_no_sampling_error():
    result = play(lambda m: m[:, 0] * m[:, 1] + m[:, 2], 6)
    assert not result.stderr.any()
    assert not gsa.hsic_from_masks(result.masks[::-1], result.scores[0, ::-1]).stderr.any()


@given(
    st.integers(0, 99),
    st.sampled_from([1e-30, 1e-6, 1, 1e200]),
    st.sampled_from([0, 1e5]),
    st.sampled_from(["bool", "uint8", ">i4", "float16"]),
    st.sampled_from("CF"),
)
def test_row_order_units_and_storage_change_nothing(seed, scale, shift, dtype, order):
    rng = np.random.default_rng(seed)
    masks = orthogonal_masks(12, 100, rng=rng)
    y = np.tanh(masks @ rng.normal(size=12) / 2)
    expected, rows = gsa.hsic_from_masks(masks, y), rng.permutation(len(y))
    result = gsa.hsic_from_masks(masks[rows].astype(dtype, order), (y[rows] + shift) * scale)
    np.testing.assert_allclose(result.values, expected.values, atol=1e-9)
    np.testing.assert_allclose(result.stderr, expected.stderr, atol=1e-9)


def test_the_estimator_alone_agrees_with_attribute():
    result = gsa.attribute(with_statistics(Residual), images(2, 3, 8, 8), grid=4, rng=0)
    masks, scores = torch.tensor(result.masks).view(-1, 4, 4), torch.tensor(result.scores)
    alone = gsa.hsic_from_masks(masks, scores)
    np.testing.assert_array_equal(alone.values, result.values)
    np.testing.assert_allclose(alone.stderr, result.stderr, rtol=1e-12)


@pytest.mark.parametrize(
    ("masks", "scores", "message"),
    [
        (np.full((4, 2), 0.5), np.arange(4), "masks must hold only 0 and 1"),
        (-np.eye(4), np.arange(4), "masks must hold only 0 and 1"),
        (np.ones(4), np.arange(4), "masks must have the shape"),
        (np.ones((1, 4)), [1], "masks has 1 row"),
        (np.eye(4), np.arange(3), "scores has the shape"),
        (np.eye(4), np.ones((4, 10)), "scores has the shape"),
        (np.eye(4), [0, 1, np.nan, np.inf], "scores holds 2 NaN"),
    ],
)
def test_bad_masks_and_scores_are_refused(masks, scores, message):
    with pytest.raises(ValueError, match=message):
        gsa.hsic_from_masks(masks, scores)
