"""The exact null of two variables with two values each, where one count decides everything."""

import math

import numpy as np

from fastgsa._kernels.cpu._jit import jit


@jit()
def hypergeometric_tails(
    thresholds: np.ndarray, x_ones: np.ndarray, y_ones: float, n: int, unbiased: bool
) -> np.ndarray:
    """P(excess ≥ threshold · tr A · tr B) for each feature. The ones are the rarer value.

    With r the correlation of x and y, tr(AB) is tr A · tr B · r², and Σ d_i e_i is a multiple of r.
    """
    tails, b = np.zeros(len(thresholds)), y_ones
    for feature in range(len(tails)):
        a = x_ones[feature]
        spread = math.sqrt(a * (n - a) * b * (n - b))
        tilt = (n - 2 * a) * (n - 2 * b) / ((n - 2) * spread) if unbiased else 0.0
        mode, total, tail = float(int((a + 1) * (b + 1) / (n + 2))), 0.0, 0.0
        for step in (1, -1):  # outwards from the mode, until the odds underflow or run out
            both, odds = mode, 1.0
            while odds > 1e-308:
                if step == 1 or both != mode:
                    r = (both * n - a * b) / spread
                    total += odds
                    tail += odds * (r * (r - tilt) - 1 / (n - 1) >= thresholds[feature])
                if step == 1:
                    odds *= (a - both) * (b - both) / ((both + 1) * (n - a - b + both + 1))
                else:
                    odds *= both * (n - a - b + both) / ((a - both + 1) * (b - both + 1))
                both += step
        tails[feature] = tail / total
    return tails
