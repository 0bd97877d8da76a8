"""The per-feature estimators, as scikit-learn's selectors want them."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from fastgsa._importance import Importance


@dataclass(frozen=True, repr=False)
class ScoreFunc:
    """A class and not a closure, so that a pipeline that holds it can be pickled."""

    estimator: Callable[..., Importance]
    options: dict[str, Any]

    def __call__(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        result = self.estimator(X, y, **self.options)
        if not isinstance(result, Importance):
            raise TypeError("estimator must score each feature, as gsa.hsic_regression does.")
        scores = result.adjusted.ravel()
        if result.pvalues is None:
            return scores, np.full(len(scores), _NotEstimated())
        return scores, result.pvalues.ravel()

    def __repr__(self) -> str:
        name = getattr(self.estimator, "__name__", self.estimator)
        return f"score_func({name}{''.join(f', {k}={v!r}' for k, v in self.options.items())})"


class _NotEstimated:
    """Stands in for a p-value. With NaN, `SelectFdr` would quietly select nothing."""

    def __lt__(self, other: object) -> NoReturn:
        raise ValueError(
            "This selector needs p-values, which the Xi functions get from permutations; pass, for "
            "example, score_func(gsa.xi_classif, permutations=999)."
        )

    __le__ = __gt__ = __ge__ = __lt__

    def __repr__(self) -> str:
        return "not estimated"


def score_func(estimator: Callable[..., Importance], **options: Any) -> ScoreFunc:
    """A `score_func` for `SelectKBest`, `SelectFdr` and their kin, giving (scores, p-values).

    The scores are `.adjusted`: each value less its noise floor.

    Args:
        estimator: `xi_classif`, `xi_regression`, `hsic_classif` or `hsic_regression`.
        **options: Passed on to it. Xi has p-values only with `permutations`.

    Examples:
        >>> import numpy as np, fastgsa as gsa
        >>> from sklearn.feature_selection import SelectKBest
        >>> X = np.random.default_rng(0).normal(size=(500, 3))
        >>> selector = SelectKBest(gsa.score_func(gsa.xi_regression, measure="cvm"), k=1)
        >>> selector.fit(X, X[:, 1] ** 2).get_support().tolist()
        [False, True, False]
    """
    if not callable(estimator):
        raise TypeError(f"estimator must be a function such as gsa.xi_classif; got {estimator!r}.")
    try:
        inspect.signature(estimator).bind("X", "y", **options)
    except TypeError as error:
        raise TypeError(
            f"estimator cannot be called with X, y and these options: {error}"
        ) from None
    return ScoreFunc(estimator, options)
