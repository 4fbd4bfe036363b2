"""The plot of an ensemble's weights."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from seedwise.display.plots import ACCENT, BLUE, name_members, style_axes

if TYPE_CHECKING:
    from seedwise.ship.ensembles.combination import Weighting


def weights(combination: "Weighting", ax: Axes) -> None:
    places = -np.arange(len(combination.members))
    ax.barh(places, combination.weights, color=BLUE, height=0.6)
    ax.axvline(1 / combination.n_counted, color=ACCENT, lw=1, ls="--")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlabel("weight (dashed: equal weights)")
    name_members(ax, places, np.array(combination.members))
    style_axes(ax)
