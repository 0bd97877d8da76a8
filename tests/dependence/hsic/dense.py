"""HSIC the slow and obvious way, with n x n matrices."""

import numpy as np
from scipy.spatial.distance import pdist, squareform


def gram(data, bandwidth="median"):
    data = np.asarray(data)
    if bandwidth == "delta":
        return (data[:, None] == data).astype(float)
    points = data.astype(float).reshape(len(data), -1)
    distances = pdist(points)
    if bandwidth == "median":
        bandwidth = np.median(distances[distances > 0])
    elif bandwidth == "std":
        bandwidth = np.sqrt(points.var(0, ddof=1).sum())
    return np.exp(-0.5 * (squareform(distances) / bandwidth) ** 2)


def centered(K, unbiased=False):
    if not unbiased:
        return K - K.mean(0) - K.mean(1)[:, None] + K.mean()
    n, off_diagonal = len(K), 1 - np.eye(len(K))
    K = K * off_diagonal
    sums = K.sum(0)
    return (K - (sums + sums[:, None]) / (n - 2) + K.sum() / ((n - 1) * (n - 2))) * off_diagonal


def hsic(K, L, unbiased=False):
    """The normalised value, the raw value and the floor."""
    n, A, B = len(K), centered(K, unbiased), centered(L, unbiased)
    size = np.linalg.norm(A) * np.linalg.norm(B)
    raw = (A * B).sum() / (n * (n - 3) if unbiased else (n - 1) ** 2)
    return (A * B).sum() / size, raw, np.trace(A) * np.trace(B) / (n - 1) / size


def permuted_sums(K, L, orders, unbiased=False):
    A, B = centered(K, unbiased), centered(L, unbiased)
    return np.array([(A * B[order][:, order]).sum() for order in map(np.asarray, orders)])
