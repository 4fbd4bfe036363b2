"""Pictures of what retraining changes: flips, audits and sources."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from seedwise.core.causes import SOURCES
from seedwise.display.plots import ACCENT, BLUE, INK, safe_labels, style_axes
from seedwise.display.text import percent
from seedwise.experiments.grids import audit_figures

if TYPE_CHECKING:  # Audits train models, and a report on saved predictions loads none of that.
    from seedwise.experiments.audit import Audit
    from seedwise.experiments.sources import Sources


def strategies(audit: "Audit", ax: Axes) -> None:
    """One panel for each figure of an audit, inside the given axes."""
    from seedwise.experiments.audit import CONDITIONS

    ax.set_axis_off()
    table, names = audit.table, list(dict.fromkeys(audit.table["strategy"].tolist()))
    places = -np.array([names.index(name) for name in table["strategy"]])
    for i, (figure, (heading, _)) in enumerate(audit_figures(audit).items()):
        panel = ax.inset_axes((0.09 + i % 3 * 0.31, 0.55 - i // 3 * 0.49, 0.27, 0.34))
        scale = 1000 if figure == "predict_seconds" else 1
        value, low, high = (scale * table[figure + end] for end in ("", "_low", "_high"))
        for (varied, words), colour, nudge in zip(
            CONDITIONS.items(), (BLUE, ACCENT), (0.15, -0.15), strict=True
        ):
            these = table["varied"] == varied
            panel.hlines(places[these] + nudge, low[these], high[these], colour, alpha=0.5)
            panel.scatter(value[these], places[these] + nudge, 16, colour, label=words, zorder=3)
        if figure not in ("score", "log_loss"):
            panel.set_xlim(0, min(panel.get_xlim()[1], 1.6 * value.max()) or 1)
        if figure == "flip_rate":
            panel.xaxis.set_major_formatter(PercentFormatter(1))
        panel.locator_params("x", nbins=3)
        panel.set_yticks(-np.arange(len(names)), names if i % 3 == 0 else [""] * len(names))
        panel.set_title(safe_labels([heading])[0], fontsize=10, loc="left")
        style_axes(panel)
    ax.legend(
        *panel.get_legend_handles_labels(),
        frameon=False,
        loc="upper center",
        ncols=2,
        borderaxespad=0,
    )


def causes(sources: "Sources", ax: Axes) -> None:
    """A bar for each source's variance, with the flips that it causes beside it."""
    table = sources.table
    places, variance = -np.arange(len(table)), np.nan_to_num(table["variance"])
    high = np.where(table["matters"], table["variance_high"], 0)
    colours = np.where(table["source"] == "data", ACCENT, BLUE).tolist()
    ax.barh(places, variance, color=colours, height=0.62, alpha=0.85)
    ax.hlines(places, np.minimum(table["variance_low"], high), high, INK, lw=1)
    reach = min(high.max(), 2 * variance.max()) or 1
    for place, end, row in zip(places.tolist(), np.minimum(high, reach), table, strict=True):
        if not row["matters"]:
            note = "not measured" if np.isnan(row["variance"]) else "no change"
        else:
            note = "" if np.isnan(row["flip_rate"]) else f"{percent(row['flip_rate'])} flip"
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        ax.text(end + reach / 60, place, note, va="center", fontsize=9, color=INK, bbox=box)
    ax.set_yticks(places, [SOURCES[name].split(" ", 1)[1] for name in table["source"]])
    ax.set(xlim=(0, 1.15 * reach), xlabel="variance of the predictions between runs")
    style_axes(ax)
