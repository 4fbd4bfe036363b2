"""What goes on each result's page."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from seedwise.display.html import Picture, render_page, render_plot
from seedwise.display.text import percent
from seedwise.ship.selection.plots import centrality

if TYPE_CHECKING:
    from seedwise.measure.ensembles.record import Gain
    from seedwise.workflows.report import Report


def report_page(report: Report) -> str:
    from seedwise.workflows.report_grids import grids

    return render_page("Stability report", report.subject, report, _pictures(report), grids(report))


def _pictures(report: Report) -> list[Picture]:
    from seedwise.display import plots as style
    from seedwise.measure import plots as pools

    scored, stability = report.comparison is not None, report.stability
    better = "Higher" if report.comparison and report.comparison.greater_is_better else "Lower"
    named = min(report.n_members, style.MAX_NAMED)
    saved = None
    if (fit := report.fit) is not None and fit.shipment.strategy != "central":
        distance = fit.shipment.student.distance if fit.shipment.student else 0.0
        saved = (f"{fit.shipment.name} (saved)", distance, float(fit.holdout["score"][0]))
    return [
        Picture(
            "Score against distance from the mean" if scored else "Distance from the mean",
            "Members on the left are the most typical of the pool."
            + (f" {better} scores are better." if scored else ""),
            render_plot(
                partial(centrality, report.selection, saved=saved),
                4.2 if scored else 1.6 + named / 6,
            ),
        ),
        Picture(
            "Pairwise flips" if stability.flip_rate is not None else "Pairwise differences",
            "What would change if one member replaced another. A dark stripe is an odd member.",
            render_plot(partial(pools.pairwise, stability), 5.2),
        ),
        Picture(
            "The least stable rows",
            "For these rows the answer depends most on which run is shipped.",
            render_plot(partial(pools.unstable_rows, stability), 4.8),
        ),
        *_ensemble_pictures(report.gain),
    ]


def _ensemble_pictures(gain: Gain) -> Iterator[Picture]:
    from seedwise.measure.ensembles import plots as ensembles

    caption = "Solid lines are means over the ways to choose that many of the members."
    sizes = render_plot(partial(ensembles.sizes, gain), 3.8)
    yield Picture("Would an ensemble pay?", caption, sizes, gain.answer)
    if gain.slack is not None and gain.disagreement:
        unit = "labels" if gain.per_label else "rows"
        state = f"It misses by {percent(gain.slack)} of {unit}." if gain.slack else "It is."
        caption = (
            f"A vote is competent if its narrow wins never fall below its narrow losses. {state}"
        )
        yield Picture(
            "Is the vote competent?", caption, render_plot(partial(ensembles.competence, gain), 3.2)
        )
