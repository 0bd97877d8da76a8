"""What the black-box methods share: from masks to scores, and from scores to an estimate."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastgsa._attribution.baselines import Baseline
from fastgsa._attribution.designs import Design, Estimate, Space, centred
from fastgsa._attribution.groups import Grouping
from fastgsa._attribution.masked_scores import MaskedChunk, chunks
from fastgsa._attribution.methods import hsic, kernel_shap, lime, occlusion, rise, sobol
from fastgsa._blackbox.faster_copy import FasterCopy
from fastgsa._blackbox.runner import Runner
from fastgsa._blackbox.samples import Samples
from fastgsa._distributed import split_work
from fastgsa._progress import progress_bar

MAX_SCORES = 2**29  # samples x masks

METHODS: dict[str, Any] = {
    "hsic": hsic,
    "sobol": sobol,
    "rise": rise,
    "occlusion": occlusion,
    "lime": lime,
    "kernel_shap": kernel_shap,
}
_PRECISIONS = ("bfloat16", "float16", "float32", "full")  # lowest first


class _Answers(NamedTuple):
    scores: np.ndarray  # (N, masks)
    active: np.ndarray  # (N, d): the groups that masking can change
    precision: str
    evaluations: int


@dataclass(frozen=True)
class BlackBox:
    """A model, and what to ask it about."""

    runner: Runner
    samples: Samples
    targets: np.ndarray
    grouping: Grouping
    baseline: Baseline
    progress: bool | None

    def explain(
        self, method: str, n_samples: int | None, precision: str, rng: np.random.Generator
    ) -> dict[str, Any]:
        """The fields of an `Attribution` that depend on the method."""
        runner, samples, module = self.runner, self.samples, METHODS[method]
        blends = not (runner.takes_integers or samples.coded)
        plane = None if samples.names else self.grouping.plane
        space = Space(self.grouping.count, blends, plane, runner.device)
        design: Design = module.design(space, n_samples, rng)
        if samples.count * len(design.masks) > MAX_SCORES:
            raise ValueError(
                f"inputs holds {samples.count:,} samples, which at {len(design.masks):,} masks "
                f"each exceed the limit of {MAX_SCORES:,} scores. Explain them in parts."
            )
        tolerance = 0 if design.complete else module.NOISE_TOLERANCE
        tolerance = tolerance if precision == "auto" else None

        # Each rank takes a run of masks, and makes and checks a faster copy of its own.
        before = runner.evaluations
        parts = split_work(len(design.masks), lambda run: self._ask(design.take(run), tolerance))
        runner.evaluations = before + sum(part.evaluations for part in parts)
        scores, active = np.hstack([part.scores for part in parts]), parts[0].active
        lowest = min((part.precision for part in parts), key=_PRECISIONS.index)

        estimate = module.estimate(design, self._centred(scores, active), active, space)
        found = self._shaped(estimate, active)
        return found | {"masks": design.masks, "scores": scores, "precision": lowest}

    def _ask(self, design: Design, tolerance: float | None) -> _Answers:
        runner, samples, before = self.runner, self.samples, self.runner.evaluations
        scores = np.empty((samples.count, len(design.masks)))
        active = np.empty((samples.count, self.grouping.count), bool)
        model = FasterCopy(runner, len(design.masks), tolerance)
        with progress_bar(self.progress, scores.size, "Attribution", "mask") as advance:
            for rows in chunks(samples, len(design.masks), runner):
                index = self.grouping.index_of(rows)
                chunk = MaskedChunk(
                    runner, samples, self.baseline, rows, index, design, self.targets
                )
                scores[rows] = model.scores(chunk.scores, advance)
                active[rows] = chunk.active_groups()
        return _Answers(scores, active, model.precision, runner.evaluations - before)

    def _centred(self, scores: np.ndarray, active: np.ndarray) -> np.ndarray:
        # HSIC and Sobol indices ignore scale, so they would blow mere rounding up into a map.
        resolution = min(self.runner.resolution, float(np.finfo(np.float32).eps))
        constant = np.ptp(scores, axis=1) <= 2 * resolution * np.abs(scores).max(1)
        result = centred(scores)
        result[constant | ~active.any(1)] = 0
        return result

    def _shaped(self, estimate: Estimate, active: np.ndarray) -> dict[str, Any]:
        found = {"pixels": estimate.pixels}
        for name in ("values", "magnitude", "stderr"):
            part = getattr(estimate, name)
            if estimate.pixels is None:  # a smooth mask reaches beyond its own cell
                part = np.where(active, part, 0)
            found[name] = part.reshape(-1, *self.grouping.shape)
        return found
