"""Tables of what retraining changes: flips between two models, and audits."""

from collections.abc import Callable
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from seedwise.core.results import Table
from seedwise.core.words import number, percent, spoken
from seedwise.measure.flips import Flips
from seedwise.reporting.grid import Grid, cell

if TYPE_CHECKING:
    from seedwise.experiments.audit import Audit

MOST_LISTED = 12


def flips_grids(flips: Flips) -> list[Grid]:
    truth_known = flips.negative_rate is not None
    splits = {"By true class" if truth_known else "By old decision": flips.by_class}
    splits["By group"] = flips.by_group
    grids = [_split(title, table) for title, table in splits.items() if table is not None]
    names = [name for name in flips.rows.columns if name != "negative"]
    rows = [[cell(row[name]) for name in names] for row in islice(flips.rows, MOST_LISTED)]
    title = "Rows that moved most" if flips.rate is None else "Flipped rows"
    header = ["Row", *(name.capitalize() for name in names[1:])]
    return [*grids, Grid(title, _cut(flips.rows), header, rows, ())] if rows else grids


def _split(title: str, table: Table) -> Grid:
    heading, figure = next(iter(table.columns)), "rate" if "rate" in table.columns else "rmse"
    show, worse = percent if figure == "rate" else number, "negative_rate" in table.columns
    rows = [
        [
            str(row[heading]) or "(none)",
            f"{row['rows']:,}",
            show(row[figure]),
            f"{show(row['low'])} to {show(row['high'])}",
            *([percent(row["negative_rate"])] if worse else []),
        ]
        for row in islice(table, MOST_LISTED)
    ]
    header = [heading.capitalize(), "Rows", "Flips" if figure == "rate" else "Move", "95% interval"]
    return Grid(title, _cut(table), header + ["Now wrong"] * worse, rows, (1, 2, 3, 4))


def _cut(table: Table) -> str:
    return f"The first {MOST_LISTED} of {len(table):,}." if len(table) > MOST_LISTED else ""


def audit_figures(audit: "Audit") -> dict[str, tuple[str, Callable[[float], str]]]:
    """The figures that apply to this audit, each with its heading and its format."""
    figures: dict[str, tuple[str, Callable[[float], str]]] = {
        "variance": ("Variance", lambda value: f"{value:.3g}"),
        "flip_rate": ("Flips", percent),
        "score": (spoken(audit.metric).capitalize(), number),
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
