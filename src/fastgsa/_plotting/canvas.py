"""What all plots share: colours, figures, and text that stays text."""

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

MAIN = "#2b6cb0"
ACCENT = "#dd6b20"
MUTED = "#718096"
_CURVE_COLOURS = [MAIN, ACCENT, *plt.colormaps["tab10"](range(2, 10))]
_LONGEST_NAME = 40


def canvas(ax: Axes | None, size: tuple[float, float] = (6, 4)) -> tuple[Figure, Axes]:
    """The user's axes and their figure, or new ones of `size` inches."""
    if ax is None:
        _, ax = plt.subplots(figsize=size, layout="constrained")
        ax.set_prop_cycle(color=_CURVE_COLOURS)
    elif not isinstance(ax, Axes):
        raise TypeError(f"ax is a {type(ax).__name__}; pass one Axes, as plt.subplots() returns.")
    ax.spines[["top", "right"]].set_visible(False)
    figure = ax.figure.figure  # the root, also from inside a subfigure
    assert isinstance(figure, Figure)
    return figure, ax


def literal(text: object) -> str:
    """`text` as matplotlib must get it to show it as typed, and not as a formula."""
    return str(text).replace("$", r"\$")


def short(name: object, longest: int = _LONGEST_NAME) -> str:
    """`literal`, less the middle of a long name: related names differ at one end or the other."""
    text, kept = str(name), (longest - 1) // 2
    return literal(text if len(text) <= longest else f"{text[:kept]}…{text[-kept:]}")


def legend_entry(text: object) -> str:
    """`literal`, for a legend, which would skip a label that starts with an underscore."""
    label = literal(text)
    return f" {label}" if label.startswith("_") else label
