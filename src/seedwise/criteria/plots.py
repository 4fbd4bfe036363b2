"""The plot of a ranking. Each scale has its own panel, so that none is compared with another."""

import numpy as np

from seedwise.core.results import Table
from seedwise.display.plots import ACCENT, BLUE, Axes, name_members, style_axes


def plot_ranking(table: Table, ax: Axes) -> None:
    ax.set_axis_off()
    heights = -np.arange(len(table))
    panels = {"leave-one-out error": table["loo"]}
    for scale in dict.fromkeys(table["scale"].tolist()):
        title = scale.removeprefix("the ").replace(" on ", "\non ")
        panels[title] = np.where(table["scale"] == scale, table["value"], np.nan)
    width = 0.82 / len(panels)
    for i, (title, values) in enumerate(panels.items()):
        panel = ax.inset_axes((0.18 + i * width, 0.1, 0.88 * width, 0.78))
        colours = np.where(values == np.nanmin(values), ACCENT, BLUE)
        panel.scatter(values, heights, 30, colours.tolist())
        if i == 0 and values.max() > 30 * values.min() > 0:
            panel.set_xscale("log")
        else:
            panel.locator_params("x", nbins=3)
        name_members(panel, heights, table["name"] if i == 0 else np.full(len(heights), ""))
        panel.set(ylim=(0.4 - len(heights), 0.6))
        panel.set_title(title, fontsize=10, loc="left")
        panel.grid(axis="y", alpha=0.25)
        style_axes(panel)
