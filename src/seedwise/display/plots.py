"""The style that all plots share: colours, labels and axes."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
    from matplotlib.axis import Axis
else:  # Other files take the type from here, so that none loads Matplotlib before it draws.
    Axes = Axis = Any

ACCENT, BLUE, GREEN, GREY, INK = "#c2410c", "#2563a8", "#15803d", "#9aa3ad", "#1f2933"

MAX_NAMED = 30


def name_members(ax: Axes, places: NDArray[Any], names: NDArray[Any]) -> None:
    """Label the y axis with the members' names, unless there are too many to read."""
    named = len(names) <= MAX_NAMED
    ax.set_yticks(places if named else [], safe_labels(names) if named else [])


def safe_labels(names: Iterable[object], limit: int = 24) -> list[str]:
    """Shorten labels, and escape the dollar signs that Matplotlib would read as mathematics."""
    texts = ("".join(c if c.isprintable() else " " for c in str(name)) for name in names)
    half = limit // 2
    short = (text if len(text) <= limit else f"{text[: half - 1]}…{text[-half:]}" for text in texts)
    return [text.replace("$", r"\$") for text in short]


def style_axes(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, labelsize=9)


def use_percent_ticks(axis: Axis) -> None:
    axis.set_major_formatter(_format_tick)


def _format_tick(fraction: float, position: float) -> str:
    return f"{round(100 * fraction, 9):g}%"


def add_legend(ax: Axes) -> None:
    """Put the legend in one line above the axes."""
    ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=6)
