"""What `mean_dimension` and `sobol_indices` return."""

from dataclasses import dataclass
from numbers import Real
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from fastgsa._importance import Importance, format_table
from fastgsa._variance.basis import PCABasis
from fastgsa._variance.layers import LayerDimension

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROWS_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class MeanDimension:
    """The mean order of a model's interactions: 1 for a sum, k for a pure k-way interaction.

    Attributes:
        value: The sum of the total indices.
        stderr: Its standard error, from the sampling of rows and of features.
        marginal_value: With labels, the same sum over the overall variance, not that within
            classes. This is the ratio in Hahn's thesis. Without labels it is `value`.
        per_output: Each output's mean dimension, flat; NaN for a constant output.
        total_order: The total index of each feature, group or component.
        layers: The layers asked for, by name. A module's second call is "name#2".
        basis: The PCA basis, or None for the plain features.
        groups: Each feature's position in `total_order`, where `groups` was given.
        pairs: How many pairs of rows were used.
        evaluations: How many rows went through the model.
    """

    value: float
    stderr: float
    marginal_value: float
    per_output: np.ndarray
    total_order: Importance
    layers: dict[str, LayerDimension]
    basis: PCABasis | None
    groups: np.ndarray | None
    pairs: int
    evaluations: int

    def confidence_interval(self, level: float = 0.95) -> tuple[float, float]:
        """The normal interval around `value`."""
        if not isinstance(level, Real) or not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.95; got {level!r}.")
        margin = NormalDist().inv_cdf((1 + level) / 2) * self.stderr
        return self.value - margin, self.value + margin

    def plot(self, **options: Any) -> "Figure":
        """The layers, or else the total indices. See `fastgsa.plot.mean_dimension`."""
        from fastgsa._plotting.variance import mean_dimension

        return mean_dimension(self, **options)

    def __repr__(self) -> str:
        low, high = self.confidence_interval()
        kind = "components" if self.basis else "features" if self.groups is None else "groups"
        lines = [
            f"Mean dimension {self.value:.3f} (95% interval {low:.3f} to {high:.3f})",
            f"  {self.total_order.values.size:,} {kind}, {self.pairs:,} pairs, "
            f"{self.evaluations:,} forward passes",
        ]
        rows = [
            [name, f"{layer.neurons.size:,}", f"{layer.weighted:.3f}", f"{layer.mean:.3f}"]
            for name, layer in self.layers.items()
        ]
        table = format_table(["layer", "neurons", "weighted", "mean"], rows) if rows else []
        return "\n".join(lines + table)


@dataclass(frozen=True, eq=False, repr=False)
class SobolIndices:
    """The shares of the output's variance that each feature, group or component explains.

    Attributes:
        first_order: The share that it explains alone.
        total_order: The share that it explains alone and in all its interactions.
        basis: The PCA basis, or None for the plain features.
        pairs: How many pairs of rows were used.
        evaluations: How many rows went through the model.
    """

    first_order: Importance
    total_order: Importance
    basis: PCABasis | None
    pairs: int
    evaluations: int

    def plot(self, **options: Any) -> "Figure":
        """Both indices on one scale. The options are those of `fastgsa.plot.importance`."""
        from fastgsa._plotting.importance import importance

        return importance({"first order": self.first_order, "total": self.total_order}, **options)

    def __repr__(self) -> str:
        def cell(index: Importance, feature: int) -> str:
            assert index.stderr is not None
            return f"{index.values.flat[feature]:.3f} ± {index.stderr.flat[feature]:.3f}"

        first, total = self.first_order, self.total_order
        rows = [[total.label(i), cell(first, i), cell(total, i)] for i in total.order[:_ROWS_SHOWN]]
        lines = [f"Sobol' indices from {self.pairs:,} pairs, {self.evaluations:,} forward passes"]
        lines += format_table(["feature", "first order", "total"], rows)
        if (hidden := total.values.size - len(rows)) > 0:
            lines.append(f"  ... and {hidden:,} more")
        return "\n".join(lines)
