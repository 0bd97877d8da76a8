"""The hot loops, for use on their own. Each runs where its input lives: CPU or GPU."""

from fastgsa._lazy import lazy_names

__getattr__, __dir__, __all__ = lazy_names(__name__, __file__)
