"""What the pictures share: colours, safe labels and quiet axes."""

from collections.abc import Iterable
from typing import Any

from matplotlib.axes import Axes
from numpy.typing import NDArray

ACCENT, BLUE, GREEN, GREY, INK = "#c2410c", "#2563a8", "#15803d", "#9aa3ad", "#1f2933"

MAX_NAMED = 30


def name_members(ax: Axes, places: NDArray[Any], names: NDArray[Any]) -> None:
    named = len(names) <= MAX_NAMED
    ax.set_yticks(places if named else [], safe_labels(names) if named else [])


def safe_labels(names: Iterable[object], most: int = 24) -> list[str]:
    """Users' text, shortened, and with the dollar signs that would start a formula escaped."""
    texts = ("".join(c if c.isprintable() else " " for c in str(name)) for name in names)
    half = most // 2
    short = (text if len(text) <= most else f"{text[: half - 1]}…{text[-half:]}" for text in texts)
    return [text.replace("$", r"\$") for text in short]


def style_axes(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, labelsize=9)
