"""How much do the members differ, and on which rows?"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from seedwise.core.causes import CAUSES
from seedwise.core.decisions import Threshold
from seedwise.core.errors import InputError
from seedwise.core.pool import Pool
from seedwise.core.results import UNEXPORTED, Finding, Interval, Plotted, Record, Table
from seedwise.core.types import Array, Label, Metric
from seedwise.display.text import number, percent
from seedwise.measure.intervals import Estimate
from seedwise.measure.membership import Membership
from seedwise.measure.metrics import LOG_LOSS
from seedwise.measure.noise import Noise
from seedwise.measure.pairs import Pairs
from seedwise.measure.scores import Scorer, Scores
from seedwise.measure.spread import shortlist_turnover, spread_of
from seedwise.measure.unstable import least_stable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SAMPLES_ROWS = ("subsample", "bootstrap", "data")
"""The ways to vary members that give each one its own sample of the training rows."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Stability(Record, Plotted):
    """How much a pool's members differ.

    Attributes:
        variance: The variance across members, averaged over rows and classes.
        rmse: How far apart two members' outputs sit: the mean over rows of sqrt(2 x variance).
        flip_rate: The chance that two members decide a row differently, on any of its labels. None
            for regression without a threshold, as is ``disagreement``.
        disagreement: The share of rows that are not unanimous. It grows with the pool.
        positive_rate: The share of decisions that are positive.
        flips_per_positive: Flips into or out of the positive class, for each positive decision.
        top_k_overlap: The share of one member's ``top_k`` highest-scored rows in another's.
        score, log_loss: The average member's. Steadiness means little without them, since a
            constant model has no variance.
        members: The members that count. A finding names any copies and collapsed runs.
        noise: How much two of them differ, as the yardstick that ``flips`` uses.
        rows: The least stable rows, worst first.
        pairwise: Members x members flip rates, or differences in value where nothing is decided.
    """

    variance: float
    rmse: float
    flip_rate: float | None = None
    disagreement: float | None = None
    positive_rate: float | None = None
    flips_per_positive: float | None = None
    top_k: int | None = None
    top_k_overlap: float | None = None
    score: float | None = None
    log_loss: float | None = None
    kind: str
    metric: str | None
    threshold: Threshold | None
    positive: Label | None
    varied: str | None
    members: tuple[str, ...]
    noise: Noise
    rows: Table
    pairwise: Array = field(metadata=UNEXPORTED)

    @property
    def verdict(self) -> list[str]:
        cause = CAUSES.get(str(self.varied), "From one run to another")
        if self.flip_rate is None:
            low, high = map(number, self.intervals["rmse"])
            return [f"{cause}, a prediction moves by about {number(self.rmse)} ({low} to {high})."]
        low, high = map(percent, self.intervals["flip_rate"])
        multilabel = self.kind == "multilabel"
        cut = f" at a threshold of {self.threshold:g}" if isinstance(self.threshold, float) else ""
        what = "rows change on at least one label" if multilabel else "decisions change"
        sentences = [f"{cause}, {percent(self.flip_rate)} of {what}{cut} ({low} to {high})."]
        if self.flips_per_positive and self.positive_rate and (cut or self.positive_rate < 0.25):
            flips = 100 * self.flips_per_positive
            label = "positive" if self.positive is None else repr(self.positive)
            unit = "labels" if multilabel else "decisions"
            sentences.append(f"For every 100 {label} {unit}, {flips:.3g} flip in or out.")
        return sentences

    def _draw(self, ax: "Axes") -> None:
        from seedwise.measure.plots import pairwise

        pairwise(self, ax)


def stability(
    pool: Pool,
    *,
    threshold: Threshold | None = None,
    positive: Label | None = None,
    metric: Metric | None = None,
    top_k: int | None = None,
    worst: int | None = 100,
) -> Stability:
    """Measure how much the members' predictions differ, with 95% intervals.

    Args:
        top_k: The length of a ranked shortlist; by default a tenth of the rows.
        worst: How many of the least stable rows to list. None lists every row.

    >>> stability(Pool([[0, 0, 1, 1], [0, 1, 1, 1]])).flip_rate
    0.25
    """
    if worst is not None and not (isinstance(worst, int | np.integer) and worst >= 0):
        raise InputError(f"worst is {worst}.", "Give a whole number of rows, or None for all.")
    membership = Membership.of(pool.using(threshold, positive, metric))
    scores = None if pool.y is None else Scorer(membership.pool).overall
    return stability_of(membership, scores, top_k, worst)


