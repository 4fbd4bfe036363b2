"""Measure how much the members differ, and on which rows."""

from dataclasses import field
from typing import Any

import numpy as np

from seedwise.core.causes import CAUSES
from seedwise.core.decisions import Threshold
from seedwise.core.errors import InputError
from seedwise.core.pool import Pool
from seedwise.core.results import UNEXPORTED, Finding, Interval, Plotted, Record, Table
from seedwise.core.types import Array, Kind, Label, Metric
from seedwise.display.plots import Axes
from seedwise.display.text import number, percent
from seedwise.measure.intervals import Estimate
from seedwise.measure.membership import Membership
from seedwise.measure.metrics import LOG_LOSS
from seedwise.measure.noise import Noise
from seedwise.measure.pairs import Pairs
from seedwise.measure.plots import plot_pairwise
from seedwise.measure.scores import Scorer, Scores
from seedwise.measure.spread import spread_of, top_k_overlap

ROW_SAMPLING_CAUSES = ("subsample", "bootstrap", "data")
"""The ways to vary members that give each one its own sample of the training rows."""

_IDENTICAL_MEMBERS = Finding(
    "identical_members",
    "All members predict exactly the same, which does not show that the model is stable.",
    "Many learners ignore the seed: vary the training rows instead.",
)
_TWO_MEMBERS = Finding(
    "two_members",
    "With two members, the intervals describe this pair alone.",
    "Add members to learn how another run would differ.",
)


class Stability(Record, Plotted):
    """How much a pool's members differ. A statistic that does not apply is None.

    Attributes:
        variance: The variance across members, averaged over rows and classes.
        rmse: How far apart two members' outputs are: the mean over rows of sqrt(2 x variance).
        flip_rate: The probability that two members decide a row differently, on any of its labels.
            Regression has one only at a threshold.
        disagreement: The fraction of rows on which the members are not unanimous. It grows with
            the size of the pool. Regression has one only at a threshold.
        positive_rate: The fraction of decisions that are positive.
        flips_per_positive: Flips into or out of the positive class, per positive decision.
        top_k: The number of highest-scored rows that ``top_k_overlap`` compares.
        top_k_overlap: The fraction of one member's top rows that are also among another's.
        score: The average member's score. Read it beside the variance, since a constant model is
            perfectly stable.
        log_loss: The average member's log loss.
        kind: What the pool's predictions hold.
        metric: The name of the metric of ``score``.
        threshold: The threshold at which decisions were made.
        positive: The positive class.
        varied: What differs between the members, if known, by its name in ``train``.
        members: The members that were counted. A finding names any copies and collapsed runs.
        noise: How much two members differ, as the baseline that ``flips`` compares a change with.
        rows: The least stable rows, worst first.
        pairwise: The flip rate between every two members, or for regression without a threshold,
            their root mean squared difference.
        intervals: The 95% interval of each statistic, by the name of its field.
        findings: Anything that needs attention, with advice.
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
    kind: Kind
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
            per = f"decisions for class {str(self.positive)!r}"
            if self.positive is None:
                per = "positive labels" if multilabel else "positive decisions"
            sentences.append(f"There are {100 * self.flips_per_positive:.3g} flips per 100 {per}.")
        return sentences

    def _draw(self, ax: Axes) -> None:
        plot_pairwise(ax, self.pairwise, self.members, flips=self.flip_rate is not None)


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

    The flip rate is the mean of ``decision[a, i] != decision[b, i]`` over all rows ``i`` and all
    pairs of different members ``a`` and ``b``. The intervals allow for the sampling of both rows
    and members. Copies and collapsed runs are left out.

    Args:
        pool: The members' predictions. The truth is needed only for the scores.
        threshold: The score at or above which a decision is positive. By default, the pool's.
        positive: The positive class. By default, the pool's.
        metric: A scikit-learn scorer, its name, or a metric function. By default, the pool's.
        top_k: How many of the highest-scored rows to compare between members. By default, a tenth
            of the rows.
        worst: How many of the least stable rows to list. None lists every row.

    Returns:
        The flip rate, the variance and related statistics, and the least stable rows.

    Raises:
        InputError: If ``top_k`` or ``worst`` is not a valid number of rows, if ``top_k`` is given
            but there is no single score to rank rows by, or if the threshold, the positive class
            or the metric does not suit the predictions.

    Examples:
        >>> stability(Pool([[0, 0, 1, 1], [0, 1, 1, 1]])).flip_rate
        0.25
    """
    if worst is not None and not (isinstance(worst, int | np.integer) and worst >= 0):
        raise InputError(f"worst is {worst}.", "Give a whole number of rows, or None for all.")
    if top_k is not None and not (isinstance(top_k, int | np.integer) and 0 < top_k <= pool.n_rows):
        raise InputError(f"top_k is {top_k}.", f"Give a whole number from 1 to {pool.n_rows:,}.")
    membership = Membership.of(pool.using(threshold, positive, metric))
    scores = None if pool.y is None else Scorer(membership.pool).overall
    return stability_of(membership, scores, top_k, worst)


