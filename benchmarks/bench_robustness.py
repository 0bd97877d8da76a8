"""How soon Ctrl-C ends a long call, and streaming data that memory cannot hold. Linux only."""

import multiprocessing
import os
import resource
import signal
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import torch

import fastgsa as gsa
from benchmarks.harness import Row
from examples.networks import lenet5

HEADROOM = 400_000_000  # bytes that a capped process may add to what it holds at the start
ROWS, FEATURES = 100_000, 3072  # 1.2 GB of float32


def seconds_to_stop(call, after: float) -> float | None:
    """From Ctrl-C to the end of `call`; None if it had ended by itself."""
    timer = threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT))
    due = time.perf_counter() + after
    timer.start()
    try:
        call()
    except KeyboardInterrupt:
        return time.perf_counter() - due
    finally:
        timer.cancel()
    return None


def interrupts():
    rng, model = np.random.default_rng(0), lenet5()
    images, labels = torch.rand(4000, 3, 32, 32), rng.integers(0, 10, 4000)
    tall, heat = rng.random((10_000_000, 8), np.float32), images[:, 0]
    vectors = tall.reshape(-1, 64)[:100_000]
    # Each takes the number of rows to use, so that a small call can compile its kernels first.
    calls = {
        "mean_dimension": lambda n: gsa.mean_dimension(model, images[:n], features_per_pair=200),
        "sobol_indices": lambda n: gsa.sobol_indices(model, images[:n], pairs=n and 2),
        "xi_regression": lambda n: gsa.xi_regression(tall[:n], tall[:n, 0], permutations=20),
        "hsic_regression": lambda n: gsa.hsic_regression(tall[:n], tall[:n, 0]),
        "hsic_regression, permutations": lambda n: gsa.hsic_regression(
            tall[:n], tall[:n, 0], permutations=20
        ),
        "hsic": lambda n: gsa.hsic(vectors[:n], vectors[:n, :9]),
        "attribute": lambda n: gsa.attribute(model, images[:n]),
        "deletion": lambda n: gsa.deletion(model, images[:n], heat[:n]),
        "degradation": lambda n: gsa.degradation(model, images[:n], labels[:n], heat[0]),
        "fit_pca": lambda n: gsa.fit_pca(images[:n]),
    }
    for name, call in calls.items():
        call(20)
        delays = [seconds_to_stop(lambda call=call: call(None), after) for after in (0.3, 1.5)]
        worst = max(delay for delay in delays if delay is not None)
        yield Row(f"Ctrl-C during `{name}`", "the slower of two tries", worst, " s", at_most=1)


class RowsOnDisk(torch.utils.data.Dataset):
    def __init__(self, rows: np.ndarray) -> None:
        self.rows = rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, row: int):
        return torch.tensor(self.rows[row]), 0


def _capped(path: Path) -> dict[str, int]:
    X = np.load(path, mmap_mode="r")
    y = np.array(X[:, 0])
    calls = {
        "`xi_regression`, memory map": lambda X: gsa.xi_regression(X, y[: len(X)]),
        "`hsic_regression`, memory map": lambda X: gsa.hsic_regression(X, y[: len(X)]),
        "`mean_dimension`, memory map": lambda X: gsa.mean_dimension(lambda x: x[:, 0], X),
        "`mean_dimension`, `Dataset`": lambda X: gsa.mean_dimension(
            lambda x: x[:, 0], RowsOnDisk(X)
        ),
    }
    for call in calls.values():
        call(X[:300])
    held = int(Path("/proc/self/status").read_text().split("VmData:")[1].split()[0]) * 1024
    resource.setrlimit(resource.RLIMIT_DATA, (held + HEADROOM,) * 2)  # spares mapped files
    results = {name: call(X) for name, call in calls.items()}
    return {name: getattr(r, "total_order", r).order[0] for name, r in results.items()}


def memory_cap():
    with tempfile.TemporaryDirectory() as folder:
        path, rng = Path(folder) / "X.npy", np.random.default_rng(0)
        X = np.lib.format.open_memmap(path, "w+", np.float32, (ROWS, FEATURES))
        for block in np.split(X, 100):
            rng.random(dtype=np.float32, out=block)
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            top_features = pool.apply(_capped, [path])
    for name, top in top_features.items():
        assert top == 0, f"{name} missed the one feature that matters"
        measured = f"{X.nbytes / 1e9:.1f} GB, with {HEADROOM // 10**6} MB to spare"
        yield Row(f"{name}: data over memory", measured, X.nbytes / HEADROOM)


CASES = [interrupts, memory_cap]
