"""Variance-based indices: mean dimension, Sobol' indices and the PCA basis."""
