"""The Xi method beside scikit-learn, SALib, jaxgsa and plain NumPy. Our times include the floor."""

import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import fastgsa as gsa
from benchmarks.harness import Row, best_time, duration, peak_megabytes, run_peer, speedup, timed
from benchmarks.xi_baseline import label_scorer, number_scorer
from examples.image_data import load_bytes

PARTITIONS = 15
classif = partial(gsa.xi_classif, partitions=PARTITIONS)
regression = partial(gsa.xi_regression, partitions=PARTITIONS)


def fashion_mnist(floats: bool = False) -> tuple[np.ndarray, np.ndarray]:
    images, labels = load_bytes("fashion_mnist", "train")
    X = images.reshape(len(images), -1)
    return (X + np.random.default_rng(0).random(X.shape, np.float32) if floats else X), labels


def cifar10() -> tuple[np.ndarray, np.ndarray]:
    """20,000 images, and a continuous y without ties that depends on them."""
    train, test = (load_bytes("cifar10", split)[0][:10_000] for split in ("train", "test"))
    X = np.concatenate([train, test]).reshape(20_000, -1)
    return X, X.mean(1) + np.random.default_rng(0).normal(scale=30, size=len(X))


def labels_on_bytes() -> Iterator[Row]:
    from sklearn.feature_selection import mutual_info_classif

    X, y = fashion_mnist()
    theirs, information = timed(lambda: mutual_info_classif(X, y, discrete_features=True))
    exact = partial(gsa.xi_classif, X, y, measure="kl", partitions=256)
    np.testing.assert_allclose(exact().values, information, atol=1e-12)
    ours = best_time(lambda: classif(X, y), repeats=20)
    yield speedup("`xi_classif`, Fashion-MNIST bytes", ours, "scikit-learn", theirs, 200)
    yield speedup("`kl` with 256 cells: equal values", best_time(exact), "scikit-learn", theirs)


def labels_on_floats() -> Iterator[Row]:
    X, y = fashion_mnist(floats=True)
    theirs, values = timed(lambda: list(map(label_scorer(y, "kuiper", PARTITIONS), X.T)))
    np.testing.assert_allclose(classif(X, y).values, values, atol=1e-3)  # float32 leaves some ties
    ours = best_time(lambda: classif(X, y))
    yield speedup("`xi_classif`, Fashion-MNIST float32 with noise", ours, "NumPy", theirs, 4)


def pawn() -> Iterator[Row]:
    from SALib.analyze.pawn import analyze

    X, y = cifar10()
    some = X[:, ::96].astype(float)
    problem = {"num_vars": some.shape[1], "names": [f"x{i}" for i in range(some.shape[1])]}
    with warnings.catch_warnings(action="ignore"):
        theirs = timed(lambda: analyze(problem, some, y, S=PARTITIONS))[0] * 96
    ours = best_time(lambda: regression(X, y))
    yield speedup("`ks`, CIFAR-10 bytes", ours, "SALib (32 columns, scaled)", theirs, 500)

    part = X[:, :256].copy()
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder) / "data.npz", X=part, y=y)
        theirs = run_peer("jaxgsa", "3.12", ["jaxgsa"], path, PARTITIONS)["warm"]
    for data in (part, part.astype(np.float32)):
        ours = best_time(partial(regression, data, y))
        yield speedup(f"`ks`, 256 of those columns, {data.dtype}", ours, "jaxgsa", theirs, 10)


def _every_measure(rows: int, features: int, sampled: int, shape: str) -> Iterator[Row]:
    """NumPy is timed on `sampled` columns and scaled; its work on y counts once."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, features))
    numbers, labels = X[:, 0] + rng.standard_normal(rows), rng.integers(10, size=rows)
    for ours, baseline, y, measures in [
        (classif, label_scorer, labels, ("l1", "l2", "kuiper", "kl", "hellinger")),
        (regression, number_scorer, numbers, ("ks", "kuiper", "cvm", "variance", "delta")),
    ]:
        for measure in measures:
            ours(X[:20_000, :8], y[:20_000], measure=measure)  # loads the kernels
            call = partial(ours, X, y, measure=measure)
            seconds, result = timed(call)
            seconds = min(seconds, best_time(call, 2)) if seconds < 0.5 else seconds
            setup, score = timed(partial(baseline, y, measure, PARTITIONS))
            theirs, values = timed(partial(list, map(score, X.T[:sampled])))
            np.testing.assert_allclose(result.values[:sampled], values, rtol=1e-5)
            work = f"`{ours.func.__name__}`, `{measure}`, {shape}"
            yield speedup(work, seconds, "NumPy", setup + theirs * features / sampled, 2)


def tall() -> Iterator[Row]:
    return _every_measure(10**7, 10, 2, "10^7 x 10")


def wide() -> Iterator[Row]:
    return _every_measure(200, 10**5, 10**4, "200 x 10^5")


def permutations() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((20_000, 200), np.float32)
    for function, y in (classif, rng.integers(10, size=len(X))), (regression, rng.random(len(X))):
        ours = best_time(partial(function, X, y, permutations=100, rng=0), repeats=2)
        theirs = sum(timed(partial(function, X, rng.permutation(y)))[0] for _ in range(100))
        work = f"`{function.func.__name__}`, 100 permutations, 20,000 x 200 float32"
        yield speedup(work, ours, "100 calls", theirs, 2)


def containers() -> Iterator[Row]:
    import pandas
    import polars

    rng = np.random.default_rng(0)
    wide_floats = rng.standard_normal((200, 10**5)), rng.integers(10, size=200)
    data = {"bytes": fashion_mnist(), "float32": fashion_mnist(True), "200 x 10^5": wide_floats}
    for name, (X, y) in data.items():
        plain = best_time(partial(classif, X, y))
        for container, convert in [
            ("Fortran order", np.asfortranarray),
            ("pandas", pandas.DataFrame),
            ("polars", partial(polars.DataFrame, orient="row")),
        ]:
            seconds = best_time(partial(classif, convert(X), y), repeats=3)
            measured = f"{duration(seconds)}; plain array {duration(plain)}"
            yield Row(f"time of {container}, {name}", measured, seconds / plain, at_most=2)


def memory() -> Iterator[Row]:
    floats, labels = fashion_mnist(floats=True)
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder) / "X.npy", floats)
        mapped = np.load(path, mmap_mode="r")
        for work, function, X, y in [
            ("Fashion-MNIST bytes", classif, *fashion_mnist()),
            ("Fashion-MNIST float32", classif, floats, labels),
            ("the same as a memory map", classif, mapped, labels),
            ("the same with 20 permutations", partial(classif, permutations=20), floats, labels),
            ("`ks`, CIFAR-10 bytes", regression, *cifar10()),
        ]:
            function(X, y)
            peak, size = peak_megabytes(partial(function, X, y)), X.nbytes / 1e6
            measured = f"{peak:.1f} MB; X is {size:.0f} MB"
            yield Row(f"peak memory, {work}", measured, 100 * peak / size, "%", at_most=25)


CASES = [
    labels_on_bytes,
    labels_on_floats,
    pawn,
    tall,
    wide,
    permutations,
    containers,
    memory,
]
