"""Occlusion: the drop in score when one group is replaced."""

import numpy as np

from fastgsa._attribution.designs import Design, Estimate, Space, budget

NOISE_TOLERANCE = 0.05  # nothing is averaged


def design(space: Space, n_samples: int | None, rng: np.random.Generator) -> Design:
    count = space.groups + 1
    budget(space.groups, n_samples, default=count, least=count)
    return Design(~np.eye(count, space.groups, -1, dtype=bool))


def estimate(design: Design, scores: np.ndarray, active: np.ndarray, space: Space) -> Estimate:
    drops = scores[:, :1] - scores[:, 1:]
    return Estimate(drops, np.abs(drops), np.zeros_like(drops))
