"""Run every analysis of a pool once, and render the results as text, JSON or a page."""

from __future__ import annotations

from typing import TYPE_CHECKING

from seedwise.core.decisions import Threshold
from seedwise.core.pool import Pool
from seedwise.core.results import Finding
from seedwise.core.types import Kind, Label, Metric
from seedwise.display.html import render_page
from seedwise.io.reports import PagedRecord
from seedwise.measure.compare import Comparison, comparison_of
from seedwise.measure.distances import distances
from seedwise.measure.ensembles.gain import gain_of
from seedwise.measure.ensembles.grids import gain_grids
from seedwise.measure.ensembles.result import Gain
from seedwise.measure.membership import Membership
from seedwise.measure.scores import Scorer, request_truth
from seedwise.measure.stability import Stability, stability_of
from seedwise.ship.selection.select import Selection, Selector
from seedwise.workflows import report_grids as grids
from seedwise.workflows import report_pictures as pictures

if TYPE_CHECKING:
    from seedwise.workflows.fit_result import Fit


class Report(PagedRecord):
    """A pool's stability, comparison, selection and gain from ensembling.

    Attributes:
        subject: What was analysed, as a phrase.
        kind: What the pool's predictions hold.
        n_members: The number of members, including any copies and collapsed runs.
        n_rows: The number of rows.
        classes: The label of each class. It is empty for regression.
        stability: The result of ``stability``.
        comparison: The result of ``compare``, or None without the truth.
        selection: The result of ``select``.
        gain: The result of ``ensemble_gain``.
        fit: What was trained and saved, if the pool was made by ``seedwise fit``.
        intervals: Empty, since each part has its own.
        findings: Anything that needs attention, with advice.
    """

    subject: str
    kind: Kind
    n_members: int
    n_rows: int
    classes: tuple[Label, ...]
    stability: Stability
    comparison: Comparison | None
    selection: Selection
    gain: Gain
    fit: Fit | None

    @property
    def verdict(self) -> list[str]:
        luck = ["Whether the best score is luck was not checked: the truth is not known."]
        comparison = self.comparison.verdict if self.comparison else luck
        if self.fit is None:
            return [*self.stability.verdict, *comparison, " ".join(self.selection.verdict)]
        headline, *saved = self.fit.verdict
        members = self.stability.verdict
        if self.stability.varied == self.fit.plain_noise.varied:  # The headline says this already.
            members = members[1:]
        between = [f"Between members, {s[0].lower()}{s[1:]}" for s in members]
        return [headline, *between, *comparison, *saved]

    def to_html(self) -> str:
        """Render the report as one page that needs no other file and runs no script."""
        choice = self.selection, self.comparison
        images = [pictures.selection_picture(*choice), *pictures.stability_pictures(self.stability)]
        images += pictures.gain_pictures(self.gain)
        tables = [grids.stability_grid(self.stability), grids.members_grid(*choice, self.fit)]
        if self.fit is not None:
            images = [*pictures.saved_model_pictures(self.fit), *images]
            tables = [*grids.saved_model_grids(self.fit), *tables, *grids.baseline_grids(self.fit)]
        tables += [*gain_grids(self.gain), grids.unstable_rows_grid(self.stability.rows)]
        return render_page("Stability report", self.subject, self, images, tables)


def report(
    pool: Pool,
    *,
    threshold: Threshold | None = None,
    positive: Label | None = None,
    metric: Metric | None = None,
) -> Report:
    """Run ``stability``, ``compare``, ``select`` and ``ensemble_gain`` on a pool.

    Args:
        pool: The members' predictions. Without the truth, their scores are not compared.
        threshold: The score at or above which a decision is positive. By default, the pool's.
        positive: The positive class. By default, the pool's.
        metric: A scikit-learn scorer, its name, or a metric function. By default, the pool's.

    Returns:
        The four results together. Its ``save`` method writes them as an HTML page or as JSON.

    Raises:
        InputError: If the threshold, the positive class or the metric does not suit the
            predictions.

    Examples:
        >>> result = report(Pool([[0, 0, 1, 1], [0, 1, 1, 1]]))
        >>> result.stability.flip_rate, result.selection.name
        (0.25, 'member_0')
    """
    return report_of(pool.using(threshold, positive, metric), None)


def report_of(pool: Pool, fit: Fit | None) -> Report:
    """``report``, for a pool that may have come from ``seedwise fit``."""
    scorer, membership = None if pool.y is None else Scorer(pool), Membership.of(pool)
    scores = scorer.overall.only(membership.counted) if scorer else None
    stability = stability_of(membership, scores)
    comparison = comparison_of(membership, scorer.overall) if scorer else None
    selection = fit.selection if fit else Selector(membership, distances(pool), scorer).select()
    found = [f for part in (fit, stability, comparison, selection) if part for f in part.findings]
    if fit:  # The saved model has its threshold built in, and is not one of these members.
        irrelevant = ("threshold_not_in_model", "no_benefit", "tie", "offset")
        found = [finding for finding in found if finding.code not in irrelevant]
    if scorer is None:
        message = "Without the truth, the chosen member may be stable and yet score badly."
        found.append(Finding("no_truth", message, f"{request_truth()} to have the scores checked."))
    return Report(
        subject=fit.summary if fit else pool.summary,
        kind=pool.kind,
        n_members=pool.n_members,
        n_rows=pool.n_rows,
        classes=pool.classes,
        stability=stability,
        comparison=comparison,
        selection=selection,
        gain=gain_of(membership),
        fit=fit,
        findings=tuple(dict.fromkeys(found)),
    )
