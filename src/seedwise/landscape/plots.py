"""The plots of a loss landscape."""

import numpy as np

from seedwise.core.results import Table
from seedwise.core.types import Array
from seedwise.display.plots import ACCENT, BLUE, INK, Axes, safe_labels, style_axes
from seedwise.display.text import humanise
from seedwise.landscape.phases import PHASES

_TITLES = {
    "train_error": "Training error (%)",
    "test_error": "Test error (%)",
    "der": "Disagreement-error ratio",
    "trace": "Sharpness: trace",
    "mc": "Connectivity: mc",
    "cka": "Similarity: CKA",
}
_PHASE_COLOURS = ["#f4a582", "#fde0c5", "#d9c7e8", "#c5dcf0", "#a6dba0"]
_MAX_ANNOTATED = 7  # With more cells across than this, their numbers would overlap.


def plot_profile(profile: Table, ax: Axes) -> None:
    """Draw the error along the line and along the curve, for each pair of members."""
    t = np.unique(profile["t"])
    for name, colour, label in ("line", ACCENT, "Straight line"), ("curve", BLUE, "Trained curve"):
        lines = ax.plot(t, profile[f"{name}_error"].reshape(-1, len(t)).T, ".-", color=colour)
        lines[0].set_label(label)
    ax.set(xlabel="From one member to another", ylabel="Training error (%)", ylim=0)
    ax.legend(frameon=False)
    style_axes(ax)


def plot_diagram(table: Table, load: str, temperature: str, ax: Axes) -> None:
    """Draw a heat map of each measurement, and below them the phases."""
    ax.set_axis_off()
    ticks = {name: [*dict.fromkeys(table[name].tolist())] for name in (load, temperature)}
    for i, name in enumerate([*_TITLES, "phase"]):
        row, column = divmod(i, 3)
        width = 0.92 if name == "phase" else 0.255
        panel = ax.inset_axes((0.07 + column * 0.333, 0.725 - row * 0.333, width, 0.24))
        cells = table[name].reshape(len(ticks[load]), -1).T
        if name == "phase":
            _draw_phases(panel, cells)
        else:
            _draw_heat_map(panel, cells, name)
        panel.set_title(_TITLES.get(name, "Phase"), fontsize=10, loc="left")
        for axis, (label, values) in zip((panel.xaxis, panel.yaxis), ticks.items(), strict=True):
            step = -(-len(values) // 10)
            axis.set_ticks(range(0, len(values), step), safe_labels(values[::step], 8), fontsize=7)
            if axis is panel.xaxis or column == 0:
                axis.set_label_text(safe_labels([humanise(label)])[0], fontsize=8)


def _draw_heat_map(ax: Axes, cells: Array, name: str) -> None:
    known = cells[np.isfinite(cells)]
    scale = "log" if name == "trace" and len(known) and known.min() > 0 else None
    colours = "RdBu" if name == "mc" else "Blues"
    image = ax.imshow(cells, colours, scale, aspect="auto", origin="lower")
    if name == "mc":  # Zero is at the centre of the colour scale.
        limit = max(4, np.abs(known).max(initial=0))
        image.set_clim(-limit, limit)
    if max(cells.shape) > _MAX_ANNOTATED:
        bar = ax.figure.colorbar(image, ax.inset_axes((1.02, 0, 0.04, 1)))
        bar.ax.tick_params(labelsize=6, which="both")
        return
    for (y, x), value in np.ndenumerate(cells):
        dark = np.isfinite(value) and np.mean(image.to_rgba(np.array(value))[:3]) < 0.55
        text = _format_value(value, name)
        ax.text(x, y, text, fontsize=6.5, ha="center", va="center", color="w" if dark else INK)


def _format_value(value: float, name: str) -> str:
    if np.isnan(value):
        return "none"
    if name in ("cka", "der") or (name == "trace" and value < 1):
        return f"{value:z.2f}"
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:z.1f}"


def _draw_phases(ax: Axes, cells: Array) -> None:
    from matplotlib.colors import ListedColormap

    codes = np.full(cells.shape, np.nan)
    for code, phase in enumerate(PHASES):  # A cell with several candidates is coloured by its last.
        codes[np.strings.endswith(cells, f" {phase}") | (cells == phase)] = code
    colours = ListedColormap(_PHASE_COLOURS)
    ax.imshow(codes, colours, vmin=-0.5, vmax=4.5, aspect="auto", origin="lower")
    for (y, x), text in np.ndenumerate(cells):
        ax.text(x, y, text or "none", fontsize=8, ha="center", va="center", color=INK)
