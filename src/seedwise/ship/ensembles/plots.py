"""The plot of an ensemble's weights."""

from collections.abc import Sequence

import numpy as np

from seedwise.core.types import Array
from seedwise.display.plots import ACCENT, BLUE, Axes, name_members, style_axes, use_percent_ticks


def plot_weights(ax: Axes, weights: Array, names: Sequence[str], equal_weight: float) -> None:
    y = -np.arange(len(names))
    ax.barh(y, weights, color=BLUE, height=0.6)
    ax.axvline(equal_weight, color=ACCENT, lw=1, ls="--")
    use_percent_ticks(ax.xaxis)
    ax.set_xlabel("weight (dashed: equal weights)")
    name_members(ax, y, np.array(names))
    style_axes(ax)
