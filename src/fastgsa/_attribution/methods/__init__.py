"""The black-box methods. Each module is a method's masks and its estimator:

- `design(space, n_samples, rng)` returns a `Design`.
- `estimate(design, scores, active, space)` returns an `Estimate` from centred scores (n, p).
  `active` (n, d) is false for the groups that masking cannot change.
- `NOISE_TOLERANCE` is the rounding error that it can bear, as a share of the scores' spread. In an
  average over all masks, 0.2 of the spread is 4% of the variance.
"""
