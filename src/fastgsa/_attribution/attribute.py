"""Explaining one prediction."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from fastgsa._attribution.baselines import Baseline, read_baseline, read_inputs
from fastgsa._attribution.designs import Design, Estimate, Space
from fastgsa._attribution.gradients.maps import GRADIENT_METHODS, gradient_maps
from fastgsa._attribution.groups import Grouping, image_axes, read_grouping, regular_grid
from fastgsa._attribution.masked_scores import MaskedChunk, chunks
from fastgsa._attribution.methods import hsic, kernel_shap, lime, occlusion, rise, sobol
from fastgsa._attribution.question import asking, read_targets
from fastgsa._attribution.result import Attribution
from fastgsa._blackbox.faster_copy import FasterCopy, dtypes_to_try
from fastgsa._blackbox.outputs import Output
from fastgsa._blackbox.runner import Model, Runner
from fastgsa._blackbox.samples import Samples
from fastgsa._inputs.options import Seed, check_choice, make_rng
from fastgsa._kernels.arrays import to_numpy
from fastgsa._progress import progress_bar

MAX_SCORES = 2**29  # samples x masks

_METHODS: dict[str, Any] = {
    "hsic": hsic,
    "sobol": sobol,
    "rise": rise,
    "occlusion": occlusion,
    "lime": lime,
    "kernel_shap": kernel_shap,
}
_BYTES_KEPT_FOR_PLOTS = 32_000_000


def attribute(
    model: Model,
    inputs: Any,
    target: Any = None,
    *,
    method: str = "hsic",
    grid: int | tuple[int, ...] | None = None,
    groups: Any = None,
    n_samples: int | None = None,
    baseline: Any = None,
    output: Output = None,
    forward_kwargs: Mapping[str, Any] | None = None,
    precision: str = "auto",
    layer: Any = None,
    batch_size: int | None = None,
    rng: Seed = None,
    progress: bool | None = None,
) -> Attribution:
    """Which parts of each input a prediction depends on.

    The input is cut into groups. Each mask keeps some and replaces the rest with `baseline`, and
    the model scores the result. By default, a group's value is the HSIC between its entry in the
    masks and the score, tr(KHLH) / (p − 1)², with the sign of their covariance.

    Args:
        model: A module, or a function of a batch.
        inputs: (N, ...): images, rows of a table, time series or token ids.
        target: The output to explain: one for all, or one per sample. Default: the top class.
        method: "hsic", "sobol", "rise", "occlusion", "lime", "kernel_shap", or a gradient method:
            "saliency", "gradient_input", "integrated_gradients", "smoothgrad", "vargrad",
            "guided_backprop", "deconvnet", "gradcam", "gradcam++" or "lrp".
        grid: Cells along each trailing axis, or one count for an image's height and width.
            Default: 7 for images, and one group per feature for (N, F).
        groups: In place of a grid, each value's group id: for one sample, or for each.
        n_samples: The most masks per sample. Default: 768 for "hsic".
        baseline: A number (default 0; required for token ids), a tensor, a row of a data frame,
            "blur", or "mean" (of that sample and channel).
        output: None for the model's own output, "probability", "log_probability", or a function
            of the model's output, such as a `BoxScore`.
        forward_kwargs: Keyword arguments for the model. Tensors hold one row per sample.
        precision: "auto" runs a faster copy of a module, wherever its error is small beside the
            spread of the scores. "full" runs only the module itself.
        layer: For Grad-CAM, a module or its name. Default: the last convolution.
        batch_size: Rows per call of the model. The default fits the cache, or the GPU.
        rng: A seed or a `Generator`.
        progress: Whether to show a bar. Default: on a terminal or in a notebook.

    Example:
        >>> images = np.ones((1, 3, 28, 28))
        >>> result = attribute(lambda x: x[:, :, 8:12, 20:24].mean((1, 2, 3)), images, rng=0)
        >>> np.argwhere(result.values[0] > 1e-9).tolist()
        [[2, 5]]
    """
    check_choice("method", method, (*_METHODS, *GRADIENT_METHODS))
    check_choice("precision", precision, ("auto", "full"))
    rng = make_rng(rng)
    samples, baseline = read_inputs(inputs, baseline)
    if method in GRADIENT_METHODS:
        grouping = _each_pixel(
            samples.shape, method, refused=grid is not None or groups is not None
        )
    elif layer is not None:
        raise ValueError(f"layer is for 'gradcam' and 'gradcam++'; leave it out for {method!r}.")
    else:
        grouping = read_grouping(grid, groups, samples.count, samples.shape)

    options: Any = {"output": output, "forward_kwargs": forward_kwargs, "batch_size": batch_size}
    with asking(model, samples, exact=method == "lrp", **options) as runner:
        targets = read_targets(target, samples, runner)
        found: dict[str, Any]
        if method in GRADIENT_METHODS:
            start = read_baseline(baseline, samples, grouping.axes, ids=False)
            options = {"n_samples": n_samples, "layer": layer, "rng": rng, "progress": progress}
            maps = gradient_maps(method, runner, samples, targets, baseline=start, **options)
            found = {"values": maps, "magnitude": np.abs(maps), "stderr": None}
        else:
            fill = read_baseline(baseline, samples, grouping.axes, runner.takes_integers)
            space = _space(grouping, samples, runner)
            design = _METHODS[method].design(space, n_samples, rng)
            scores, active, precision = _ask(
                runner, samples, fill, grouping, design, targets, precision, progress
            )
            found = _estimate(method, design, scores, active, space, runner.resolution)
            for name in ("values", "magnitude", "stderr"):
                found[name] = found[name].reshape(-1, *grouping.shape)
            found |= {"masks": design.masks, "scores": scores, "precision": precision}
        kept = max(1, _BYTES_KEPT_FOR_PLOTS // samples.first.nbytes)
        return Attribution(
            **found,
            method=method,
            grouping=grouping,
            target=targets,
            evaluations=runner.evaluations,
            names=_group_names(samples, grouping),
            inputs=to_numpy(samples.rows(slice(kept))),
        )


def _each_pixel(shape: tuple[int, ...], method: str, refused: bool) -> Grouping:
    if refused:
        raise ValueError(f"method={method!r} gives a value per pixel; leave grid and groups out.")
    if image_axes(shape) == (0, 1):
        raise ValueError(
            f"inputs has its channels last, which method={method!r} cannot take. Pass "
            "(N, C, H, W), and a function that permutes them for the model."
        )
    axes = tuple(range(len(shape) == 3, len(shape)))
    return regular_grid(tuple(shape[axis] for axis in axes), shape, axes)


def _space(grouping: Grouping, samples: Samples, runner: Runner) -> Space:
    blends = not (runner.takes_integers or samples.coded)
    return Space(grouping.count, blends, None if samples.names else grouping.plane, runner.device)


def _ask(
    runner: Runner,
    samples: Samples,
    baseline: Baseline,
    grouping: Grouping,
    design: Design,
    targets: np.ndarray,
    precision: str,
    progress: bool | None,
) -> tuple[np.ndarray, np.ndarray, str]:
    """The scores (N, p), the groups that masking can change (N, d), and the precision used."""
    masks = len(design.masks)
    if samples.count * masks > MAX_SCORES:
        raise ValueError(
            f"inputs holds {samples.count:,} samples, which at {masks:,} masks each exceed the "
            f"limit of {MAX_SCORES:,} scores. Explain them in parts."
        )
    scores = np.empty((samples.count, masks))
    active = np.empty((samples.count, grouping.count), bool)
    dtypes = dtypes_to_try(runner, design.complete) if precision == "auto" else []
    model = FasterCopy(runner, masks, dtypes)
    with progress_bar(progress, scores.size, "Attribution", "mask") as advance:
        for rows in chunks(samples, masks, runner):
            index = grouping.index_of(rows)
            chunk = MaskedChunk(runner, samples, baseline, rows, index, design, targets)
            scores[rows], active[rows] = model.scores(chunk.scores, advance), chunk.active_groups()
    return scores, active, model.precision


def _estimate(
    method: str,
    design: Design,
    scores: np.ndarray,
    active: np.ndarray,
    space: Space,
    resolution: float,
) -> dict[str, Any]:
    centred = scores - scores[:, :1]
    centred -= centred.mean(1, keepdims=True)
    # HSIC and Sobol indices ignore scale, so they would blow mere rounding up into a map.
    rounding = 2 * min(resolution, float(np.finfo(np.float32).eps)) * np.abs(scores).max(1)
    centred[(np.ptp(centred, axis=1) <= rounding) | ~active.any(1)] = 0
    estimate: Estimate = _METHODS[method].estimate(design, centred, active, space)
    if estimate.pixels is None:
        for part in (estimate.values, estimate.magnitude, estimate.stderr):
            part[~active] = 0
    return {field.name: getattr(estimate, field.name) for field in fields(estimate)}


def _group_names(samples: Samples, grouping: Grouping) -> tuple[str, ...] | None:
    if samples.names is None or len(grouping.index) > 1:
        return None
    members: list[list[str]] = [[] for _ in range(grouping.count)]
    for name, group in np.broadcast(samples.names, grouping.index[0]):
        members[group].append(name)
    return tuple(" + ".join(names) for names in members)
