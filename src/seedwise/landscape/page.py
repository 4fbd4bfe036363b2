"""The HTML page of a phase diagram."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from seedwise.display.grid import Grid, format_cell
from seedwise.display.html import Picture, render_page, render_plot
from seedwise.display.text import humanise

if TYPE_CHECKING:
    from seedwise.landscape.diagram import PhaseDiagram


def diagram_page(result: PhaseDiagram) -> str:
    from seedwise.landscape.plots import diagram

    picture = Picture(
        "Errors, measurements and phases", "", render_plot(partial(diagram, result), 8)
    )
    header = [humanise(name).capitalize() for name in result.table.columns]
    rows = [[*map(format_cell, row.values())] for row in result.table]
    grid = Grid("Cells", "Errors are in percent.", header, rows, range(len(header) - 1))
    subject = f"{result.load} against {result.temperature}, with {result.n_members} seeds a cell"
    return render_page("Phase diagram", humanise(subject), result, [picture], [grid])