def stability_of(
    membership: Membership,
    scores: Scores | None,
    top_k: int | None = None,
    worst: int | None = 100,
) -> Stability:
    """``scores`` are those of the members that count."""
    pool = membership.pool
    spread, units = spread_of(pool), pool.group_codes()
    found = spread.estimates
    figures: dict[str, Any] = {}
    intervals: dict[str, Interval] = {}

    def add(name: str, estimate: Estimate, interval: Interval) -> None:
        figures[name], intervals[name] = estimate.value, interval

    add("variance", found["variance"], found["variance"].size_interval(units, spread=True))
    add("rmse", found["rmse"], found["rmse"].root_interval(units))
    for name in ("flip_rate", "disagreement", "positive_rate"):
        if name in found:
            add(name, found[name], found[name].share_interval(units, spread=name == "disagreement"))
    if figures.get("positive_rate"):
        ratio = found["positive_flips"].over(found["positive_rate"])
        most = found["positive_flips"].share_interval(units).high / figures["positive_rate"]
        interval = ratio.size_interval(units)
        high = min(interval.high if ratio.value > 0 else most, 2.0)
        add("flips_per_positive", ratio, Interval(interval.low, high, interval.resampled))
    if (ranking := _ranking(pool, top_k)) is not None:
        figures["top_k"] = top_k or max(1, pool.n_rows // 10)
        lost = shortlist_turnover(ranking, figures["top_k"])
        kept = Estimate(1 - lost.rows, 1 - lost.jackknife)
        add("top_k_overlap", kept, kept.share_interval(units))
    if scores is not None:
        add("score", scores.mean, scores.mean.plain_interval(None))
        if pool.has_probabilities:
            losses = scores if scores.measure is LOG_LOSS else Scorer(pool, LOG_LOSS).overall
            add("log_loss", losses.mean, losses.mean.plain_interval(None))

    column = pool.decision_rule.positive_column
    return Stability(
        **figures,
        kind=pool.kind,
        metric=scores.measure.name if scores else None,
        threshold=pool.threshold,
        positive=None if column is None else pool.classes[column],
        varied=pool.varied,
        members=pool.members,
        noise=Noise.between(Pairs.of(pool, spread), varied=pool.varied),
        rows=least_stable(pool, found, worst),
        pairwise=spread.pairwise,
        intervals=intervals,
        findings=(*membership.findings, *_findings(pool, figures["variance"])),
    )


def _ranking(pool: Pool, top_k: int | None) -> Array | None:
    """Members x rows of the one score by which rows can be ranked, where there is one."""
    if top_k is not None and not (
        isinstance(top_k, int | np.integer) and 1 <= top_k <= pool.n_rows
    ):
        raise InputError(f"top_k is {top_k}.", f"Give a whole number from 1 to {pool.n_rows:,}.")
    column = 0 if pool.kind == "values" else pool.decision_rule.positive_column
    if column is not None and pool.kind != "labels":
        return np.concatenate([block[..., column].copy() for _, block in pool.blocks()], axis=1)
    if top_k is not None:
        raise InputError("top_k needs one score to rank rows by.", "Give scores, and positive.")
    return None


def _findings(pool: Pool, variance: float) -> list[Finding]:
    findings = []
    if variance == 0:
        findings.append(
            Finding(
                "identical_members",
                "All members predict exactly the same, which does not show the model to be stable.",
                "Many learners ignore the seed: vary the training rows instead.",
            )
        )
    if pool.n_members < 3:
        findings.append(
            Finding(
                "two_members",
                "With two members, the intervals describe this pair alone.",
                "Add members to learn how another run would differ.",
            )
        )
    return findings
