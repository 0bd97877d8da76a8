"""What a competent user would write without this library: the same work, in a few lines.

A `model` here takes an array or a tensor. `wrap` turns an array into what the model wants.
"""

import numpy as np
import torch
from scipy.stats import chi2, rankdata, spearmanr

from benchmarks.xi_baseline import cells_of, label_scorer, number_scorer

PARTITIONS = 15


def scores(model, batch):
    """float64 NumPy scores (rows, outputs). A module gets batches that stay in cache."""
    if isinstance(model, torch.nn.Module):
        with torch.no_grad():
            rows = torch.as_tensor(batch).float().split(4096)
            return torch.cat([model(part) for part in rows]).double().numpy()
    return np.asarray(model(batch), np.float64).reshape(len(batch), -1)


def _pairs(X):
    assert np.abs(np.triu(np.corrcoef(X[:8192].T), 1)).max() < 0.9
    base = X[np.random.default_rng(0).permutation(len(X))]
    return base, np.roll(base, -1, 0)


def _swapped(base, donor, feature):
    rows = base.copy()
    rows[:, feature] = donor[:, feature]
    return rows


def _standard_error(terms):
    """Neighbouring pairs share a row."""
    terms = terms - terms.mean()
    return np.sqrt(abs(terms @ terms + 2 * terms[1:] @ terms[:-1])) / len(terms)


def mean_dimension(model, X):
    base, donor = _pairs(X)
    y, squares, indices = scores(model, base), 0, []
    for feature in range(X.shape[1]):
        change = scores(model, _swapped(base, donor, feature)) - y
        indices.append(change.var(0, ddof=1).sum() / 2)
        squares += np.square(change).sum(1)
    spread = np.square(y - y.mean(0)).sum(1)
    value = sum(indices) / spread.mean()
    return value, _standard_error((squares / 2 - value * spread) / spread.mean())


def sobol_indices(model, X):
    base, donor = _pairs(X)
    a = scores(model, base)
    b, mean, results = np.roll(a, -1, 0), a.mean(0), []
    spread = np.square(a - mean).sum(1)
    for feature in range(X.shape[1]):
        forth = scores(model, _swapped(base, donor, feature)) - a
        back = scores(model, _swapped(donor, base, feature)) - b
        first, total = ((b - mean) * forth + (a - mean) * back) / 2, (forth**2 + back**2) / 4
        for terms in (first.sum(1), total.sum(1)):
            index = terms.mean() / spread.mean()
            results.append((index, _standard_error(terms - index * spread) / spread.mean()))
    return results


def fit_pca(X):
    X = X.astype(np.float64)
    standardised = (X - X.mean(0)) / X.std(0, ddof=1)
    return np.linalg.eigh(standardised.T @ standardised)


def finite_difference_batch(x0, x1):
    swapped = np.eye(len(x0), dtype=bool)
    return np.vstack([x0, x1, np.where(swapped, x1, x0), np.where(swapped, x0, x1)])


def xi(X, y, measure):
    scorer = label_scorer if y.dtype.kind == "i" else number_scorer
    return list(map(scorer(y, measure, PARTITIONS), X.T))


def partition_counts(X, labels):
    classes = labels.max() + 1
    pairs = (cells_of(column, PARTITIONS) * classes + labels for column in X.T)
    return np.stack([np.bincount(pair, minlength=PARTITIONS * classes) for pair in pairs])


def loss(model, X, labels):
    logits = scores(model, X)
    return np.logaddexp.reduce(logits, 1) - logits[np.arange(len(X)), labels]


def rank_agreement(a, b):
    savage = np.cumsum(1 / np.arange(len(a), 0, -1))
    ranks = rankdata(a), rankdata(b)
    return np.corrcoef(*ranks), np.corrcoef(*(savage[r.astype(int) - 1] for r in ranks))


def centred_gram(values, bandwidth=None):
    points = torch.tensor(values.reshape(len(values), -1), dtype=torch.float64)
    distances = torch.cdist(points, points)
    if values.dtype.kind == "i":
        gram = (distances == 0).double()
    else:
        bandwidth = bandwidth or distances[:500, :500][distances[:500, :500] > 0].median()
        gram = distances.square_().mul_(-0.5 / bandwidth**2).exp_()
    means = gram.mean(0)
    return gram.sub_(means).sub_((means - means.mean())[:, None])


def hsic(columns, y):
    """With p-values from a two-moment fit, which are rougher than ours."""
    of_y, results = centred_gram(y), []
    for gram in map(centred_gram, columns):
        trace, norms = gram.ravel() @ of_y.ravel(), gram.norm() * of_y.norm()
        mean, variance = gram.trace() * of_y.trace() / len(y), 2 * (norms / len(y)) ** 2
        pvalue = chi2.sf(2 * mean * trace / variance, 2 * mean**2 / variance)
        results.append((trace / norms, pvalue))
    return results


def masked_scores(model, x, masks):
    return scores(model, x * masks.astype(x.dtype))[:, 0]


def hsic_from_masks(masks, y):
    signs = 2.0 * masks - 1
    signs = torch.from_numpy(signs - signs.mean(0))
    return (centred_gram(y) @ signs * signs).sum(0)


