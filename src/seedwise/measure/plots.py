"""Pictures of a pool: who is central, who differs from whom, and on which rows."""

from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from seedwise.display.plots import (
    ACCENT,
    BLUE,
    GREY,
    INK,
    MAX_NAMED,
    name_members,
    safe_labels,
    style_axes,
)
from seedwise.display.text import humanise
from seedwise.measure.compare import Comparison
from seedwise.measure.flips import Flips
from seedwise.measure.stability import Stability

if TYPE_CHECKING:  # Audits train models, and a report on saved predictions loads none of that.
    pass

ROWS_SHOWN = 20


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
    if len(names) <= MAX_NAMED:
        ax.set_xticks(range(len(names)), safe_labels(names), rotation=45, ha="right")
        ax.set_yticks(range(len(names)), safe_labels(names))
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
        ax.set(xlim=(0, 1), xlabel=safe_labels([f"{what} {which}"], 80)[0])
    binary = stability.positive is not None and stability.kind != "labels"
    cut = stability.threshold or (0.5 if binary or stability.kind == "multilabel" else None)
    if isinstance(cut, float):
        ax.axvline(cut, color=ACCENT, lw=1, ls="--", label="threshold")
    ax.set_yticks(places, safe_labels(names, 36))
    ax.set_ylabel("row")
    if stability.kind != "labels":
        ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=4)
    style_axes(ax)


def shortfalls(comparison: Comparison, ax: Axes) -> None:
    """How far each member falls short of the best, with the intervals that decide a tie."""
    table = comparison.table
    places, colours = -np.arange(len(table)), np.where(table["tied"], BLUE, GREY).tolist()
    ax.hlines(places, table["low"], table["high"], colours)
    ax.scatter(table["shortfall"], places, c=colours, s=26, zorder=3)
    ax.axvline(0, color=ACCENT, lw=1, ls="--")
    name_members(ax, places, table["member"])
    ax.set_xlabel(f"how much worse than the best in {humanise(comparison.metric)} (blue: tied)")
    style_axes(ax)


def changes(flips: Flips, ax: Axes) -> None:
    """How much changed overall and in each group or class, against the noise between reruns."""
    figure = "rmse" if flips.rate is None else "rate"
    split = flips.by_class if flips.by_group is None else flips.by_group
    bars = [("all rows", getattr(flips, figure), *flips.intervals[figure])]
    for row in islice(split or (), MAX_NAMED - 1):
        bars.append((str(next(iter(row.values()))), row[figure], row["low"], row["high"]))
    names, values, lows, highs = map(np.array, zip(*bars, strict=True))
    places, colours = -np.arange(len(bars)), [INK, *[BLUE] * (len(bars) - 1)]
    ax.hlines(places, lows, highs, colours)
    ax.scatter(values, places, c=colours, s=26, zorder=3)
    if flips.noise is not None and flips.noise_limit is not None:
        ax.axvline(flips.noise.value, color=ACCENT, lw=1, ls="--", label="noise between reruns")
        ax.axvline(flips.noise_limit, color=ACCENT, lw=1, ls=":", label="limit for one pair")
        ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    if figure == "rate":
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlim(left=0)
    ax.set_xlabel("decisions that changed" if figure == "rate" else "how far predictions moved")
    name_members(ax, places, names)
    style_axes(ax)
