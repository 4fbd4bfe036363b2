"""The plot of a selection: each member's score against its distance from the pool's mean."""

from typing import Any

import numpy as np

from seedwise.core.results import Table
from seedwise.core.types import Array
from seedwise.display import plots as style
from seedwise.display.plots import Axes
from seedwise.display.text import humanise

_MARKERS: dict[str, dict[str, Any]] = {
    "chosen": {"color": style.ACCENT, "marker": "*", "s": 220, "zorder": 3},
    "shortlisted": {"color": style.BLUE, "s": 42},
    "passed over": {"facecolor": "none", "edgecolor": style.GREY, "s": 42},
    "collapsed": {"color": style.INK, "marker": "x", "s": 42},
    "copy": {"color": style.GREY, "marker": "+", "s": 42},
}


def plot_centrality(ax: Axes, table: Table, metric: str | None) -> None:
    """Each member's score against its distance from the mean, or without scores, the distance."""
    x, names, chosen = table["distance"], table["member"], table["status"] == "chosen"
    y = table["score"] if metric else -x.argsort().argsort()
    for status, marker in _MARKERS.items():
        if (which := table["status"] == status).any():
            label = style.safe_labels(names[chosen], 32)[0] if status == "chosen" else status
            ax.scatter(x[which], y[which], label=label, **marker)
    if x.min() > 0 and x.max() > 30 * x.min():
        ax.set_xscale("log", subs=[3])  # The labels of the default minor ticks would overlap.
    if metric:
        if y.min() > 0 and y.max() > 30 * y.min():
            ax.set_yscale("log")
        ax.set_ylabel(style.safe_labels([humanise(metric)])[0])
        _label_points(ax, x, y, style.safe_labels(names), chosen)
    else:
        style.name_members(ax, y, names)
    ax.set_xlabel("squared distance from the pool's mean")
    ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=6, handletextpad=0.1)
    style.style_axes(ax)


def _label_points(ax: Axes, x: Array, y: Array, names: list[str], chosen: Array) -> None:
    """Label each point if that would cover no other. The legend already names the chosen one."""
    ax.margins(0.12)
    ax.autoscale_view()
    points = (ax.transData + ax.transAxes.inverted()).transform(np.column_stack([x, y]))
    text: dict[str, Any] = {"ha": "center", "fontsize": 8.5, "color": style.INK}
    for m in range(len(x) if len(x) <= style.MAX_NAMED else 0):
        dx, dy = np.delete(points - points[m], m, axis=0).T
        covered = (np.abs(dx) < 0.01 * len(names[m])) & (dy > -0.02) & (dy < 0.09)
        if not chosen[m] and not covered.any():
            ax.annotate(names[m], (x[m], y[m]), (0, 8), textcoords="offset points", **text)
