"""Pictures of ensembles: the gain by size, competence, and weights."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from seedwise.display.plots import ACCENT, BLUE, GREEN, GREY, INK, style_axes
from seedwise.measure.ensembles.record import Gain

if TYPE_CHECKING:
    pass

_TICKS = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000, 2000)


def sizes(gain: Gain, ax: Axes) -> None:
    """Error and flips by the number of members. Estimates are dashed."""
    curve, size = gain.curve, gain.curve["size"]
    lines = [("error", gain.error_name, "error_estimated", BLUE)]
    if gain.decides:
        lines.append(("flip_rate", gain.change_name, "flips_estimated", GREEN))
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    elif gain.error is None:
        lines = [("rmse", gain.change_name, "flips_estimated", GREEN)]
    for name, label, estimated, colour in lines:
        values, measured = curve[name], int(np.count_nonzero(~curve[estimated]))
        if not np.isnan(values[0]):
            ax.plot(size[:measured], values[:measured], ".-", color=colour, label=label)
            ax.plot(size[measured - 1 :], values[measured - 1 :], "--", color=colour, lw=1)
    ax.plot([], [], "--", color=GREY, lw=1, label="estimated")
    if (gain.recommended or 1) > 1:
        at = size == gain.recommended
        ax.scatter(size[at], curve["error"][at], 170, ACCENT, marker="*", zorder=3, label="enough")
    ticks = [tick for tick in _TICKS if tick <= size[-1]]
    ax.set(
        xscale="log", xlabel="members", xticks=ticks, xticklabels=map(str, ticks), ylim=(0, None)
    )
    ax.minorticks_off()
    ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=4)
    style_axes(ax)


def competence(gain: Gain, ax: Axes) -> None:
    """The rows that the majority wins, and loses, against a minority of at least each size."""
    assert gain.competence is not None
    t = np.append(gain.competence["t"], 0.5)
    for name, label, colour in (
        ("won", "majority right", BLUE),
        ("lost", "majority wrong", ACCENT),
    ):
        ax.step(t, np.append(gain.competence[name], 0), where="pre", color=colour, label=label)
    short = gain.competence["gap"] < 0
    if short.any():
        ax.scatter(
            t[:-1][short],
            gain.competence["lost"][short],
            30,
            INK,
            marker="v",
            zorder=3,
            label="falls short",
        )
    # At zero the unanimous rows count too, and would flatten everything else.
    disputed = [gain.competence[name][1:].max(initial=0) for name in ("won", "lost")]
    unit = "labels" if gain.per_label else "rows"
    ax.set(xlim=(0, 0.5), ylim=(0, 1.1 * max(disputed) or 1), ylabel=unit)
    ax.set_xlabel("least share of the votes on the other side")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
    style_axes(ax)
