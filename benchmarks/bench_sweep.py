"""Every public function, through each interface and at three sizes, beside the plain way.

A row gives both times on a float64 array, then our time over the plain way's for each other
interface. Its figure is the worst of those ratios among calls of over a millisecond.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from types import SimpleNamespace

import numpy as np
import pandas
import polars
import torch

import fastgsa as gsa
from benchmarks import plain
from benchmarks.harness import Row, best_time, duration, timed
from examples.networks import perceptron


def memory_map(X):
    with tempfile.TemporaryFile() as file:
        X.tofile(file)
        return np.memmap(file, X.dtype, "r", shape=X.shape)


# How data is held, and how the plain way hands an array to a function that expects the same.
INTERFACES = {
    "float64": (np.asarray, np.asarray),
    "float32": (np.float32, np.asarray),
    "bytes": (lambda X: (128 + 30 * X).clip(0, 255).astype(np.uint8), np.asarray),
    "Fortran": (np.asfortranarray, np.asarray),
    "map": (memory_map, np.asarray),
    "torch": (lambda X: torch.tensor(X).float(), torch.from_numpy),
    "pandas": (pandas.DataFrame, partial(pandas.DataFrame, copy=False)),
    "polars": (partial(polars.DataFrame, orient="row"),) * 2,
}


@cache
def problem(rows: int, features: int) -> SimpleNamespace:
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(rows, features)), rng.normal(size=(features, 3))

    def logits(x):
        return np.tanh(np.asarray(x) @ weights)

    def function(x):  # about as cheap as a model gets, so that everything else shows
        x = np.asarray(x)
        return np.tanh(x @ weights[:, 0]) + x[:, 0] * x[:, 1]

    torch.manual_seed(0)
    y, labels = function(X) + rng.normal(size=rows), logits(X).argmax(1)
    models = {"function": function, "logits": logits, "module": perceptron(features).eval()}
    maps, basis = rng.random(X.shape), cache(partial(gsa.fit_pca, X))
    return SimpleNamespace(X=X, y=y, labels=labels, maps=maps, basis=basis, **models)


def warm_time(call: Callable) -> float:
    """The best of several calls in a row: the first ones share the cores with idle thread pools."""
    return min(timed(call)[0], best_time(call, repeats=15, budget=0.06))


def compare(ours: Callable, theirs: Callable, shape: tuple[int, int], interface: str) -> tuple:
    given, (hold, wrap) = problem(*shape), INTERFACES[interface]
    X, wrapped = hold(given.X), SimpleNamespace(**vars(given))
    wrapped.function = lambda batch: given.function(wrap(batch))
    wrapped.logits = lambda batch: given.logits(wrap(batch))
    with np.errstate(all="ignore"):  # tied bytes leave the plain way's cells empty
        return warm_time(lambda: ours(given, X)), warm_time(lambda: theirs(wrapped, np.asarray(X)))


def sweep(table: dict) -> Iterator[Row]:
    for work, (shapes, ours, theirs) in table.items():
        for hold, _ in INTERFACES.values():
            ours(problem(*shapes[0]), hold(problem(*shapes[0]).X))  # loads the kernels
        before = None
        for shape in shapes:
            times = {name: compare(ours, theirs, shape, name) for name in INTERFACES}
            mine, other = times["float64"]
            growth = f" ({mine / before:.1f}x the last)" if before and shape == shapes[2] else ""
            ratios = ", ".join(f"{name} {a / b:.2g}" for name, (a, b) in list(times.items())[1:])
            measured = f"{duration(mine)}{growth}; plain {duration(other)}. {ratios}"
            long = [a / b for a, b in times.values() if a > 1e-3]
            worst = max(long or [a / b for a, b in times.values()])
            size = f"{work}, {shape[0]:,} x {shape[1]:,}"
            yield Row(size, measured, worst, at_most=1.1 if long else None)
            before = mine


def sizes(rows: int, features: int) -> list[tuple[int, int]]:
    """Tiny, usual, and ten times the rows."""
    return [(min(rows // 5, 60), min(features, 4)), (rows, features), (10 * rows, features)]


def with_models(name: str, shapes: dict, ours: Callable, theirs: Callable) -> dict:
    """One entry for each kind of model in `shapes`. The calls take it as their first argument."""

    def bound(call: Callable, kind: str) -> Callable:
        return lambda p, X: call(getattr(p, kind), X, p)

    return {
        f"{name}, {'a module' if kind == 'module' else 'a function'}": (
            sizes(*shape),
            bound(ours, kind),
            bound(theirs, kind),
        )
        for kind, shape in shapes.items()
    }


def entry(shape: tuple[int, int], ours: Callable, theirs: Callable) -> tuple:
    return sizes(*shape), ours, theirs


CELLS = {"partitions": plain.PARTITIONS}

VARIANCE = {
    **with_models(
        "`mean_dimension`",
        {"function": (10_000, 8), "module": (1_000, 8)},
        lambda model, X, p: gsa.mean_dimension(model, X, rng=0),
        lambda model, X, p: plain.mean_dimension(model, X),
    ),
    **with_models(
        "`mean_dimension`, sampled features",
        {"function": (1_000, 90)},
        lambda model, X, p: gsa.mean_dimension(model, X, rng=0),
        lambda model, X, p: plain.mean_dimension(model, X),
    ),
    **with_models(
        "`sobol_indices`",
        {"function": (10_000, 8), "module": (500, 8)},
        lambda model, X, p: gsa.sobol_indices(model, X, rng=0),
        lambda model, X, p: plain.sobol_indices(model, X),
    ),
    "`fit_pca`": entry((5_000, 120), lambda p, X: gsa.fit_pca(X), lambda p, X: plain.fit_pca(X)),
    "`PCABasis.transform`": entry(
        (5_000, 120),
        lambda p, X: p.basis().transform(X),
        lambda p, X: (X - p.basis().mean) / p.basis().scale @ p.basis().components.T,
    ),
    "`Welford`": entry(
        (20_000, 50),
        lambda p, X: gsa.kernels.Welford().update(X),
        lambda p, X: (X.mean(0, np.float64), X.var(0, np.float64, ddof=1)),
    ),
    "`finite_difference_batch`": (
        [(2, 4), (2, 300), (2, 950)],
        lambda p, X: gsa.kernels.finite_difference_batch(
            *(X if torch.is_tensor(X) else np.array(X))
        ),
        lambda p, X: plain.finite_difference_batch(*X),
    ),
}

XI = {
    "`xi_classif`": entry(
        (5_000, 30),
        lambda p, X: gsa.xi_classif(X, p.labels, **CELLS),
        lambda p, X: plain.xi(X, p.labels, "kuiper"),
    ),
    "`xi_regression`": entry(
        (5_000, 30),
        lambda p, X: gsa.xi_regression(X, p.y, **CELLS),
        lambda p, X: plain.xi(X, p.y, "ks"),
    ),
    **with_models(
        "`xi_model`",
        {"logits": (5_000, 30)},
        lambda model, X, p: gsa.xi_model(model, X, p.labels, **CELLS),
        lambda model, X, p: plain.xi(X, plain.loss(model, X, p.labels), "ks"),
    ),
    "`xi_model_by`, a function": entry(
        (5_000, 30),
        lambda p, X: gsa.xi_model_by(p.logits, X, p.labels, **CELLS),
        lambda p, X: [
            plain.xi(X[rows], loss[rows], "ks")
            for loss in [plain.loss(p.logits, X, p.labels)]
            for rows in p.labels == np.arange(3)[:, None]
            if rows.sum() > plain.PARTITIONS
        ],
    ),
    "`partition_counts`": entry(
        (5_000, 30),
        lambda p, X: gsa.kernels.partition_counts(X, p.labels, plain.PARTITIONS),
        lambda p, X: plain.partition_counts(X, p.labels),
    ),
    "`rank_agreement`": entry(
        (15_000, 2),
        lambda p, X: gsa.rank_agreement(np.asarray(X)[:, 0], p.y),
        lambda p, X: plain.rank_agreement(X[:, 0], p.y),
    ),
}

HSIC_SIZES = [(60, 4), (200, 4), (200, 40)]  # the plain way is quadratic in the rows
HSIC = {
    "`hsic_regression`": (
        HSIC_SIZES,
        lambda p, X: gsa.hsic_regression(X, p.y),
        lambda p, X: plain.hsic(X.T, p.y),
    ),
    "`hsic_classif`": (
        HSIC_SIZES,
        lambda p, X: gsa.hsic_classif(X, p.labels),
        lambda p, X: plain.hsic(X.T, p.labels),
    ),
    "`hsic`": entry((300, 8), lambda p, X: gsa.hsic(X, p.y), lambda p, X: plain.hsic([X], p.y)),
    "`centered_gram_trace`": entry(
        (200, 8),
        lambda p, X: gsa.kernels.centered_gram_trace(X, p.y, 3.0, 1.0),
        lambda p, X: plain.centred_gram(X, 3.0).ravel() @ plain.centred_gram(p.y, 1.0).ravel(),
    ),
}

ATTRIBUTION = {
    name: row
    for method, function, module in [
        ("hsic", (5, 20), (5, 20)),
        ("lime", (100, 20), (10, 20)),
        ("occlusion", (500, 20), (100, 20)),
    ]
    for name, row in with_models(
        f"`attribute`, `{method}`",
        {"function": function, "module": module},
        lambda model, X, p, m=method: gsa.attribute(model, X, 0, method=m, n_samples=256, rng=0),
        lambda model, X, p, m=method: plain.attribute(model, X, m, min(256, 2 ** X.shape[1])),
    ).items()
} | {
    "`hsic_from_masks`": entry(
        (200, 20),
        lambda p, X: gsa.hsic_from_masks(p.maps < 0.5, np.asarray(X)[:, 0]),
        lambda p, X: plain.hsic_from_masks(p.maps < 0.5, X[:, 0]),
    ),
    **with_models(
        "`attribute`, `saliency`",
        {"module": (2_000, 20)},
        lambda model, X, p: gsa.attribute(model, X, 0, method="saliency"),
        lambda model, X, p: plain.saliency(model, X),
    ),
}

EVALUATION = {
    **with_models(
        "`deletion` (and so `insertion`)",
        {"function": (1_000, 20), "module": (200, 20)},
        lambda model, X, p: gsa.deletion(model, X, p.maps, 0),
        lambda model, X, p: plain.deletion(model, X, p.maps),
    ),
    **with_models(
        "`mu_fidelity`",
        {"function": (20, 20), "module": (10, 20)},
        lambda model, X, p: gsa.mu_fidelity(model, X, p.maps, 0, rng=0),
        lambda model, X, p: plain.mu_fidelity(model, X, p.maps),
    ),
    **with_models(
        "`degradation`",
        {"logits": (5_000, 20)},
        lambda model, X, p: gsa.degradation(model, X, p.labels, p.maps[0]),
        lambda model, X, p: plain.degradation(model, X, p.labels, p.maps[0]),
    ),
    **with_models(
        "`partial_dependence`",
        {"function": (2_000, 8), "module": (100, 8)},
        lambda model, X, p: gsa.partial_dependence(model, X, 0, grid=50),
        lambda model, X, p: plain.partial_dependence(model, X, 50),
    ),
}


def variance():
    return sweep(VARIANCE)


def xi():
    return sweep(XI)


def hsic():
    return sweep(HSIC)


def attribution():
    return sweep(ATTRIBUTION)


def evaluation():
    return sweep(EVALUATION)


def first_calls():
    """A new process's imports and first call, with numba's disk cache empty and then warm."""
    data = "import numpy as np; X = np.random.default_rng(0).random((20_000, 20)); "
    calls = {
        "`import fastgsa`": ("pass", None, 0.1),
        "first `xi_regression`": (data + "gsa.xi_regression(X, X[:, 0])", 10, 1.5),
        "first `hsic_regression`": (data + "gsa.hsic_regression(X, X[:, 0])", 10, 1.5),
        "first `mean_dimension`": (data + "gsa.mean_dimension(np.sin, X)", None, None),
    }
    for work, (call, cold, warm) in calls.items():
        clock = "import time; start = time.perf_counter(); import fastgsa as gsa"
        command = [sys.executable, "-c", f"{clock}; {call}; print(time.perf_counter() - start)"]
        with tempfile.TemporaryDirectory() as folder:
            environment = os.environ | {"NUMBA_CACHE_DIR": folder}
            for state, limit in ("empty", cold), ("warm", warm):
                seconds = float(subprocess.check_output(command, env=environment))
                if call != "pass" or limit:
                    yield Row(work, f"{state} cache", seconds, " s", at_most=limit)


CASES = [variance, xi, hsic, attribution, evaluation, first_calls]
