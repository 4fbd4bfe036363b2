"""The report's pictures, with their titles and captions."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from seedwise.core.decisions import Scoring
from seedwise.display.html import Picture, render_plot
from seedwise.display.plots import MAX_NAMED
from seedwise.display.text import percent
from seedwise.measure.compare import Comparison
from seedwise.measure.ensembles.plots import plot_competence
from seedwise.measure.ensembles.result import Gain
from seedwise.measure.plots import plot_unstable_rows
from seedwise.measure.stability import Stability
from seedwise.ship.selection.plots import plot_centrality
from seedwise.ship.selection.select import Selection

if TYPE_CHECKING:  # A report on saved predictions loads none of the code that trains models.
    from seedwise.workflows.fit_result import Fit


def saved_model_pictures(fit: "Fit") -> Iterator[Picture]:
    if fit.shipment.candidates is not None:
        caption = (
            "Each is estimated by cross-validation, for a retrain with 5% of the rows changed."
        )
        yield Picture("What was tried", caption, render_plot(fit.shipment.plot, 3.4))
    if (anchoring := fit.shipment.anchoring) is not None:
        caption = "A larger loss budget keeps more of the old model's predictions."
        yield Picture("The price of the anchor", caption, render_plot(anchoring.plot, 3.4))


def selection_picture(selection: Selection, comparison: Comparison | None) -> Picture:
    title, caption = (
        "Distance from the mean",
        "Members on the left are the most typical of the pool.",
    )
    table = selection.table
    height = 1.6 + min(len(table), MAX_NAMED) / 6
    if comparison is not None:
        title, height = "Score against distance from the mean", 4.2
        caption += f" {'Higher' if comparison.greater_is_better else 'Lower'} scores are better."
    source = render_plot(lambda ax: plot_centrality(ax, table, selection.metric), height)
    return Picture(title, caption, source)


def stability_pictures(stability: Stability) -> Iterator[Picture]:
    title = "Pairwise differences" if stability.flip_rate is None else "Pairwise flips"
    caption = "What would change if one member replaced another. A dark stripe marks an outlier."
    yield Picture(title, caption, render_plot(stability.plot, 5.2))
    caption = "The predictions for these rows depend most on which run is shipped."
    rows, scoring = stability.rows, Scoring(stability.threshold, stability.positive)
    source = render_plot(lambda ax: plot_unstable_rows(ax, rows, stability.kind, scoring), 4.8)
    yield Picture("The least stable rows", caption, source)


def gain_pictures(gain: Gain) -> Iterator[Picture]:
    caption = "Solid lines are averages over the subsets of the pool with that many members."
    yield Picture("Would an ensemble pay?", caption, render_plot(gain.plot, 3.8), gain.answer)
    if (curve := gain.competence) is not None and gain.disagreement:
        items = "labels" if gain.per_label else "rows"
        outcome = (
            f"falls short by {percent(gain.slack)} of {items}" if gain.slack else "is competent"
        )
        caption = (
            "A vote is competent if narrow wins are at least as common as equally narrow losses."
        )
        source = render_plot(lambda ax: plot_competence(ax, curve, items), 3.2)
        yield Picture("Is the vote competent?", f"{caption} This one {outcome}.", source)
