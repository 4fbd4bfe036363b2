"""The pictures of a loss landscape."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm, Normalize

from seedwise.core.types import Array
from seedwise.display.plots import ACCENT, BLUE, INK, safe_labels, style_axes
from seedwise.display.text import humanise
from seedwise.landscape.phases import PHASES

if TYPE_CHECKING:
    from seedwise.landscape.curves import Connectivity
    from seedwise.landscape.diagram import PhaseDiagram

TITLES = {
    "train_error": "Training error (%)",
    "test_error": "Test error (%)",
    "der": "Disagreement-error ratio",
    "trace": "Sharpness: trace",
    "mc": "Connectivity: mc",
    "cka": "Similarity: CKA",
}
_PHASE_COLOURS = ListedColormap(["#f4a582", "#fde0c5", "#d9c7e8", "#c5dcf0", "#a6dba0"])
_MOST_WRITTEN = 7  # Cells across, past which their figures would overlap.


def profile(result: "Connectivity", ax: Axes) -> None:
    shape = (len(result.pairs), -1)
    t = result.profile["t"].reshape(shape)[0]
    for name, colour, label in (
        ("line", ACCENT, "Straight line"),
        ("curve", BLUE, "Trained curve"),
    ):
        lines = ax.plot(t, result.profile[f"{name}_error"].reshape(shape).T, ".-", color=colour)
        lines[0].set_label(label)
    ax.set(xlabel="From one member to another", ylabel="Training error (%)", ylim=0)
    ax.legend(frameon=False)
    style_axes(ax)


def diagram(result: "PhaseDiagram", ax: Axes) -> None:
    ax.set_axis_off()
    table = result.table
    knobs = [[*dict.fromkeys(table[name].tolist())] for name in (result.load, result.temperature)]
    for i, name in enumerate([*TITLES, "phase"]):
        row, column = divmod(i, 3)
        width = 0.92 if name == "phase" else 0.255
        panel = ax.inset_axes((0.07 + column * 0.333, 0.725 - row * 0.333, width, 0.24))
        cells = table[name].reshape(len(knobs[0]), -1).T
        (_phases if name == "phase" else _heat)(panel, cells, name)
        panel.set_title(TITLES.get(name, "Phase"), fontsize=10, loc="left")
        for axis, values, knob in zip(
            (panel.xaxis, panel.yaxis), knobs, (result.load, result.temperature), strict=True
        ):
            every = -(-len(values) // 10)
            axis.set_ticks(
                range(0, len(values), every), safe_labels(values[::every], 8), fontsize=7
            )
            if axis is panel.xaxis or column == 0:
                axis.set_label_text(safe_labels([humanise(knob)])[0], fontsize=8)


def _heat(ax: Axes, cells: Array, name: str) -> None:
    known = cells[np.isfinite(cells)]
    reach = max(4, np.abs(known).max(initial=0))
    scale: Any = LogNorm() if name == "trace" and len(known) and known.min() > 0 else Normalize()
    colours, scale = ("RdBu", Normalize(-reach, reach)) if name == "mc" else ("Blues", scale)
    image = ax.imshow(cells, colours, scale, aspect="auto", origin="lower")
    if max(cells.shape) > _MOST_WRITTEN:
        bar = ax.figure.colorbar(image, ax.inset_axes((1.02, 0, 0.04, 1)))
        bar.ax.tick_params(labelsize=6, which="both")
        return
    for (y, x), value in np.ndenumerate(cells):
        dark = np.isfinite(value) and np.mean(image.to_rgba(np.array(value))[:3]) < 0.55
        digits = (
            2
            if name in ("cka", "der") or (name == "trace" and value < 1)
            else 0
            if abs(value) >= 100
            else 1
        )
        text = "none" if np.isnan(value) else f"{round(value, digits) + 0:.{digits}f}"
        ax.text(x, y, text, fontsize=6.5, ha="center", va="center", color="w" if dark else INK)


def _phases(ax: Axes, cells: Array, name: str) -> None:
    codes = np.full(cells.shape, np.nan)
    for code, known in enumerate(PHASES):
        codes[np.strings.endswith(cells, f" {known}") | (cells == known)] = code
    ax.imshow(codes, _PHASE_COLOURS, vmin=-0.5, vmax=4.5, aspect="auto", origin="lower")
    for (y, x), text in np.ndenumerate(cells):
        ax.text(x, y, text or "none", fontsize=8, ha="center", va="center", color=INK)
