"""Pictures of a pool: who is central, who differs from whom, and on which rows."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from seedwise.core.types import Array
from seedwise.core.words import spoken
from seedwise.measure.compare import Comparison
from seedwise.measure.stability import Stability
from seedwise.reporting.plots.style import (
    ACCENT,
    BLUE,
    GREEN,
    GREY,
    INK,
    MOST_NAMED,
    labels,
    name_members,
    tidy,
)
from seedwise.ship.select import Selection

ROWS_SHOWN = 20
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
            label = labels([selection.name], 32)[0] if status == "chosen" else status
            ax.scatter(x[which], y[which], label=label, **style)
    if saved is not None:
        ax.scatter(*saved[1:], label=saved[0], color=GREEN, marker="D", s=70, zorder=3)
    if (saved is None or saved[1] > 0) and x.min() > 0 and x.max() > 30 * x.min():
        ax.set_xscale("log")
    if scored:
        if y.min() > 0 and y.max() > 30 * y.min():
            ax.set_yscale("log")
        ax.set_ylabel(labels([spoken(str(selection.metric))])[0])
        _name_points(ax, x, y, labels(names), selection.index)
    else:
        name_members(ax, y, names)
    ax.set_xlabel("squared distance from the pool's mean")
    ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=6, handletextpad=0.1)
    tidy(ax)


def _name_points(ax: Axes, x: Array, y: Array, names: list[str], chosen: int) -> None:
    """Name each point whose name has room. The legend names the chosen one."""
    ax.margins(0.12)
    ax.autoscale_view()
    spots = (ax.transData + ax.transAxes.inverted()).transform(np.column_stack([x, y]))
    for m in range(len(x) if len(x) <= MOST_NAMED else 0):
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


def pairwise(stability: Stability, ax: Axes) -> None:
    """How differently every two members decide."""
    names, decides = stability.members, stability.flip_rate is not None
    matrix = np.where(np.eye(len(names), dtype=bool), np.nan, stability.pairwise)
    image = ax.imshow(
        matrix, cmap="Blues", vmin=0, vmax=np.nanmax(matrix) or 1, interpolation="none"
    )
    ax.figure.colorbar(
        image,
        ax=ax,
        shrink=0.8,
        label="rows decided differently" if decides else "root mean squared difference",
        format=PercentFormatter(1) if decides else None,
    )
    if len(names) <= MOST_NAMED:
        ax.set_xticks(range(len(names)), labels(names), rotation=45, ha="right")
        ax.set_yticks(range(len(names)), labels(names))
        ax.tick_params(length=0, labelsize=9 if len(names) <= 15 else 7)
    else:
        ax.set(xlabel="member", ylabel="member")
    ax.spines[:].set_visible(False)


def unstable_rows(stability: Stability, ax: Axes) -> None:
    """The range of the members' outputs on the least stable rows."""
    rows = {name: column[:ROWS_SHOWN] for name, column in stability.rows.columns.items()}
    places, names = -np.arange(len(rows["id"])), [str(name) for name in rows["id"]]
    one_class = stability.positive is not None or "class" not in rows
    if not one_class:
        names = [f"{name} ({label})" for name, label in zip(names, rows["class"], strict=True)]
    if stability.kind == "labels":
        ax.barh(places, rows["mean"], color=BLUE, height=0.6)
    else:
        ax.hlines(places, rows["low"], rows["high"], BLUE, lw=5, alpha=0.35, label="members' range")
        ax.scatter(rows["mean"], places, color=BLUE, s=26, zorder=3, label="their mean")
    if stability.kind == "values":
        if "truth" in rows:
            ax.scatter(rows["truth"], places, color=INK, marker="x", s=26, label="truth")
        ax.set_xlabel("predicted value")
    else:
        what = "share of members that predict" if stability.kind == "labels" else "probability of"
        which = repr(stability.positive) if one_class else "the class in brackets"
        ax.set(xlim=(0, 1), xlabel=labels([f"{what} {which}"], 80)[0])
    binary = stability.positive is not None and stability.kind != "labels"
    cut = stability.threshold or (0.5 if binary or stability.kind == "multilabel" else None)
    if isinstance(cut, float):
        ax.axvline(cut, color=ACCENT, lw=1, ls="--", label="threshold")
    ax.set_yticks(places, labels(names, 36))
    ax.set_ylabel("row")
    if stability.kind != "labels":
        ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=4)
    tidy(ax)


def shortfalls(comparison: Comparison, ax: Axes) -> None:
    """How far each member falls short of the best, with the intervals that decide a tie."""
    table = comparison.table
    places, colours = -np.arange(len(table)), np.where(table["tied"], BLUE, GREY).tolist()
    ax.hlines(places, table["low"], table["high"], colours)
    ax.scatter(table["shortfall"], places, c=colours, s=26, zorder=3)
    ax.axvline(0, color=ACCENT, lw=1, ls="--")
    name_members(ax, places, table["member"])
    ax.set_xlabel(f"how much worse than the best in {spoken(comparison.metric)} (blue: tied)")
    tidy(ax)
