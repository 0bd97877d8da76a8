"""Fast global sensitivity analysis: what a model, or a data set, depends on."""

from fastgsa._lazy import lazy_names

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_names(__name__, __file__)
