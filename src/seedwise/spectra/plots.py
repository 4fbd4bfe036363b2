"""The pictures of weight spectra."""

from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator, NullFormatter

from seedwise.core.types import Array
from seedwise.display.plots import ACCENT, BLUE, GREY, INK, name_members, safe_labels, style_axes
from seedwise.display.text import number
from seedwise.spectra.grids import layer_name

if TYPE_CHECKING:
    from seedwise.spectra.analysis import Spectra
    from seedwise.spectra.ranking import Checkpoints

ACROSS = 4

_MOST_LINES = 10


def depth(result: "Spectra", ax: Axes) -> None:
    layers = result.layers
    for heavy, colour, label in ((True, BLUE, "heavy-tailed"), (False, GREY, "not heavy-tailed")):
        if len(at := np.flatnonzero(layers["heavy_tailed"] == heavy)):
            ax.vlines(at + 1, layers["alpha_low"][at], layers["alpha_high"][at], colour, alpha=0.35)
            ax.scatter(at + 1, layers["alpha"][at], 18, colour, label=label)
    _against_depth(ax, np.r_[layers["alpha_low"], layers["alpha_high"]])


def depths(result: "Checkpoints", ax: Axes) -> None:
    """Of the best few."""
    shown = dict(islice(result.checkpoints.items(), _MOST_LINES))
    for label, spectra in zip(safe_labels(shown, 36), shown.values(), strict=True):
        alpha = spectra.layers["alpha"]
        ax.plot(np.arange(len(alpha)) + 1, alpha, ".-", lw=1, label=f" {label}")
    _against_depth(ax, np.concatenate([spectra.layers["alpha"] for spectra in shown.values()]))


def _against_depth(ax: Axes, alphas: Array) -> None:
    if np.isfinite(alphas).any():
        ax.set_yscale("log")
        ticks = [1.5, 2, 3, 4, 6, 10, 20, 50, 100]
        ax.set_yticks(ticks, map(str, ticks))
        ax.yaxis.set_minor_formatter(NullFormatter())
        ax.set_ylim(min(1.4, np.nanmin(alphas) / 1.1), 1.15 * np.nanmax(alphas))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Layer", ylabel="Alpha")
    ax.legend(frameon=False, fontsize=8, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    style_axes(ax)


def ranking(result: "Checkpoints", ax: Axes) -> None:
    table = result.table
    scored = result.correlations is not None
    heights = table["score"] if scored else -np.arange(len(table))
    ax.hlines(heights, table["alpha_low"], table["alpha_high"], GREY, alpha=0.5)
    if not scored:
        ax.scatter(table["alpha"], heights, 30, np.where(table["tied"], ACCENT, BLUE).tolist())
        name_members(ax, heights, table["name"])
        ax.set_ylim(0.4 - len(table), 0.6)
        ax.set_title("Orange ties with the lowest", fontsize=9, loc="left")
    else:
        families = np.unique(table["family"])
        for family, label in zip(families, safe_labels(families), strict=True):
            at = table["family"] == family
            ax.scatter(table["alpha"][at], heights[at], 26, label=f" {label}", zorder=2)
        if len(left := np.flatnonzero(~table["ranked"])):
            ax.scatter(
                table["alpha"][left], heights[left], 60, INK, marker="x", lw=1, label="not ranked"
            )
        if len(left) or 1 < len(families) <= _MOST_LINES:
            ax.legend(frameon=False, fontsize=8)
        ax.set_ylabel("Score")
    ax.set_xlabel("Mean alpha")
    style_axes(ax)


def sheet(result: "Spectra", count: int, ax: Axes) -> None:
    """A panel a layer, all on one pair of axes: a thousand pairs would take minutes to lay out."""
    rows = list(islice(result.layers, count))
    names = [layer_name(row) for row in rows]
    first = names[0].partition(".")[0] + "."
    shared = len(first) * all(name.startswith(first) for name in names)
    lines: dict[str, list[Array]] = {GREY: [], BLUE: [], ACCENT: [], INK: []}
    for i, (row, values) in enumerate(zip(rows, result.eigenvalues, strict=False)):
        corner = np.array([i % ACROSS + 0.03, -(i // ACROSS) - 0.87])
        shapes, ends = _panel(values, row["alpha"], row["xmin"], row["tail_size"], row["edge"])
        for colour, shape in shapes.items():
            lines[colour].append(corner + shape * (0.88, 0.6))
        alpha = "" if np.isnan(row["alpha"]) else f", alpha {row['alpha']:.2f}"
        title = f"{safe_labels([names[i][shared:]], 36)[0]}\n{row['verdict']}{alpha}"
        ax.text(corner[0], corner[1] + 0.63, title, fontsize=6.5, color=INK)
        for across, value, side in zip((0, 0.88), ends, ("left", "right"), strict=True):
            end = number(float(f"{value:.2g}"))
            ax.text(corner[0] + across, corner[1] - 0.08, end, fontsize=6, color=GREY, ha=side)
    for (colour, drawn), width in zip(lines.items(), (0.6, 1.6, 1.1, 0.6), strict=True):
        dashes = "dashed" if colour == INK else "solid"
        ax.add_collection(LineCollection(drawn, colors=colour, lw=width, linestyles=dashes))
    ax.set(xlim=(0, ACROSS), ylim=(-count // ACROSS, 0))
    ax.set_axis_off()


def _panel(
    values: Array, alpha: float, xmin: float, size: int, edge: float
) -> tuple[dict[str, Array], Array]:
    """The lines of one spectrum, by colour, inside a unit square, and the ends of its scale."""
    least = max(values[-1], np.nanmin([values[0], xmin, edge]) / 10)
    ends = np.log([least / 1.1, 1.1 * np.nanmax([values[0], edge])])

    def placed(x: Array, ranks: Array) -> Array:
        across = (np.log(x) - ends[0]) / (ends[1] - ends[0])
        return np.stack([across, np.log(ranks) / np.log(len(values) + 1)], axis=1)

    ranks = np.unique(np.geomspace(1, np.sum(values >= least), 50).round().astype(int))
    shapes = {GREY: np.array([[0, 1], [0, 0], [1, 0]]), BLUE: placed(values[ranks - 1], ranks)}
    if size:
        x = np.array([xmin, min(values[0], xmin * size ** (1 / (alpha - 1)))])
        shapes[ACCENT] = placed(x, size * (x / xmin) ** (1 - alpha))
    if edge > least:
        shapes[INK] = placed(np.array([edge, edge]), np.array([1, len(values)]))
    return shapes, np.exp(ends)
