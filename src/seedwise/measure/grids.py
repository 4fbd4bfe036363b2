"""The flips between two models, as tables for the terminal and the report."""

from itertools import islice

from seedwise.core.results import Table
from seedwise.display.grid import Grid, format_cell
from seedwise.display.text import number, percent
from seedwise.measure.flips_result import Flips

_MAX_LISTED = 12


def flips_grids(flips: Flips) -> list[Grid]:
    truth_known = flips.negative_rate is not None
    splits = {"By true class" if truth_known else "By old decision": flips.by_class}
    splits["By group"] = flips.by_group
    grids = [_breakdown(title, table) for title, table in splits.items() if table is not None]
    names = [name for name in flips.rows.columns if name != "negative"]
    rows = [[format_cell(row[name]) for name in names] for row in islice(flips.rows, _MAX_LISTED)]
    title = "Rows that moved most" if flips.rate is None else "Flipped rows"
    header = ["Row", *(name.capitalize() for name in names[1:])]
    return [*grids, Grid(title, _truncation_note(flips.rows), header, rows, ())] if rows else grids


def _breakdown(title: str, table: Table) -> Grid:
    label = next(iter(table.columns))
    name, show = ("rate", percent) if "rate" in table.columns else ("rmse", number)
    header = [label.capitalize(), "Rows", "Flips" if name == "rate" else "Move", "95% interval"]
    if "negative_rate" in table.columns:
        header.append("Now wrong")
    rows = []
    for row in islice(table, _MAX_LISTED):
        interval = f"{show(row['low'])} to {show(row['high'])}"
        rows.append([str(row[label]) or "(none)", f"{row['rows']:,}", show(row[name]), interval])
        if "negative_rate" in row:
            rows[-1].append(percent(row["negative_rate"]))
    return Grid(title, _truncation_note(table), header, rows, (1, 2, 3, 4))


def _truncation_note(table: Table) -> str:
    return f"The first {_MAX_LISTED} of {len(table):,}." if len(table) > _MAX_LISTED else ""
