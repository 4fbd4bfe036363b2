"""Everything that seedwise can say about a pool, gathered once and rendered many ways."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from seedwise.core.decisions import Threshold
from seedwise.core.pool import Pool
from seedwise.core.results import Finding
from seedwise.core.types import Label, Metric
from seedwise.io.reports import PagedRecord
from seedwise.measure.compare import Comparison, comparison_of
from seedwise.measure.distances import distances
from seedwise.measure.ensembles.gain import gain_of
from seedwise.measure.ensembles.record import Gain
from seedwise.measure.membership import Membership
from seedwise.measure.scores import Scorer
from seedwise.measure.stability import Stability, stability_of
from seedwise.ship.selection.select import Selection, selection_of

if TYPE_CHECKING:
    from seedwise.workflows.fit_result import Fit

_NO_TRUTH = Finding(
    "no_truth",
    "Without the true answers, the chosen member may be steady and yet score badly.",
    "Give them (--truth) to have the scores checked.",
)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Report(PagedRecord):
    """A pool's stability, comparison, selection and gain from ensembling.

    Attributes:
        comparison: None without the truth.
        fit: How the pool came from a table, if ``seedwise fit`` made it.
    """

    subject: str
    kind: str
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
        if self.stability.varied == self.fit.plain_noise.varied:  # The headline has that figure.
            members = members[1:]
        between = [f"Between members, {s[0].lower()}{s[1:]}" for s in members]
        return [headline, *between, *comparison, *saved]

    def to_html(self) -> str:
        from seedwise.workflows.report_page import report_page

        return report_page(self)


def report(
    pool: Pool,
    *,
    threshold: Threshold | None = None,
    positive: Label | None = None,
    metric: Metric | None = None,
) -> Report:
    """Measure a pool, compare its members and choose one. ``save`` writes the result as HTML."""
    return report_of(pool.using(threshold, positive, metric), None)


def report_of(pool: Pool, fit: Fit | None) -> Report:
    scorer, membership = None if pool.y is None else Scorer(pool), Membership.of(pool)
    stability = stability_of(
        membership, scorer.overall.only(membership.counted) if scorer else None
    )
    comparison = comparison_of(membership, scorer.overall) if scorer else None
    selection = fit.selection if fit else selection_of(membership, distances(pool), scorer)
    found = [f for part in (fit, stability, comparison, selection) if part for f in part.findings]
    if fit:  # A run's model has its threshold built in, and need not be a member.
        moot = ["threshold_not_in_model"] + ["no_benefit", "tie"] * (
            fit.shipment.strategy != "central"
        )
        found = [finding for finding in found if finding.code not in moot]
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
        findings=tuple(dict.fromkeys(found if scorer else [*found, _NO_TRUTH])),
    )