def attribute(model, X, method, count):
    features = X.shape[1]
    masks = np.random.default_rng(0).random((count, features)) < 0.5
    if method == "occlusion":
        masks = np.arange(-1, features)[:, None] != np.arange(features)
    y = np.stack([masked_scores(model, x, masks) for x in X])
    if method == "hsic":
        return [hsic_from_masks(masks, row) for row in y]
    if method == "occlusion":
        return y[:, :1] - y[:, 1:]
    root = np.exp(-np.square(1 - masks.mean(1)))[:, None]
    return np.linalg.lstsq(root * np.c_[masks, np.ones(count)], root * y.T)


def kernel_shap(model, X, count):
    rng, features = np.random.default_rng(0), X.shape[1]
    sizes = np.arange(1, features)
    mass = 1 / (sizes * (features - sizes))
    kept = rng.choice(sizes, count, p=mass / mass.sum())
    kept[:2], root = (0, features), np.r_[1e3, 1e3, np.ones(count - 2)][:, None]
    masks = rng.permuted(np.arange(features) < kept[:, None], axis=1)
    y = np.stack([masked_scores(model, x, masks) for x in X])
    return np.linalg.lstsq(root * np.c_[masks, np.ones(count)], root * y.T)


def sobol_attribution(model, X, points=32):
    features, results = X.shape[1], []
    draws = torch.quasirandom.SobolEngine(2 * features, scramble=True, seed=0).draw(points).numpy()
    swapped = np.eye(features + 1, features, -1, dtype=bool)[:, None]
    masks = np.where(swapped, draws[:, features:], draws[:, :features]).reshape(-1, features)
    for x in X:
        y = scores(model, x * masks).reshape(-1, points)
        results.append(np.square(y[1:] - y[0]).mean(1) / 2 / y[0].var(ddof=1))
    return results


def rise(model, X, count):
    masks = np.random.default_rng(0).random((count, X.shape[1])) < 0.5
    return np.stack([masked_scores(model, x, masks) for x in X]) @ masks / masks.sum(0)


def gradients(model, inputs):
    """Of the first output, for a tensor (..., features), in batches that stay in cache."""
    batches = [rows.requires_grad_() for rows in inputs.flatten(0, -2).split(4096)]
    parts = [torch.autograd.grad(model(rows)[:, 0].sum(), rows)[0] for rows in batches]
    return torch.cat(parts).view(inputs.shape)


def integrated_gradients(model, X, points=50):
    inputs = torch.tensor(X, dtype=torch.float32)
    nodes, weights = torch.tensor(np.array(np.polynomial.legendre.leggauss(points))).float() / 2
    along = gradients(model, (nodes + 0.5)[:, None, None] * inputs)
    return inputs * torch.tensordot(weights, along, 1)


def smoothgrad(model, X, points=50):
    inputs = torch.tensor(X, dtype=torch.float32)
    scale = 0.15 * (inputs.amax(1) - inputs.amin(1))[:, None]
    return gradients(model, inputs + scale * torch.randn(points, *inputs.shape)).mean(0)


@torch.no_grad()
def mean_relevance(model, X):
    """For a Sequential of linear layers and activations, with one output."""
    values, weighted = torch.tensor(X, dtype=torch.float32), []
    for layer in model:
        weighted += [(values, layer.weight)] if isinstance(layer, torch.nn.Linear) else []
        values = layer(values)
    values = values.abs()
    for inputs, weight in weighted[::-1]:  # by the positive terms
        parts = (
            (inputs.clamp(min=0), weight.clamp(min=0)),
            (inputs.clamp(max=0), weight.clamp(max=0)),
        )
        shares = (values / sum(x @ w.T for x, w in parts)).nan_to_num(0, 0)
        values = sum(x * (shares @ w) for x, w in parts)
    return values.mean(0), values.std(0)


def pca_ranking(X):
    order = []
    for component in fit_pca(X)[1].T[::-1][: -(-X.shape[1] // 50)]:
        by_loading = np.argsort(-np.abs(component))
        order += by_loading[~np.isin(by_loading, order)][:50].tolist()
    return order


def spiral(height, width):
    y, x = np.indices((height, width)).reshape(2, -1) - [[height // 2], [width // 2]]
    return np.lexsort([np.arctan2(y, x), np.maximum(abs(y), abs(x))]).argsort()


def saliency(model, X):
    inputs = torch.tensor(X, dtype=torch.float32, requires_grad=True)
    return torch.autograd.grad(model(inputs)[:, 0].sum(), inputs)[0].abs()


def deletion(model, X, maps):
    ranks = np.argsort(np.argsort(-maps))
    curves = [scores(model, X * (ranks >= step))[:, 0] for step in range(X.shape[1] + 1)]
    return np.trapezoid(curves, axis=0)


def mu_fidelity(model, X, maps):
    masks = np.random.default_rng(0).random((200, X.shape[1])).argsort() >= X.shape[1] // 5
    sums = maps @ ~masks.T
    return [spearmanr(-masked_scores(model, x, masks), s) for x, s in zip(X, sums, strict=True)]


def degradation(model, X, labels, importance):
    rows, grey, accuracy = X.astype(np.result_type(X, np.float32)), X.min() / 2 + X.max() / 2, []
    for feature in [[], *np.argsort(-importance)]:
        rows[:, feature] = grey
        accuracy.append((scores(model, rows).argmax(1) == labels).mean())
    return accuracy


def partial_dependence(model, X, points):
    rows, curves = X.copy(), []
    for rows[:, 0] in np.linspace(*np.percentile(X[:, 0], (5, 95)), points):
        curves.append(scores(model, rows))
    return np.mean(curves, 1)
