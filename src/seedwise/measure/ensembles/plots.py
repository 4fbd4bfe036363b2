"""The plots of an ensemble's gain by size, and of its competence."""

from collections.abc import Mapping

import numpy as np

from seedwise.core.results import Table
from seedwise.display.plots import (
    ACCENT,
    BLUE,
    GREEN,
    GREY,
    INK,
    Axes,
    add_legend,
    style_axes,
    use_percent_ticks,
)

_TICKS = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000, 2000)


def plot_curve(ax: Axes, curve: Table, labels: Mapping[str, str], recommended: int | None) -> None:
    """The columns of the curve that have ``labels``, by ensemble size. Estimates are dashed."""
    size = curve["size"]
    for name, label in labels.items():
        flag, colour = ("error_estimated", BLUE) if name == "error" else ("flips_estimated", GREEN)
        values, measured = curve[name], int(np.count_nonzero(~curve[flag]))
        ax.plot(size[:measured], values[:measured], ".-", color=colour, label=label)
        ax.plot(size[measured - 1 :], values[measured - 1 :], "--", color=colour, lw=1)
    ax.plot([], [], "--", color=GREY, lw=1, label="estimated")
    if (recommended or 1) > 1:
        x, y = size[size == recommended], curve["error"][size == recommended]
        ax.scatter(x, y, 170, ACCENT, marker="*", zorder=3, label="recommended")
    if "flip_rate" in labels:
        use_percent_ticks(ax.yaxis)
    ticks = [tick for tick in _TICKS if tick <= size[-1]]
    ax.set(xscale="log", xlabel="members", xticks=ticks, xticklabels=map(str, ticks))
    ax.set_ylim(bottom=0)
    ax.minorticks_off()
    add_legend(ax)
    style_axes(ax)


def plot_competence(ax: Axes, curve: Table, items: str) -> None:
    """How often the majority is right, and wrong, against a minority of at least each size."""
    t = np.append(curve["t"], 0.5)
    ax.step(t, np.append(curve["won"], 0), where="pre", color=BLUE, label="majority right")
    ax.step(t, np.append(curve["lost"], 0), where="pre", color=ACCENT, label="majority wrong")
    if (short := curve["gap"] < 0).any():
        x, y = curve["t"][short], curve["lost"][short]
        ax.scatter(x, y, 30, INK, marker="v", zorder=3, label="not competent")
    # The values at t = 0 include the unanimous rows, and would dwarf the rest of the curve.
    top = max(curve[name][1:].max(initial=0) for name in ("won", "lost"))
    ax.set(xlim=(0, 0.5), ylim=(0, 1.1 * top or 1), ylabel=items)
    ax.set_xlabel("the minority has at least this share of the votes")
    use_percent_ticks(ax.xaxis)
    use_percent_ticks(ax.yaxis)
    add_legend(ax)
    style_axes(ax)
