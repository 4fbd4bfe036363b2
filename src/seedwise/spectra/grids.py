"""Weight spectra as tables for display. With ``full``, a table has the page's further columns."""

import math
from collections.abc import Mapping
from typing import Any

from seedwise.core.results import Table
from seedwise.display.grid import Grid
from seedwise.display.text import humanise
from seedwise.spectra.matrices import NOT_A_MATRIX, layer_label

_BRIEF = {"alpha_corrected": "Corrected", "stable_rank": "Stable rank", "traps": "Traps"}
_FULL = _BRIEF | {
    "alpha_weighted": "Weighted",
    "log_norm": "Log norm",
    "log_spectral_norm": "Log spectral norm",
    "truncated_lambda": "Cut-off rate",
    "spikes": "Spikes",
}


def layer_grids(layers: Table, left_out: Table, *, full: bool) -> list[Grid]:
    shown = _non_empty_columns(layers, _FULL if full else {"traps": "Traps"})
    rows = [[layer_label(r["name"], r["part"]), r["verdict"], *_cells(r, shown)] for r in layers]
    header = ["Layer", "Verdict", "Alpha", "95% interval", *shown.values()]
    note = "Corrected is alpha without the effect of the aspect ratio." if full else ""
    grids = [Grid("Layers", note, header, rows, range(2, len(header)))]
    if full and len(left_out):
        rest = sorted(left_out, key=lambda row: row["reason"] == NOT_A_MATRIX)
        grids.append(Grid("Left out", "", ["Tensor", "Reason"], [[*r.values()] for r in rest], ()))
    return grids


def checkpoint_grids(
    table: Table, correlations: Table | None, by_family: Table | None, *, full: bool
) -> list[Grid]:
    shown = _non_empty_columns(table, {"score": "Score"} | (_FULL if full else _BRIEF))
    grouped = len(set(table.columns.get("family", ()))) > 1
    labels = {"name": "Checkpoint"} | ({"family": "Family"} if grouped else {})
    rows = [[*(row[name] for name in labels), *_cells(row, shown)] for row in table]
    header = [*labels.values(), "Alpha", "95% interval", *shown.values()]
    note = "Each statistic is a mean over the layers."
    grids = [Grid("Checkpoints", note, header, rows, range(len(labels), len(header)))]
    if correlations is not None and by_family is not None:
        grids.append(_correlation_grid(correlations, by_family, grouped, full))
    return grids


def _correlation_grid(table: Table, by_family: Table, grouped: bool, full: bool) -> Grid:
    def rho(value: float, chance: float = math.inf) -> str:
        star = "*" if abs(value) > chance else " "
        return "none" if math.isnan(value) else f"{value:+.2f}{star}"

    scopes = {"overall": "Overall"} | ({"within": "Within families"} if grouped else {})
    families = [*dict.fromkeys(by_family["family"].tolist())] if grouped and full else []
    rows = [
        [
            humanise(row["metric"]) + (" (Simpson's paradox)" if row["simpson"] else ""),
            *(rho(row[scope], row[f"{scope}_chance"]) for scope in scopes),
            *map(rho, by_family["rho"][by_family["metric"] == row["metric"]][: len(families)]),
        ]
        for row in table
    ]
    header = ["Metric", *scopes.values(), *families]
    note = "Spearman's rho. A star marks a correlation that is significant at the 5% level."
    return Grid("Correlation with the score", note, header, rows, range(1, len(header)))


def _non_empty_columns(table: Table, headings: Mapping[str, str]) -> dict[str, str]:
    """Keep the headings of the columns that hold any value."""
    present = (name for name in headings if name in table.columns)
    return {name: headings[name] for name in present if not all(map(math.isnan, table[name]))}


def _cells(row: Mapping[str, Any], columns: Mapping[str, str]) -> list[str]:
    """Format alpha, its interval and the given columns."""
    alpha = [f"{row['alpha']:.2f}", f"{row['alpha_low']:.2f} to {row['alpha_high']:.2f}"]
    others = [_format(row[name]) for name in columns]
    return ["none", "", *others] if math.isnan(row["alpha"]) else [*alpha, *others]


def _format(value: float) -> str:
    return "none" if math.isnan(value) else f"{value:.0f}" if 1e3 <= value < 1e6 else f"{value:.3g}"
