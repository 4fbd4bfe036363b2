"""Weight spectra as tables. The terminal gets fewer columns than the page."""

import math
from collections.abc import Mapping
from typing import Any

from seedwise.core.results import Table
from seedwise.display.grid import Grid
from seedwise.display.text import humanise
from seedwise.spectra.analysis import Spectra
from seedwise.spectra.ranking import Checkpoints

_BRIEF = {"alpha_corrected": "Corrected", "stable_rank": "Stable rank", "traps": "Traps"}
_MORE = {
    "alpha_weighted": "Weighted",
    "log_norm": "Log norm",
    "log_spectral_norm": "Log spectral norm",
    "truncated_lambda": "Cut-off rate",
    "spikes": "Spikes",
}


def layer_name(row: Mapping[str, Any]) -> str:
    return str(row["name"] + f" ({row['part']})" * bool(row["part"]))


def spectra_grids(result: Spectra | Checkpoints, *, full: bool) -> list[Grid]:
    return _layers(result, full) if isinstance(result, Spectra) else _checkpoints(result, full)


def _layers(spectra: Spectra, full: bool) -> list[Grid]:
    shown = _shown(spectra.layers, _BRIEF | _MORE if full else {"traps": "Traps"})
    rows = [
        [layer_name(row), row["verdict"], *_alpha(row), *(_figure(row[name]) for name in shown)]
        for row in spectra.layers
    ]
    header = ["Layer", "Verdict", "Alpha", "95% interval", *shown.values()]
    note = "Corrected is alpha with the effect of the aspect ratio taken out." * full
    grids = [Grid("Layers", note, header, rows, range(2, len(header)))]
    if full and len(spectra.left_out):
        left = sorted(spectra.left_out, key=lambda row: row["reason"] == "not a matrix")
        grids.append(Grid("Left out", "", ["Tensor", "Reason"], [[*r.values()] for r in left], ()))
    return grids


def _checkpoints(ranked: Checkpoints, full: bool) -> list[Grid]:
    shown = _shown(ranked.table, {"score": "Score"} | (_BRIEF | _MORE if full else _BRIEF))
    grouped = ranked.by_family is not None and len(set(ranked.table["family"].tolist())) > 1
    named = {"name": "Checkpoint"} | ({"family": "Family"} if grouped else {})
    rows = [
        [*(row[name] for name in named), *_alpha(row), *(_figure(row[name]) for name in shown)]
        for row in ranked.table
    ]
    header = [*named.values(), "Alpha", "95% interval", *shown.values()]
    note = "Each figure is a mean over the layers."
    grids = [Grid("Checkpoints", note, header, rows, range(len(named), len(header)))]
    if ranked.correlations is not None and ranked.by_family is not None:
        grids.append(_correlations(ranked.correlations, ranked.by_family, grouped, full))
    return grids


def _correlations(table: Table, by_family: Table, grouped: bool, full: bool) -> Grid:
    def rho(value: float, chance: float = math.inf) -> str:
        return "none" if math.isnan(value) else f"{value:+.2f}" + " *"[int(abs(value) > chance)]

    scopes = ["overall", "within"] if grouped else ["overall"]
    families = [*dict.fromkeys(by_family["family"].tolist())] if grouped and full else []
    rows = [
        [
            humanise(row["metric"]) + " (Simpson's paradox)" * row["simpson"],
            *(rho(row[scope], row[f"{scope}_chance"]) for scope in scopes),
            *map(rho, by_family["rho"][by_family["metric"] == row["metric"]][: len(families)]),
        ]
        for row in table
    ]
    header = ["Metric", *["Overall", "Within families"][: len(scopes)], *families]
    note = "Spearman's rho. A star marks more than chance gives 95% of the time."
    return Grid("Correlation with the score", note, header, rows, range(1, len(header)))


def _shown(table: Table, wanted: Mapping[str, str]) -> dict[str, str]:
    measured = (name for name in wanted if name in table.columns)
    return {name: wanted[name] for name in measured if not all(map(math.isnan, table[name]))}


def _alpha(row: Mapping[str, Any]) -> list[str]:
    if math.isnan(row["alpha"]):
        return ["none", ""]
    return [f"{row['alpha']:.2f}", f"{row['alpha_low']:.2f} to {row['alpha_high']:.2f}"]


def _figure(value: float) -> str:
    return "none" if math.isnan(value) else f"{value:.0f}" if 1e3 <= value < 1e6 else f"{value:.3g}"
