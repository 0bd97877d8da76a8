import numpy as np


def gram_sums(X, Y, bandwidth_x, bandwidth_y):
    K, L = _gram_less_one(X, bandwidth_x), _gram_less_one(Y, bandwidth_y)
    return np.array([(K * K).sum(), (K * L).sum(), (L * L).sum()]), np.stack([K.sum(1), L.sum(1)])


def _gram_less_one(points, bandwidth):
    points = points.astype(np.float64)
    return np.expm1(-0.5 * np.square((points[:, None] - points) / bandwidth).sum(-1))
