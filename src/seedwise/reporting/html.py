"""A report as one self-contained page, and any result as a notebook view."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined

from seedwise import __version__
from seedwise.core.results import Record
from seedwise.core.words import percent
from seedwise.reporting.grid import Grid

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from seedwise.experiments.audit import Audit
    from seedwise.experiments.sources import Sources
    from seedwise.measure.ensembles.record import Gain
    from seedwise.reporting.report import Report

_TEMPLATES = Environment(
    loader=PackageLoader("seedwise.reporting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    source: str
    answer: str = ""


def notebook_view(record: Record) -> str:
    return _TEMPLATES.get_template("verdict.html").render(record=record)


def page(report: Report) -> str:
    from seedwise.reporting.tables import grids

    return _page("Stability report", report.subject, report, _pictures(report), grids(report))


def audit_page(audit: Audit) -> str:
    from seedwise.reporting.plots.retrains import strategies
    from seedwise.reporting.retrains import audit_grids

    subject = f"{audit.repeats} repeats of each strategy, with pools of {audit.n_members}"
    caption = "Each strategy, repeated from scratch. The bars are 95% intervals."
    picture = Picture(
        "Steadiness, score and cost", caption, _drawn(partial(strategies, audit), 5.4)
    )
    return _page("Stability audit", subject, audit, [picture], audit_grids(audit, intervals=True))


def sources_page(sources: Sources) -> str:
    from seedwise.reporting.causes import sources_grids
    from seedwise.reporting.plots.retrains import causes

    subject = f"Up to {sources.n_members} runs for each source"
    caption = "One thing was changed at a time. The lines are 95% intervals."
    picture = Picture("What each source causes", caption, _drawn(partial(causes, sources), 3.6))
    grids = sources_grids(sources, intervals=True)
    return _page("Sources of change", subject, sources, [picture], grids)


def _page(
    title: str, subject: str, record: Record, pictures: list[Picture], grids: list[Grid]
) -> str:
    parts = {"record": record, "pictures": pictures, "grids": grids, "version": __version__}
    return _TEMPLATES.get_template("report.html").render(title=title, subject=subject, **parts)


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
            _drawn(
                partial(pools.centrality, report.selection, saved=saved),
                4.2 if scored else 1.6 + named / 6,
            ),
        ),
        Picture(
            "Pairwise flips" if stability.flip_rate is not None else "Pairwise differences",
            "What would change if one member replaced another. A dark stripe is an odd member.",
            _drawn(partial(pools.pairwise, stability), 5.2),
        ),
        Picture(
            "The least stable rows",
            "For these rows the answer depends most on which run is shipped.",
            _drawn(partial(pools.unstable_rows, stability), 4.8),
        ),
        *_ensemble_pictures(report.gain),
    ]


def _ensemble_pictures(gain: Gain) -> Iterator[Picture]:
    from seedwise.reporting.plots import ensembles

    caption = "Solid lines are means over the ways to choose that many of the members."
    drawn = _drawn(partial(ensembles.sizes, gain), 3.8)
    yield Picture("Would an ensemble pay?", caption, drawn, gain.answer)
    if gain.slack is not None and gain.disagreement:
        state = f"It misses by {percent(gain.slack)} of rows." if gain.slack else "It is."
        caption = (
            f"A vote is competent if its narrow wins never fall below its narrow losses. {state}"
        )
        yield Picture(
            "Is the vote competent?", caption, _drawn(partial(ensembles.competence, gain), 3.2)
        )


def _drawn(draw: Callable[[Axes], None], height: float) -> str:
    """A picture as a data address. In an ``img`` element, nothing in an SVG can run."""
    import matplotlib
    from matplotlib.figure import Figure

    stream = io.BytesIO()
    # The salt makes element ids repeatable. Text stays text, so that the browser's fonts draw it.
    style = {"svg.hashsalt": "seedwise", "svg.fonttype": "none"}
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((8, height), layout="compressed")
        draw(figure.add_subplot())
        figure.savefig(stream, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode()
