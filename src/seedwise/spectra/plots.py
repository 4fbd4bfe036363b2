"""The plots of weight spectra, drawn from tables of layers and of checkpoints."""

from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np

from seedwise.core.results import Table
from seedwise.core.types import Array
from seedwise.display.plots import (
    ACCENT,
    BLUE,
    GREY,
    INK,
    Axes,
    name_members,
    safe_labels,
    style_axes,
)
from seedwise.display.text import number
from seedwise.spectra.matrices import layer_label

PANELS_PER_ROW = 4

_MAX_LEGEND = 10


def plot_depth(layers: Table, ax: Axes) -> None:
    """Plot each layer's alpha, with its interval."""
    for heavy, colour, label in ((True, BLUE, "heavy-tailed"), (False, GREY, "not heavy-tailed")):
        if len(at := np.flatnonzero(layers["heavy_tailed"] == heavy)):
            ax.vlines(at + 1, layers["alpha_low"][at], layers["alpha_high"][at], colour, alpha=0.35)
            ax.scatter(at + 1, layers["alpha"][at], 18, colour, label=label)
    _style_depth_axes(ax, np.r_[layers["alpha_low"], layers["alpha_high"]])


def plot_depths(alphas: Mapping[str, Array], ax: Axes) -> None:
    """Plot the layers' alphas as one line for each of the first few checkpoints."""
    shown = dict(islice(alphas.items(), _MAX_LEGEND))
    for label, alpha in zip(safe_labels(shown, 36), shown.values(), strict=True):
        ax.plot(np.arange(len(alpha)) + 1, alpha, ".-", lw=1, label=f" {label}")
    _style_depth_axes(ax, np.concatenate([*shown.values()]))


def _style_depth_axes(ax: Axes, alphas: Array) -> None:
    if np.isfinite(alphas).any():
        ax.set_yscale("log")
        ticks = [1.5, 2, 3, 4, 6, 10, 20, 50, 100]
        ax.set_yticks(ticks, map(str, ticks))
        ax.yaxis.set_minor_formatter("")
        ax.set_ylim(min(1.4, np.nanmin(alphas) / 1.1), 1.15 * np.nanmax(alphas))
    ax.locator_params("x", integer=True)
    ax.set(xlabel="Layer", ylabel="Alpha")
    ax.legend(frameon=False, fontsize=8, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    style_axes(ax)


def plot_checkpoints(table: Table, ax: Axes) -> None:
    """Plot each checkpoint's mean alpha against its score, or without scores, in rank order."""
    alpha, heights = table["alpha"], table.columns.get("score", -np.arange(len(table)))
    ax.hlines(heights, table["alpha_low"], table["alpha_high"], GREY, alpha=0.5)
    if "score" not in table.columns:
        ax.scatter(alpha, heights, 30, np.where(table["tied"], ACCENT, BLUE).tolist())
        name_members(ax, heights, table["name"])
        ax.set_ylim(0.4 - len(table), 0.6)
        ax.set_title("Orange marks the best, and any that tie with it", fontsize=9, loc="left")
    else:
        families = np.unique(table["family"])
        for family, label in zip(families, safe_labels(families), strict=True):
            at = table["family"] == family
            ax.scatter(alpha[at], heights[at], 26, label=f" {label}", zorder=2)
        if (out := ~table["ranked"]).any():
            ax.scatter(alpha[out], heights[out], 60, INK, marker="x", lw=1, label="not ranked")
        if out.any() or 1 < len(families) <= _MAX_LEGEND:
            ax.legend(frameon=False, fontsize=8)
        ax.set_ylabel("Score")
    ax.set_xlabel("Mean alpha")
    style_axes(ax)


def plot_spectra(layers: Table, eigenvalues: Sequence[Array], ax: Axes) -> None:
    """Draw a small panel for each of the first layers, one for each array of eigenvalues.

    All panels share one ``Axes``, since a thousand of those would take minutes to lay out.
    """
    from matplotlib.collections import LineCollection

    rows = list(islice(layers, len(eigenvalues)))
    names = [layer_label(row["name"], row["part"]) for row in rows]
    prefix = names[0].partition(".")[0] + "."
    if all(name.startswith(prefix) for name in names):
        names = [name.removeprefix(prefix) for name in names]
    lines: dict[str, list[Array]] = {GREY: [], BLUE: [], ACCENT: [], INK: []}
    for i, (row, values) in enumerate(zip(rows, eigenvalues, strict=True)):
        left, bottom = i % PANELS_PER_ROW + 0.03, -(i // PANELS_PER_ROW) - 0.87
        shapes, ends = _panel(values, row["alpha"], row["xmin"], row["tail_size"], row["edge"])
        for colour, shape in shapes.items():
            lines[colour].append(shape * (0.88, 0.6) + (left, bottom))
        alpha = "" if np.isnan(row["alpha"]) else f", alpha {row['alpha']:.2f}"
        title = f"{safe_labels([names[i]], 36)[0]}\n{row['verdict']}{alpha}"
        ax.text(left, bottom + 0.63, title, fontsize=6.5, color=INK)
        for x, value, side in zip((left, left + 0.88), ends, ("left", "right"), strict=True):
            ax.text(x, bottom - 0.08, number(float(f"{value:.2g}")), size=6, color=GREY, ha=side)
    for (colour, segments), width in zip(lines.items(), (0.6, 1.6, 1.1, 0.6), strict=True):
        dashes = "dashed" if colour == INK else "solid"
        ax.add_collection(LineCollection(segments, colors=colour, lw=width, linestyles=dashes))
    ax.set(xlim=(0, PANELS_PER_ROW), ylim=(-len(rows) // PANELS_PER_ROW, 0))
    ax.set_axis_off()


def _panel(
    values: Array, alpha: float, xmin: float, size: int, edge: float
) -> tuple[dict[str, Array], Array]:
    """Return one spectrum's lines by colour, inside a unit square, and the ends of its x axis."""
    least = max(values[-1], np.nanmin([values[0], xmin, edge]) / 10)
    ends = np.log([least / 1.1, 1.1 * np.nanmax([values[0], edge])])

    def points(x: Array, ranks: Array) -> Array:
        across = (np.log(x) - ends[0]) / (ends[1] - ends[0])
        return np.stack([across, np.log(ranks) / np.log(len(values) + 1)], axis=1)

    ranks = np.unique(np.geomspace(1, np.sum(values >= least), 50).round().astype(int))
    shapes = {GREY: np.array([[0, 1], [0, 0], [1, 0]]), BLUE: points(values[ranks - 1], ranks)}
    if size:
        x = np.array([xmin, min(values[0], xmin * size ** (1 / (alpha - 1)))])
        shapes[ACCENT] = points(x, size * (x / xmin) ** (1 - alpha))
    if edge > least:
        shapes[INK] = points(np.array([edge, edge]), np.array([1, len(values)]))
    return shapes, np.exp(ends)
