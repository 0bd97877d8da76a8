"""The Xi method: how far y's distribution moves, on average, once a feature's cell is known."""

from fastgsa._dependence.xi.estimators import xi_classif, xi_regression

__all__ = ["xi_classif", "xi_regression"]