def stability_of(
    membership: Membership, scores: Scores | None, top_k: int | None = None, worst: int | None = 100
) -> Stability:
    """``stability``, given the members that count and their scores."""
    pool = membership.pool
    spread, groups = spread_of(pool), pool.group_codes()
    estimates, positive = spread.estimates, pool.decision_rule.positive_column
    values: dict[str, Any] = {}
    intervals: dict[str, Interval] = {}

    def add(name: str, estimate: Estimate, interval: Interval) -> None:
        values[name], intervals[name] = estimate.value, interval

    for name, statistic in spread.statistics(groups).items():
        values[name], intervals[name] = statistic
    if values.get("positive_rate"):
        ratio = estimates["positive_flips"].over(estimates["positive_rate"])
        low, high = interval = ratio.log_interval(groups)
        if ratio.value <= 0:  # No flips were seen, but more rows might show some.
            most_flips = estimates["positive_flips"].proportion_interval(groups).high
            high = most_flips / values["positive_rate"]
        add("flips_per_positive", ratio, Interval(low, min(high, 2.0), interval.resampled))
    column = 0 if pool.kind == "values" else positive
    if column is not None and pool.kind != "labels":
        ranking = np.concatenate([block[..., column].copy() for _, block in pool.blocks()], axis=1)
        values["top_k"] = top_k or max(1, pool.n_rows // 10)
        overlap = top_k_overlap(ranking, values["top_k"])
        add("top_k_overlap", overlap, overlap.proportion_interval(groups))
    elif top_k is not None:
        cause = "top_k needs one score to rank the rows by."
        raise InputError(cause, "Give scores rather than labels, and name the positive class.")
    if scores is not None:
        add("score", scores.mean, scores.mean.t_interval(None))
        if pool.has_probabilities:
            losses = scores if scores.measure is LOG_LOSS else Scorer(pool, LOG_LOSS).overall
            add("log_loss", losses.mean, losses.mean.t_interval(None))

    findings = list(membership.findings)
    if values["variance"] == 0:
        findings.append(_IDENTICAL_MEMBERS)
    if pool.n_members < 3:
        findings.append(_TWO_MEMBERS)
    return Stability(
        **values,
        kind=pool.kind,
        metric=scores.measure.name if scores else None,
        threshold=pool.threshold,
        positive=None if positive is None else pool.classes[positive],
        varied=pool.varied,
        members=pool.members,
        noise=Noise.between(Pairs.of(pool, spread), varied=pool.varied),
        rows=_least_stable_rows(pool, estimates, worst),
        pairwise=spread.pairwise,
        intervals=intervals,
        findings=tuple(findings),
    )


def _least_stable_rows(pool: Pool, estimates: dict[str, Estimate], count: int | None) -> Table:
    """The ``count`` rows with the most flips, and then with the most variance."""
    by_row = {name: estimates[name].rows for name in ("flip_rate", "variance") if name in estimates}
    # Rounding keeps the order of summation from splitting a tie, which the id then breaks.
    keys = [-values.astype(np.float32) for values in reversed(by_row.values())]
    rows = np.lexsort([pool.ids, *keys])[:count]
    columns = {"id": pool.ids[rows]} | {name: values[rows] for name, values in by_row.items()}
    if summaries := [_summarise_outputs(pool, block) for _, block in pool.blocks(rows)]:
        shown, low, mean, high = map(np.concatenate, zip(*summaries, strict=True))
        classes = np.array(pool.classes, dtype=object)
        if pool.classes:
            columns["class"] = classes[shown]
        columns |= {"low": low, "mean": mean, "high": high}
        if pool.target is not None and pool.kind == "multilabel":
            columns["truth"] = pool.target[rows, shown]
        elif pool.target is not None:
            columns["truth"] = classes[pool.target[rows]] if pool.classes else pool.target[rows]
    return Table(columns)


def _summarise_outputs(pool: Pool, block: Array) -> tuple[Array, ...]:
    """For each row, a column to show, and the members' lowest, mean and highest output in it."""
    # The column is the positive class's if there is one, and otherwise the one that varies most.
    order, positive = pool.decision_rule.sorted_columns, pool.decision_rule.positive_column
    if positive is not None or not pool.classes:
        shown = np.full(block.shape[1], positive or 0)
    else:
        shown = order[block.var(axis=0, dtype=float).astype(np.float32)[:, order].argmax(axis=1)]
    values = block[:, np.arange(len(shown)), shown]
    return shown, values.min(axis=0), values.mean(axis=0, dtype=float), values.max(axis=0)
