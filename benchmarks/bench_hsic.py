"""HSIC beside OpenTURNS, dcor, dense torch, scikit-learn and hyppo. Our p-values are included."""

from functools import partial

import numpy as np

import fastgsa as gsa
from benchmarks.harness import Row, best_time, duration, peak_megabytes, speedup, timed
from examples.image_data import load_bytes


def problem(rows, features, draw="standard_normal"):
    draw = getattr(np.random.default_rng(0), draw)
    X = draw((rows, features))
    return X, X[:, 0] + np.sin(2 * X[:, min(1, features - 1)]) + draw(rows)


def openturns():
    import openturns as ot

    X, y = problem(5000, 10)
    ours = best_time(lambda: gsa.hsic_regression(X, y, bandwidth="std"), repeats=30)

    def peer():
        kernels = [ot.SquaredExponential([column.std(ddof=1)]) for column in (*X.T, y)]
        estimator = ot.HSICEstimatorGlobalSensitivity(kernels, X, y[:, None], ot.HSICVStat())
        return np.array(estimator.getR2HSICIndices()), estimator.getPValuesAsymptotic()

    theirs, (values, _) = timed(peer)
    yield speedup('5,000 x 10, bandwidth="std"', ours, "OpenTURNS", theirs, at_least=1000)
    error = np.abs(gsa.hsic_regression(X, y, bandwidth="std").values / values - 1).max()
    yield Row("the same", "largest relative difference", error, "", at_most=1e-6)


def million():
    import dcor

    X, y = problem(10**6, 4)
    ours = best_time(lambda: gsa.hsic_regression(X, y))
    columns = np.ascontiguousarray(X.T)

    def seconds(method, rows, features):
        parts = columns[:features, :rows]
        return timed(lambda: [dcor.distance_correlation(x, y[:rows], method=method) for x in parts])

    methods = ("avl", "mergesort")
    for method in methods:
        seconds(method, 100, 1)  # compiles
    fastest = min(methods, key=lambda method: seconds(method, 200_000, 1)[0])
    yield speedup("1,000,000 x 4", ours, f"dcor ({fastest})", seconds(fastest, 10**6, 4)[0], 5)
    X, y = problem(10**6, 4, "standard_cauchy")
    heavy = best_time(lambda: gsa.hsic_regression(X, y))
    yield Row("the same on Cauchy data", duration(heavy), heavy / ours, "x the time", at_most=5)


def vectors():
    import torch

    rng = np.random.default_rng(0)
    X = rng.standard_normal((10_000, 64), np.float32)
    Y = np.tanh(X[:, :10]) + rng.standard_normal((10_000, 10), np.float32)

    def dense():
        K, L = (
            torch.cdist(points, points).square_().mul_(-0.5 / sigma**2).exp_()
            for points, sigma in ((torch.from_numpy(X), 11.0), (torch.from_numpy(Y), 5.0))
        )
        for gram in (K, L):
            means = gram.mean(0)
            gram.sub_(means).sub_((means - means.mean())[:, None])
        k, l = K.ravel(), L.ravel()  # noqa: E741
        return k @ l / (k @ k * (l @ l)).sqrt()

    ours = best_time(lambda: gsa.hsic(X, Y, bandwidth=(11.0, 5.0)), repeats=8)
    work = "hsic, float32, 10,000 x 64 against 10,000 x 10"
    yield speedup(work, ours, "dense torch", best_time(dense, repeats=3), at_least=4)
    yield Row("the same", "peak memory", peak_megabytes(lambda: gsa.hsic(X, Y)), " MB")


def fashion():
    from sklearn.feature_selection import mutual_info_classif

    images, labels = load_bytes("fashion_mnist", "train")
    X = images.reshape(len(images), -1)
    ours = best_time(lambda: gsa.hsic_classif(X, labels))
    theirs, _ = timed(lambda: mutual_info_classif(X, labels, discrete_features=True))
    yield speedup("Fashion-MNIST, 60,000 x 784 bytes", ours, "scikit-learn", theirs, at_least=20)


def permutations():
    from hyppo.independence import Hsic

    X, y = problem(2000, 1)
    ours = best_time(lambda: gsa.hsic(X, y, permutations=1000, rng=0), repeats=10)
    Hsic().test(X[:50], y[:50], reps=2, auto=False)  # compiles
    setup, _ = timed(lambda: Hsic().test(X, y, reps=1, auto=False))
    twenty, _ = timed(lambda: Hsic().test(X, y, reps=21, auto=False))  # twenty more
    theirs = setup + 999 * (twenty - setup) / 20
    yield speedup("1,000 permutations, n = 2,000", ours, "hyppo, scaled from 20,", theirs, 1000)


def scaling():
    per_row = {}
    for rows in (10**5, 10**6, 10**7):
        X, y = problem(rows, 1)
        seconds = best_time(partial(gsa.hsic_regression, X, y))
        per_row[rows] = seconds / rows
        yield Row(f"{rows:,} x 1", duration(seconds), 1e9 * per_row[rows], " ns a row")
    growth = per_row[10**7] / per_row[10**5]
    yield Row("10,000,000 beside 100,000", "time per row", growth, at_most=2)
    peak = peak_megabytes(lambda: gsa.hsic_regression(X, y))
    yield Row("10,000,000 x 1", f"peak memory {peak:,.0f} MB", peak / 10, " bytes a row")


def shapes():
    """Inputs that no target names."""
    rng = np.random.default_rng(0)
    sparse = rng.normal(size=(100_000, 21)) * (rng.random((100_000, 21)) < 0.003)
    wide = rng.normal(size=(2000, 784)).astype(np.float32)
    calls = {
        "100 x 5": (gsa.hsic_regression, *problem(100, 5)),
        "100 x 5,000": (gsa.hsic_regression, *problem(100, 5000)),
        "100,000 x 20, X and y 99.7% zeros": (gsa.hsic_regression, sparse[:, 1:], sparse[:, 0]),
        "hsic, 2,000 x 784 against 2,000 x 10": (gsa.hsic, wide, wide[:, :10]),
    }
    for work, (function, X, y) in calls.items():
        yield Row(work, "one call", 1e3 * best_time(partial(function, X, y)), " ms")
    for rows in (500, 2000):
        call = partial(gsa.hsic, *problem(rows, 5), permutations=1000, rng=0)
        yield Row(
            f"hsic, {rows:,} x 5, 1,000 permutations", "one call", 1e3 * best_time(call, 2), " ms"
        )


CASES = [openturns, million, vectors, fashion, permutations, scaling, shapes]
