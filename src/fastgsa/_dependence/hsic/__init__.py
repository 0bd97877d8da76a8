"""The Hilbert-Schmidt independence criterion, per feature and between whole vectors."""

from fastgsa._dependence.hsic.per_feature import hsic_classif, hsic_regression
from fastgsa._dependence.hsic.whole import Dependence, centered_gram_trace, hsic

__all__ = ["Dependence", "centered_gram_trace", "hsic", "hsic_classif", "hsic_regression"]
