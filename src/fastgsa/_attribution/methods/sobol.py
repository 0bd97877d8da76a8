"""Sobol attribution: Jansen's total index over continuous quasi-random masks."""

import numpy as np
from torch.quasirandom import SobolEngine

from fastgsa._attribution.designs import Design, Estimate, Space, budget

NOISE_TOLERANCE = 0.02  # noise inflates every squared difference

_DEFAULT_POINTS = 32
_FEWEST_POINTS = 4
_TINY = np.finfo(float).tiny


def design(space: Space, n_samples: int | None, rng: np.random.Generator) -> Design:
    """For each point, its mask A and then the d masks "A with entry i from B"."""
    d = space.groups
    count = budget(d, n_samples, _DEFAULT_POINTS * (d + 1), least=_FEWEST_POINTS * (d + 1))
    if d > (most := SobolEngine.MAXDIM // 2):
        raise ValueError(f"method='sobol' takes at most {most:,} groups; pass fewer, or 'hsic'.")
    engine = SobolEngine(2 * d, scramble=True, seed=int(rng.integers(2**63)))
    points: np.ndarray = engine.draw(count // (d + 1)).numpy().astype(np.float32)
    if not space.blends:
        points = points > 0.5
    masks = np.repeat(points[:, None, ::2], d + 1, axis=1)  # (points, d + 1, d)
    masks[:, np.arange(1, d + 1), np.arange(d)] = points[:, 1::2]
    return Design(masks.reshape(-1, d))


def estimate(design: Design, scores: np.ndarray, active: np.ndarray, space: Space) -> Estimate:
    d = space.groups
    masks = design.masks.reshape(-1, d + 1, d)
    steps = masks[:, 1:].diagonal(axis1=1, axis2=2).astype(float) - masks[:, 0]  # (points, d)
    scale = np.maximum(np.abs(scores).max(1, keepdims=True), _TINY)  # or squares could underflow
    scores, points = (scores / scale).reshape(len(scores), -1, d + 1), len(masks)
    changes = scores[..., 1:] - scores[..., :1]  # (n, points, d)
    slopes, jumps = changes * steps, changes**2 / 2
    # A point's d + 1 scores are nearly one observation, hence Bessel's factor over points.
    squares = np.vecdot(scores, scores) * (points / (points - 1) / (d + 1))  # (n, points)
    variance = np.maximum(squares.sum(1, keepdims=True) / points, _TINY)
    total = np.einsum("npd->nd", jumps) / points / variance
    jumps -= total[:, None] * squares[..., None]  # each point's influence, times the variance
    slope = np.einsum("npd->nd", slopes)
    slopes -= slope[:, None] / points
    # About the variance of the slope's sign.
    doubt = np.exp(-0.5 * slope**2 / np.maximum(_sum_of_squares(slopes), _TINY))
    sampling = _sum_of_squares(jumps) / variance / variance / (points * (points - 1))
    return Estimate(np.where(slope < 0, -total, total), total, np.sqrt(sampling + doubt * total**2))


def _sum_of_squares(values: np.ndarray) -> np.ndarray:
    """Over the points of (n, points, d)."""
    return np.einsum("npd,npd->nd", values, values)
