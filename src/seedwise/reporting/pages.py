"""What goes on each result's page."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seedwise.core.types import Location
from seedwise.core.words import counted, percent, spoken
from seedwise.io.atomic import write_text
from seedwise.reporting.grid import Grid, cell
from seedwise.reporting.html import Picture, drawn, render

if TYPE_CHECKING:
    from seedwise.experiments.audit import Audit
    from seedwise.experiments.sources import Sources
    from seedwise.landscape.diagram import PhaseDiagram
    from seedwise.measure.ensembles.record import Gain
    from seedwise.reporting.report import Report
    from seedwise.spectra.analysis import Spectra
    from seedwise.spectra.ranking import Checkpoints

_MOST_SPECTRA = 1200  # On one page. Each adds about 2 kB.
_DEPTH = "With 95% intervals. For a safetensors file, the order is read from the layers' names."


def page(record: Any) -> str:
    pages: dict[str, Callable[[Any], str]] = {
        "Report": _report,
        "Audit": _audit,
        "Sources": _sources,
        "Spectra": _spectra,
        "Checkpoints": _checkpoints,
        "PhaseDiagram": _diagram,
    }
    return pages[type(record).__name__](record)


def save(record: Any, path: Location) -> None:
    write_text(path, record.to_json() if Path(path).suffix.lower() == ".json" else page(record))


def _report(report: Report) -> str:
    from seedwise.reporting.tables import grids

    return render("Stability report", report.subject, report, _pictures(report), grids(report))


def _audit(audit: Audit) -> str:
    from seedwise.reporting.plots.retrains import strategies
    from seedwise.reporting.retrains import audit_grids

    subject = f"{audit.repeats} repeats of each strategy, with pools of {audit.n_members}"
    caption = "Each strategy, repeated from scratch. The bars are 95% intervals."
    picture = Picture("Steadiness, score and cost", caption, drawn(partial(strategies, audit), 5.4))
    return render("Stability audit", subject, audit, [picture], audit_grids(audit, intervals=True))


def _sources(sources: Sources) -> str:
    from seedwise.reporting.causes import sources_grids
    from seedwise.reporting.plots.retrains import causes

    subject = f"Up to {sources.n_members} runs for each source"
    caption = "One thing was changed at a time. The lines are 95% intervals."
    picture = Picture("What each source causes", caption, drawn(partial(causes, sources), 3.6))
    grids = sources_grids(sources, intervals=True)
    return render("Sources of change", subject, sources, [picture], grids)


def _pictures(report: Report) -> list[Picture]:
    from seedwise.reporting.plots import pools, style

    scored, stability = report.comparison is not None, report.stability
    better = "Higher" if report.comparison and report.comparison.greater_is_better else "Lower"
    named = min(report.n_members, style.MOST_NAMED)
    saved = None
    if (fit := report.fit) is not None and fit.shipment.strategy != "central":
        distance = fit.shipment.student.distance if fit.shipment.student else 0.0
        saved = (f"{fit.shipment.name} (saved)", distance, float(fit.holdout["score"][0]))
    return [
        Picture(
            "Score against distance from the mean" if scored else "Distance from the mean",
            "Members on the left are the most typical of the pool."
            + (f" {better} scores are better." if scored else ""),
            drawn(
                partial(pools.centrality, report.selection, saved=saved),
                4.2 if scored else 1.6 + named / 6,
            ),
        ),
        Picture(
            "Pairwise flips" if stability.flip_rate is not None else "Pairwise differences",
            "What would change if one member replaced another. A dark stripe is an odd member.",
            drawn(partial(pools.pairwise, stability), 5.2),
        ),
        Picture(
            "The least stable rows",
            "For these rows the answer depends most on which run is shipped.",
            drawn(partial(pools.unstable_rows, stability), 4.8),
        ),
        *_ensemble_pictures(report.gain),
    ]


def _ensemble_pictures(gain: Gain) -> Iterator[Picture]:
    from seedwise.reporting.plots import ensembles

    caption = "Solid lines are means over the ways to choose that many of the members."
    sizes = drawn(partial(ensembles.sizes, gain), 3.8)
    yield Picture("Would an ensemble pay?", caption, sizes, gain.answer)
    if gain.slack is not None and gain.disagreement:
        unit = "labels" if gain.per_label else "rows"
        state = f"It misses by {percent(gain.slack)} of {unit}." if gain.slack else "It is."
        caption = (
            f"A vote is competent if its narrow wins never fall below its narrow losses. {state}"
        )
        yield Picture(
            "Is the vote competent?", caption, drawn(partial(ensembles.competence, gain), 3.2)
        )


def _diagram(result: PhaseDiagram) -> str:
    from seedwise.reporting.plots.landscape import diagram

    picture = Picture("Errors, measurements and phases", "", drawn(partial(diagram, result), 8))
    header = [spoken(name).capitalize() for name in result.table.columns]
    rows = [[*map(cell, row.values())] for row in result.table]
    grid = Grid("Cells", "Errors are in percent.", header, rows, range(len(header) - 1))
    subject = f"{result.load} against {result.temperature}, with {result.n_members} seeds a cell"
    return render("Phase diagram", spoken(subject), result, [picture], [grid])


def _spectra(spectra: Spectra) -> str:
    from seedwise.reporting.plots.spectra import depth
    from seedwise.reporting.spectra import spectra_grids

    pictures = [
        Picture("Alpha against depth", _DEPTH, drawn(partial(depth, spectra), 3.8)),
        _each_layer("Each layer's spectrum and fit", spectra),
    ]
    subject = f"By {spectra.convention}'s conventions"
    return render("Weight spectra", subject, spectra, pictures, spectra_grids(spectra, full=True))


def _checkpoints(ranked: Checkpoints) -> str:
    from seedwise.reporting.plots import spectra as plots
    from seedwise.reporting.spectra import spectra_grids

    count = len(ranked.table)
    title = "Mean alpha" + " against the score" * (ranked.correlations is not None)
    height = 4.2 if ranked.correlations else 1.4 + min(count, 30) / 5
    pictures = [
        Picture(title, "With 95% intervals.", drawn(partial(plots.ranking, ranked), height)),
        Picture("Alpha against depth", "", drawn(partial(plots.depths, ranked), 3.8)),
    ]
    room = _MOST_SPECTRA
    for name, spectra in ranked.checkpoints.items():
        if room > 0:
            pictures.append(_each_layer(f"The layers of {name}", spectra))
        room -= len(spectra.layers)
    subject = counted(count, "checkpoint") + "; layers are drawn for the first" * (room < 0)
    return render("Weight spectra", subject, ranked, pictures, spectra_grids(ranked, full=True))


def _each_layer(title: str, spectra: Spectra) -> Picture:
    from seedwise.reporting.plots.spectra import ACROSS, sheet

    count = min(len(spectra.layers), _MOST_SPECTRA)
    caption = (
        "Eigenvalues (across) against their rank (up), both on log scales, so that a power law is "
        "a straight line. The fit is orange, and noise would end at the dashed line."
    ) + f" These are the first {count:,} layers." * (count < len(spectra.layers))
    return Picture(title, caption, drawn(partial(sheet, spectra, count), 1.6 * -(-count // ACROSS)))
