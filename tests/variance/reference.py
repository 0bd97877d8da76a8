"""The definitions, one row at a time."""

import numpy as np


def swapped(x, donor, i, basis=None, groups=None):
    if basis is not None:
        z, z_donor = (
            ((row.ravel() - basis.mean) / basis.scale) @ basis.components.T for row in (x, donor)
        )
        z[i] = z_donor[i]
        return (z @ basis.components * basis.scale + basis.mean).reshape(x.shape)
    groups = np.arange(x.size).reshape(x.shape) if groups is None else groups
    return np.where(groups == np.unique(groups)[i], donor, x)


def changes(g, X, pairs, basis=None, groups=None):
    """g at the bases (pairs, outputs), and φ (pairs, groups, outputs). g takes (x, base's row)."""
    count = X[0].size if groups is None else len(np.unique(groups))
    count = count if basis is None else len(basis.variances)
    base = np.array([np.ravel(g(X[b], b)) for b, _ in pairs])
    moved = [
        [np.ravel(g(swapped(X[b], X[d], i, basis, groups), b)) for i in range(count)]
        for b, d in pairs
    ]
    return base, np.array(moved) - base[:, None]


def total_indices(g, X, pairs, **options):
    base, phi = changes(g, X, pairs, **options)
    return phi.var(0, ddof=1).sum(1) / 2 / base.var(0, ddof=1).sum()


def some_pairs(rows, count, seed=0):
    return np.random.default_rng(seed).integers(0, rows, (count, 2))
