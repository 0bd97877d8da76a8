"""What all plots share: colours, figures, and text that stays text."""

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

MAIN = "#2b6cb0"
ACCENT = "#dd6b20"
MUTED = "#718096"


def canvas(ax: Axes | None, size: tuple[float, float] = (6, 4)) -> tuple[Figure, Axes]:
    """The user's axes and their figure, or new ones of `size` inches."""
    if ax is None:
        _, ax = plt.subplots(figsize=size, layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    figure = ax.figure.figure  # the root, also from inside a subfigure
    assert isinstance(figure, Figure)
    return figure, ax


def literal(text: object) -> str:
    """`text` as matplotlib must get it to show it as typed, and not as a formula."""
    return str(text).replace("$", r"\$")
