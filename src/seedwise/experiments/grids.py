"""The sources of change and their remedies, as tables."""

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from seedwise.display.grid import Grid
from seedwise.display.text import humanise, number, percent, pluralise

if TYPE_CHECKING:
    from seedwise.experiments.audit import Audit

if TYPE_CHECKING:
    from seedwise.experiments.sources import Sources

_SHOWN: dict[str, tuple[str, Callable[[float], str]]] = {
    "variance": ("Variance", "{:.3g}".format),
    "rmse": ("RMSE", "{:.3g}".format),
    "flip_rate": ("Flips", percent),
}


def sources_grids(sources: "Sources", *, intervals: bool) -> list[Grid]:
    def cell(row: Mapping[str, Any], name: str, show: Callable[[float], str]) -> str:
        if math.isnan(row[name]):
            return "not measured"
        ends = f"\n{show(row[f'{name}_low'])} to {show(row[f'{name}_high'])}"
        return show(row[name]) + ends * intervals

    shown = {name: how for name, how in _SHOWN.items() if any(getattr(sources, name).values())}
    shown = shown or {"variance": _SHOWN["variance"]}
    rows = [
        [row["source"], *(cell(row, name, show) for name, (_, show) in shown.items())]
        for row in sources.table
    ]
    note = (
        f"Each run was trained on {pluralise(sources.training_rows, 'row')}, and compared on "
        f"{sources.holdout_rows:,} more."
    ) + " Each figure stands over its 95% interval." * intervals
    header = ["Source", *(heading for heading, _ in shown.values())]
    grids = [Grid("Sources of change", note, header, rows, range(1, len(header)))]
    return grids + _remedy_grids(sources, intervals) if len(sources.remedies) else grids


def _remedy_grids(sources: "Sources", intervals: bool) -> list[Grid]:
    by_remedy: dict[str, dict[str, Mapping[str, Any]]] = {}
    for row in sources.remedies:
        by_remedy.setdefault(row["remedy"], {})[row["source"]] = row
    under = [source for source in sources.variance if source in sources.remedies["source"]]
    rows, ways = [], []
    for name, tried in by_remedy.items():
        last = [*tried.values()][-1]
        left = [f"{tried[source]['left']:.0%}" if source in tried else "" for source in under]
        change, low, high = (
            f"{round(last[f'score_change{end}'], 12) + 0:+.2g}" for end in ("", "_low", "_high")
        )
        score = [change + f" ({low} to {high})" * intervals] if sources.metric else []
        rows.append([name, *left, *score, f"{last['time']:.1f}x"])
        ways.append([name, last["how"]])
    header = [
        "Remedy",
        *under,
        *([humanise(sources.metric).capitalize()] if sources.metric else []),
        "Time",
    ]
    note = (
        "The share of each source's variance that is left, roughly, and the "
        "change in score and training time. A blank was not tried."
    )
    return [
        Grid("Remedies", note, header, rows, range(1, len(header))),
        Grid("How to apply them", "", ["Remedy", "In Python"], ways, ()),
    ]


def audit_figures(audit: "Audit") -> dict[str, tuple[str, Callable[[float], str]]]:
    """The figures that apply to this audit, each with its heading and its format."""
    figures: dict[str, tuple[str, Callable[[float], str]]] = {
        "variance": ("Variance", lambda value: f"{value:.3g}"),
        "flip_rate": ("Flips", percent),
        "score": (humanise(audit.metric).capitalize(), number),
        "log_loss": ("Log loss", number),
        "train_seconds": ("Train (s)", lambda value: f"{value:.3g}"),
        "predict_seconds": ("Predict (ms)", lambda value: f"{1000 * value:.3g}"),
    }
    if audit.metric == "log_loss":
        del figures["log_loss"]
    return {name: how for name, how in figures.items() if not np.isnan(audit.table[name]).all()}


def audit_grids(audit: "Audit", *, intervals: bool) -> list[Grid]:
    from seedwise.experiments.audit import CONDITIONS

    figures, grids = audit_figures(audit), []
    for varied, words in CONDITIONS.items():
        found, rows = [row for row in audit.table if row["varied"] == varied], []
        for row in found:
            cells = [row["strategy"]]
            for name, (_, show) in figures.items():
                ends = f"\n{show(row[f'{name}_low'])} to {show(row[f'{name}_high'])}"
                cells.append(show(row[name]) + ends * intervals)
            rows.append(cells)
        header = ["Strategy", *(heading for heading, _ in figures.values())]
        note = f"{audit.repeats} repeats, on {audit.n_rows:,} test rows."
        note += " Each figure stands over its 95% interval." * intervals
        marked = next((i for i, row in enumerate(found) if row["strategy"] == "student"), None)
        grids.append(Grid(f"With {words}", note, header, rows, range(1, len(header)), marked))
    return grids
