"""Attributions: a signed overlay or bars, and the pairs that interact most."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fastgsa._attribution.result import Attribution
from fastgsa._inputs.arrays import as_array
from fastgsa._inputs.options import check_count
from fastgsa._kernels.arrays import to_numpy
from fastgsa._plotting.canvas import ACCENT, MAIN, MUTED, canvas, literal

MAX_SHOWN = 500
RAISES, LOWERS = ACCENT, MAIN
_SIGNED = LinearSegmentedColormap.from_list("signed", [LOWERS, "white", RAISES])
_OPACITY = 0.85
_ROUNDING = 1e-9


def attribution(
    result: Attribution,
    sample: int = 0,
    *,
    image: Any = None,
    names: Sequence[Any] | None = None,
    top: int = 20,
    ax: Axes | None = None,
) -> Figure:
    """One sample's values: orange where a group raises the score, and blue where it lowers it.

    An image gets an overlay, a time series a shaded curve, and anything else sorted bars.

    Args:
        result: From `attribute` or `hsic_from_masks`.
        sample: Which sample.
        image: What to draw under the map, in colour. Default: the input, in grey.
        names: A label for each group, such as its token.
        top: How many groups get a bar.
        ax: The axes to draw on.

    Example:
        >>> import fastgsa as gsa
        >>> result = gsa.attribute(lambda x: x[:, 1] - x[:, 0] / 2, np.ones((1, 2)), rng=0)
        >>> [text.get_text() for text in attribution(result, names="ab").axes[0].get_yticklabels()]
        ['b', 'a']
    """
    sample = check_sample(result, sample)
    if _is_image(result) and names is None:
        figure, ax = _image_canvas(result, sample, image, ax)
        heatmap = result.heatmap_of(slice(sample, sample + 1))[0]
        strength = _overlay(ax, heatmap)
        figure.colorbar(strength, ax=ax, label=result.method, shrink=0.8)
    elif result.grouping.plane is not None and names is None:
        figure, ax = canvas(ax, (7, 3))
        figure.colorbar(_series(ax, result, sample), ax=ax, label=result.method)
    else:
        labels, values = group_labels(result, names), result.values[sample].ravel()
        shown = _strongest(values, check_count("top", top, most=MAX_SHOWN))
        errors = None if result.stderr is None else result.stderr[sample].ravel()[shown]
        figure, ax = _bars(ax, [labels[i] for i in shown], values[shown], errors)
        ax.set_xlabel(result.method)
    return figure


def interactions(
    result: Attribution,
    sample: int = 0,
    *,
    kind: str = "effect",
    top: int = 5,
    image: Any = None,
    names: Sequence[Any] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """The `top` strongest pairs: as lines on an image, or else as bars.

    `kind` is that of `Attribution.interactions`, and the other arguments are `attribution`'s.

    Example:
        >>> import fastgsa as gsa
        >>> result = gsa.attribute(lambda x: x[:, 0] * x[:, 2], np.ones((1, 3)), rng=0)
        >>> interactions(result, names="abc", top=1).axes[0].get_yticklabels()[0].get_text()
        'a × c'
    """
    sample = check_sample(result, sample)
    pairs = np.triu(result.interactions(kind, samples=slice(sample, sample + 1))[0])
    assert result.scores is not None
    shown = _strongest(pairs.ravel(), check_count("top", top, most=MAX_SHOWN))
    unit = result.scores[sample].std() if kind == "effect" else 1
    shown = shown[np.abs(pairs.ravel()[shown]) > _ROUNDING * unit]
    first, second = np.unravel_index(shown, pairs.shape)
    strengths = pairs[first, second]
    if not _is_image(result) or names is not None:
        labels = group_labels(result, names)
        titles = [f"{labels[i]} × {labels[j]}" for i, j in zip(first, second, strict=True)]
        figure, ax = _bars(ax, titles, strengths, None)
        ax.set_xlabel(f"interaction ({kind})")
        return figure
    figure, ax = _image_canvas(result, sample, image, ax)
    across, down = _centres(result, sample)
    for i, j, strength in list(zip(first, second, strengths, strict=True))[::-1]:
        width = 1 + 3 * abs(strength / strengths[0])
        outline = [patheffects.withStroke(linewidth=width + 2, foreground="white")]
        style: Any = {"color": RAISES if strength > 0 else LOWERS, "path_effects": outline}
        ax.plot(across[[i, j]], down[[i, j]], "o-", lw=width, markersize=4 + width, **style)
    if kind == "effect":
        keys = [Line2D([], [], color=colour, lw=3) for colour in (RAISES, LOWERS)]
        place: Any = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "frameon": False}
        ax.legend(keys, ["need each other", "either will do"], ncols=2, **place)
    return figure


def check_sample(result: Attribution, sample: int) -> int:
    if not isinstance(result, Attribution):
        raise TypeError(f"result must come from attribute; got a {type(result).__name__}.")
    count = len(result.values)
    return check_count("sample", sample, least=-count, most=count - 1) % count


def group_labels(result: Attribution, names: Sequence[Any] | None) -> list[str]:
    count = result.grouping.count
    if names is not None and len(names) != count:
        raise ValueError(
            f"names has {len(names):,} entries; pass one for each of {count:,} groups."
        )
    return [result.label(i) for i in range(count)] if names is None else list(map(str, names))


def _is_image(result: Attribution) -> bool:
    shape, axes = result.grouping.sample_shape, result.grouping.axes
    return len(axes) == 2 and min(shape[axis] for axis in axes) > 1


def _strongest(values: np.ndarray, count: int) -> np.ndarray:
    return np.argsort(-np.abs(values), kind="stable")[:count]


def _kept_input(result: Attribution, sample: int) -> np.ndarray | None:
    if result.inputs is None or sample >= len(result.inputs):
        return None
    return np.nan_to_num(result.inputs[sample].astype(np.float64), posinf=0, neginf=0)


def _image_canvas(
    result: Attribution, sample: int, image: Any, ax: Axes | None
) -> tuple[Figure, Axes]:
    shape, axes = result.grouping.sample_shape, result.grouping.axes
    height, width = (shape[axis] for axis in axes)
    figure, ax = canvas(ax, (5, 0.4 + float(np.clip(4 * height / width, 2, 6))))
    extent = (-0.5, width - 0.5, height - 0.5, -0.5)
    if image is not None:
        ax.imshow(_picture(image), "gray", extent=extent)
    elif (kept := _kept_input(result, sample)) is not None:
        # In grey: normalised inputs have lost their colours, and the map needs hue to itself.
        grey = kept.mean(tuple(axis for axis in range(len(shape)) if axis not in axes))
        ax.imshow(grey, "gray", extent=extent)
    aspect = "equal" if max(height, width) <= 4 * min(height, width) else "auto"
    ax.set(xlim=extent[:2], ylim=extent[2:], xticks=[], yticks=[], frame_on=False, aspect=aspect)
    return figure, ax


def _picture(image: Any) -> np.ndarray:
    pixels = to_numpy(as_array("image", image)).astype(np.float64)
    if pixels.ndim == 3 and pixels.shape[0] in (1, 3) and pixels.shape[2] not in (1, 3, 4):
        pixels = np.moveaxis(pixels, 0, 2)
    if pixels.ndim != 2 and pixels.shape[2:] not in ((1,), (3,), (4,)):
        raise ValueError(f"image has the shape {pixels.shape}; pass one grey or colour picture.")
    return (pixels - pixels.min()) / (np.ptp(pixels) or 1)


def _scale(values: np.ndarray) -> ScalarMappable:
    # A few pixels of a gradient map are extreme, and would leave the rest invisible.
    sizes = np.abs(values)
    limit = float(np.quantile(sizes, 0.995, method="higher") or sizes.max() or 1)
    return ScalarMappable(Normalize(-limit, limit), _SIGNED)


def _overlay(ax: Axes, heatmap: np.ndarray) -> ScalarMappable:
    scale = _scale(heatmap)
    colours = _SIGNED((heatmap > 0).astype(float))
    colours[..., 3] = _OPACITY * np.minimum(np.abs(heatmap) / scale.get_clim()[1], 1) ** 0.75
    ax.imshow(colours, aspect=ax.get_aspect(), interpolation="nearest")
    return scale


def _series(ax: Axes, result: Attribution, sample: int) -> ScalarMappable:
    heatmap = result.heatmap_of(slice(sample, sample + 1)).ravel()
    if (kept := _kept_input(result, sample)) is not None:
        channels = np.moveaxis(kept, result.grouping.axes[-1], -1).reshape(-1, len(heatmap))
        ax.plot(channels.T, color="black", linewidth=0.8)
    scale, (low, high) = _scale(heatmap), ax.get_ylim()
    extent = (-0.5, len(heatmap) - 0.5, low, high)
    ax.imshow(scale.to_rgba(heatmap[None]), extent=extent, aspect="auto", interpolation="nearest")
    ax.set_xlabel("position")
    return scale


def _centres(result: Attribution, sample: int) -> tuple[np.ndarray, np.ndarray]:
    """Each group's centre of mass, across and down."""
    grouping = result.grouping
    index = grouping.index_of(slice(sample, sample + 1))[0]
    index = np.broadcast_to(index, grouping.sample_shape).ravel()
    sizes = np.maximum(np.bincount(index, minlength=grouping.count), 1)
    places = np.indices(grouping.sample_shape).reshape(len(grouping.sample_shape), -1)
    down, across = (np.bincount(index, places[a], grouping.count) / sizes for a in grouping.axes)
    return across, down


def _bars(
    ax: Axes | None, labels: list[str], values: np.ndarray, errors: np.ndarray | None
) -> tuple[Figure, Axes]:
    figure, ax = canvas(ax, (6, 1.1 + 0.26 * len(values)))
    colours = [RAISES if value > 0 else LOWERS for value in values]
    ax.barh(range(len(values)), values, height=0.72, xerr=errors, color=colours, ecolor=MUTED)
    ax.axvline(0, color=MUTED, linewidth=0.8)
    ax.set_yticks(range(len(values)), [literal(label) for label in labels])
    ax.set_ylim(max(len(values), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    return figure, ax
