"""Tables of what retraining changes: flips between two models, and audits."""

from itertools import islice
from typing import TYPE_CHECKING

from seedwise.core.results import Table
from seedwise.display.grid import Grid, format_cell
from seedwise.display.text import number, percent
from seedwise.measure.flips import Flips

if TYPE_CHECKING:
    pass

MOST_LISTED = 12


def flips_grids(flips: Flips) -> list[Grid]:
    truth_known = flips.negative_rate is not None
    splits = {"By true class" if truth_known else "By old decision": flips.by_class}
    splits["By group"] = flips.by_group
    grids = [_split(title, table) for title, table in splits.items() if table is not None]
    names = [name for name in flips.rows.columns if name != "negative"]
    rows = [[format_cell(row[name]) for name in names] for row in islice(flips.rows, MOST_LISTED)]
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
