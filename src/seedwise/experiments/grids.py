"""The tables of an audit and of the sources of change, as the text that a reader sees."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from seedwise.core.results import Table
from seedwise.display.grid import Grid
from seedwise.display.text import humanise, number, percent
from seedwise.experiments.strategies import CONDITIONS

_Row: TypeAlias = Mapping[str, Any]
_Formats: TypeAlias = dict[str, tuple[str, Callable[[float], str]]]
"""For each column of a table, its heading and the function that formats its values."""

_SPREAD: _Formats = {
    "variance": ("Variance", "{:.3g}".format),
    "rmse": ("RMSE", "{:.3g}".format),
    "flip_rate": ("Flips", percent),
}


def audit_formats(table: Table, metric: str) -> _Formats:
    """The statistics that apply to this audit."""
    formats: _Formats = {
        "variance": _SPREAD["variance"],
        "flip_rate": _SPREAD["flip_rate"],
        "score": (humanise(metric).capitalize(), number),
        "log_loss": ("Log loss", number),
        "train_seconds": ("Train (s)", "{:.3g}".format),
        "predict_seconds": ("Predict (ms)", lambda value: f"{1000 * value:.3g}"),
    }
    if metric == "log_loss":
        del formats["log_loss"]
    return {name: how for name, how in formats.items() if not np.isnan(table[name]).all()}


def audit_grids(table: Table, metric: str, note: str, *, intervals: bool) -> list[Grid]:
    formats, grids = audit_formats(table, metric), []
    for varied, words in CONDITIONS.items():
        rows = [row for row in table if row["varied"] == varied]
        grid = _grid(f"With {words}", note, "strategy", rows, formats, intervals)
        marked = next((i for i, row in enumerate(rows) if row["strategy"] == "student"), None)
        grids.append(replace(grid, marked=marked))
    return grids


def sources_grids(
    table: Table, remedies: Table, metric: str | None, note: str, *, intervals: bool
) -> list[Grid]:
    formats = {name: how for name, how in _SPREAD.items() if np.nan_to_num(table[name]).any()}
    formats = formats or {"variance": _SPREAD["variance"]}
    grids = [_grid("Sources of change", note, "source", list(table), formats, intervals)]
    if len(remedies):
        sources = [source for source in table["source"].tolist() if source in remedies["source"]]
        grids += _remedy_grids(remedies, sources, metric, intervals)
    return grids


def _grid(
    title: str, note: str, key: str, rows: Sequence[_Row], formats: _Formats, intervals: bool
) -> Grid:
    def cell(row: _Row, name: str) -> str:
        if math.isnan(row[name]):
            return "not measured"
        value, low, high = (formats[name][1](row[name + end]) for end in ("", "_low", "_high"))
        return f"{value}\n{low} to {high}" if intervals else value

    if intervals:
        note += " Each value has its 95% interval below it."
    header = [key.capitalize(), *(heading for heading, _ in formats.values())]
    cells = [[row[key], *(cell(row, name) for name in formats)] for row in rows]
    return Grid(title, note, header, cells, range(1, len(header)))


def _remedy_grids(
    remedies: Table, sources: Sequence[str], metric: str | None, intervals: bool
) -> list[Grid]:
    by_remedy: dict[str, dict[str, _Row]] = {}
    for row in remedies:
        by_remedy.setdefault(row["remedy"], {})[row["source"]] = row
    rows, usage = [], []
    for name, tried in by_remedy.items():
        last = [*tried.values()][-1]
        cells = [f"{tried[source]['left']:.0%}" if source in tried else "" for source in sources]
        if metric:
            change, low, high = (  # Adding zero turns -0 into 0.
                f"{round(last[f'score_change{end}'], 12) + 0:+.2g}" for end in ("", "_low", "_high")
            )
            cells.append(f"{change} ({low} to {high})" if intervals else change)
        rows.append([name, *cells, f"{last['time']:.1f}x"])
        usage.append([name, last["how"]])
    header = ["Remedy", *sources, *([humanise(metric).capitalize()] if metric else []), "Time"]
    note = (
        "The approximate share of each source's variance that is left, and the change in score and "
        "training time. A blank cell was not tried."
    )
    return [
        Grid("Remedies", note, header, rows, range(1, len(header))),
        Grid("How to apply them", "", ["Remedy", "In Python"], usage, ()),
    ]
