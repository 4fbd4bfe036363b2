"""The plots of ``stability``, ``compare`` and ``flips``."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from seedwise.core.decisions import Scoring
from seedwise.core.results import Table
from seedwise.core.types import Array, Kind
from seedwise.display import plots as style
from seedwise.display.plots import Axes, add_legend, use_percent_ticks
from seedwise.display.text import humanise
from seedwise.measure.intervals import Statistic

_MAX_ROWS = 20


def plot_pairwise(ax: Axes, pairwise: Array, names: Sequence[str], *, flips: bool) -> None:
    """A heat map of the flip rate between every two members, or else of their difference."""
    matrix = np.where(np.eye(len(names), dtype=bool), np.nan, pairwise)
    top = np.nanmax(matrix) or 1
    image = ax.imshow(matrix, cmap="Blues", vmin=0, vmax=top, interpolation="none")
    label = "rows decided differently" if flips else "root mean squared difference"
    colour_bar = ax.figure.colorbar(image, ax=ax, shrink=0.8, label=label)
    if flips:
        use_percent_ticks(colour_bar.ax.yaxis)
    if len(names) <= style.MAX_NAMED:
        ax.set_xticks(range(len(names)), style.safe_labels(names), rotation=45, ha="right")
        ax.set_yticks(range(len(names)), style.safe_labels(names))
        ax.tick_params(length=0, labelsize=9 if len(names) <= 15 else 7)
    else:
        ax.set(xlabel="member", ylabel="member")
    ax.spines[:].set_visible(False)


def plot_unstable_rows(ax: Axes, table: Table, kind: Kind, scoring: Scoring) -> None:
    """The range of the members' outputs on the least stable rows."""
    rows = {name: column[:_MAX_ROWS] for name, column in table.columns.items()}
    y, names = -np.arange(len(rows["id"])), [str(name) for name in rows["id"]]
    one_class = scoring.positive is not None or "class" not in rows
    if not one_class:
        names = [f"{name} ({label})" for name, label in zip(names, rows["class"], strict=True)]
    if kind == "labels":
        ax.barh(y, rows["mean"], color=style.BLUE, height=0.6)
    else:
        ax.hlines(
            y, rows["low"], rows["high"], style.BLUE, lw=5, alpha=0.35, label="members' range"
        )
        ax.scatter(rows["mean"], y, color=style.BLUE, s=26, zorder=3, label="their mean")
    if kind == "values":
        if "truth" in rows:
            ax.scatter(rows["truth"], y, color=style.INK, marker="x", s=26, label="truth")
        ax.set_xlabel("predicted value")
    else:
        what = "fraction of members that predict" if kind == "labels" else "probability of"
        which = repr(scoring.positive) if one_class else "the class in brackets"
        ax.set(xlim=(0, 1), xlabel=style.safe_labels([f"{what} {which}"], 80)[0])
    binary = scoring.positive is not None and kind != "labels"
    threshold = scoring.threshold
    if threshold is None and (binary or kind == "multilabel"):
        threshold = 0.5
    if isinstance(threshold, float):
        ax.axvline(threshold, color=style.ACCENT, lw=1, ls="--", label="threshold")
    ax.set_yticks(y, style.safe_labels(names, 36))
    ax.set_ylabel("row")
    if kind != "labels":
        add_legend(ax)
    style.style_axes(ax)


def plot_shortfalls(ax: Axes, table: Table, metric: str) -> None:
    """How far each member falls short of the best, with the intervals that decide a tie."""
    colours = np.where(table["tied"], style.BLUE, style.GREY).tolist()
    _plot_intervals(ax, [table[name] for name in ("member", "shortfall", "low", "high")], colours)
    ax.axvline(0, color=style.ACCENT, lw=1, ls="--")
    ax.set_xlabel(f"how much worse than the best in {humanise(metric)} (blue: tied)")


def plot_changes(
    ax: Axes, name: str, overall: Statistic, breakdown: Table | None, noise: Sequence[float]
) -> None:
    """The statistic ``name``, overall and in each group or class of the ``breakdown``.

    ``noise`` holds the average and the limit of the noise between reruns, or is empty.
    """
    bars = [("all rows", overall[0], *overall[1])]
    for row in islice(breakdown or (), style.MAX_NAMED - 1):
        bars.append((str(next(iter(row.values()))), row[name], row["low"], row["high"]))
    columns = [np.array(column) for column in zip(*bars, strict=True)]
    _plot_intervals(ax, columns, [style.INK, *(style.BLUE for _ in bars[1:])])
    if noise:
        ax.axvline(noise[0], color=style.ACCENT, lw=1, ls="--", label="noise between reruns")
        ax.axvline(noise[1], color=style.ACCENT, lw=1, ls=":", label="limit for one pair")
        add_legend(ax)
    if name == "rate":
        use_percent_ticks(ax.xaxis)
    ax.set_xlim(left=0)
    ax.set_xlabel("decisions that changed" if name == "rate" else "how far predictions moved")


def _plot_intervals(ax: Axes, columns: list[Array], colours: list[str]) -> None:
    """A forest plot of names, values, and the lower and upper ends of their intervals."""
    names, values, lows, highs = columns
    y = -np.arange(len(names))
    ax.hlines(y, lows, highs, colours)
    ax.scatter(values, y, c=colours, s=26, zorder=3)
    style.name_members(ax, y, names)
    style.style_axes(ax)
