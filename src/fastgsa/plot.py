"""Plots. Each returns a matplotlib figure, and most take `ax=` to draw on axes of your own."""

from fastgsa._lazy import lazy_names

__getattr__, __dir__, __all__ = lazy_names(__name__, __file__)
