"""The plots of an audit and of the sources of change."""

import numpy as np

from seedwise.core.causes import SOURCES
from seedwise.core.results import Table
from seedwise.display import plots as style
from seedwise.display.plots import ACCENT, BLUE, GREY, INK, Axes
from seedwise.display.text import percent
from seedwise.experiments.grids import audit_formats
from seedwise.experiments.strategies import CONDITIONS


def plot_audit(table: Table, metric: str, ax: Axes) -> None:
    """One panel for each statistic of an audit, inside the given axes."""
    ax.set_axis_off()
    names = list(dict.fromkeys(table["strategy"].tolist()))
    positions = -np.array([names.index(name) for name in table["strategy"]])
    for i, (statistic, (heading, _)) in enumerate(audit_formats(table, metric).items()):
        panel = ax.inset_axes((0.17 + i % 3 * 0.28, 0.53 - i // 3 * 0.48, 0.25, 0.37))
        scale = 1000 if statistic == "predict_seconds" else 1
        value, low, high = (scale * table[statistic + end] for end in ("", "_low", "_high"))
        for (varied, words), colour, shift in zip(
            CONDITIONS.items(), (ACCENT, BLUE, GREY), (0.22, 0, -0.22), strict=True
        ):
            these = table["varied"] == varied
            panel.hlines(positions[these] + shift, low[these], high[these], colour, alpha=0.5)
            panel.scatter(value[these], positions[these] + shift, 16, colour, label=words, zorder=3)
        if statistic not in ("score", "log_loss"):
            panel.set_xlim(0, min(panel.get_xlim()[1], 1.6 * value.max()) or 1)
        if statistic == "flip_rate":
            style.use_percent_ticks(panel.xaxis)
        panel.locator_params("x", nbins=3)
        panel.set_yticks(
            -np.arange(len(names)), style.safe_labels(names) if i % 3 == 0 else [""] * len(names)
        )
        panel.set_title(style.safe_labels([heading])[0], fontsize=10, loc="left")
        style.style_axes(panel)
    ax.legend(
        *panel.get_legend_handles_labels(),
        frameon=False,
        loc="upper center",
        ncols=3,
        fontsize=8,
        borderaxespad=0,
    )


def plot_sources(table: Table, ax: Axes) -> None:
    """A bar for each source's variance, with the flips that it causes beside it."""
    positions, variance = -np.arange(len(table)), np.nan_to_num(table["variance"])
    high = np.where(table["matters"], table["variance_high"], 0)
    colours = np.where(table["source"] == "data", ACCENT, BLUE).tolist()
    ax.barh(positions, variance, color=colours, height=0.62, alpha=0.85)
    ax.hlines(positions, np.minimum(table["variance_low"], high), high, INK, lw=1)
    limit = min(high.max(), 2 * variance.max()) or 1
    for position, end, row in zip(positions.tolist(), np.minimum(high, limit), table, strict=True):
        if not row["matters"]:
            note = "not measured" if np.isnan(row["variance"]) else "no change"
        else:
            note = "" if np.isnan(row["flip_rate"]) else f"{percent(row['flip_rate'])} flip"
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        ax.text(end + limit / 60, position, note, va="center", fontsize=9, color=INK, bbox=box)
    ax.set_yticks(positions, [SOURCES[name].split(" ", 1)[1] for name in table["source"]])
    ax.set(xlim=(0, 1.15 * limit), xlabel="variance of the predictions between runs")
    style.style_axes(ax)
