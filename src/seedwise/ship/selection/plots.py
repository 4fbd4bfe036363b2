"""The plot of a selection: each member's score against its distance from the pool's mean."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from seedwise.core.types import Array
from seedwise.display.plots import (
    ACCENT,
    BLUE,
    GREEN,
    GREY,
    INK,
    MAX_NAMED,
    name_members,
    safe_labels,
    style_axes,
)
from seedwise.display.text import humanise
from seedwise.ship.selection.select import Selection

_MARKS: dict[str, dict[str, Any]] = {
    "chosen": {"color": ACCENT, "marker": "*", "s": 220, "zorder": 3},
    "shortlisted": {"color": BLUE, "s": 42},
    "passed over": {"facecolor": "none", "edgecolor": GREY, "s": 42},
    "collapsed": {"color": INK, "marker": "x", "s": 42},
    "copy": {"color": GREY, "marker": "+", "s": 42},
}


def centrality(
    selection: Selection, ax: Axes, saved: tuple[str, float, float] | None = None
) -> None:
    """Each member's score against its distance from the mean, or without scores, the distance.

    ``saved`` is the name, distance and score of a saved model that is no member.
    """
    table = selection.table
    x, names, scored = table["distance"], table["member"], selection.metric is not None
    y = table["score"] if scored else -x.argsort().argsort()
    for status, style in _MARKS.items():
        if (which := table["status"] == status).any():
            label = safe_labels([selection.name], 32)[0] if status == "chosen" else status
            ax.scatter(x[which], y[which], label=label, **style)
    if saved is not None:
        ax.scatter(*saved[1:], label=saved[0], color=GREEN, marker="D", s=70, zorder=3)
    if (saved is None or saved[1] > 0) and x.min() > 0 and x.max() > 30 * x.min():
        ax.set_xscale("log")
    if scored:
        if y.min() > 0 and y.max() > 30 * y.min():
            ax.set_yscale("log")
        ax.set_ylabel(safe_labels([humanise(str(selection.metric))])[0])
        _name_points(ax, x, y, safe_labels(names), selection.index)
    else:
        name_members(ax, y, names)
    ax.set_xlabel("squared distance from the pool's mean")
    ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=6, handletextpad=0.1)
    style_axes(ax)


def _name_points(ax: Axes, x: Array, y: Array, names: list[str], chosen: int) -> None:
    """Name each point whose name has room. The legend names the chosen one."""
    ax.margins(0.12)
    ax.autoscale_view()
    spots = (ax.transData + ax.transAxes.inverted()).transform(np.column_stack([x, y]))
    for m in range(len(x) if len(x) <= MAX_NAMED else 0):
        across, up = np.delete(spots - spots[m], m, axis=0).T
        crowded = (np.abs(across) < 0.01 * len(names[m])) & (up > -0.02) & (up < 0.09)
        if m != chosen and not crowded.any():
            ax.annotate(
                names[m],
                (x[m], y[m]),
                (0, 8),
                textcoords="offset points",
                ha="center",
                fontsize=8.5,
                color=INK,
            )
