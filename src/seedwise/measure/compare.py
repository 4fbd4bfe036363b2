"""Test whether the best member's lead over the others is luck."""

from typing import Any

import numpy as np

from seedwise.core.confidence import margin, standard_error
from seedwise.core.decisions import Threshold
from seedwise.core.labels import natural_sort_key
from seedwise.core.pool import Pool
from seedwise.core.results import Finding, Interval, Plotted, Record, Table
from seedwise.core.types import Label, Metric
from seedwise.display.plots import Axes
from seedwise.display.text import humanise, number, pluralise
from seedwise.measure.membership import Membership
from seedwise.measure.plots import plot_shortfalls
from seedwise.measure.scores import Scorer, Scores

_FEW_ROWS = 100


class Comparison(Record, Plotted):
    """Which members score as well as the best.

    Attributes:
        metric: The name of the metric.
        greater_is_better: Whether a higher score is a better one.
        best: The name of the member with the best score.
        score: Its score on these rows, which is optimistic, since they guided the choice.
        tied: The members that the test cannot distinguish from the best, the best included.
        table: One row a member, best first. ``shortfall`` is how much worse it scores than the
            best. Its interval (``low``, ``high``) and ``p_value`` are adjusted for multiple
            comparisons. They are NaN for a member whose ``status`` is ``"copy"`` or
            ``"collapsed"``, which is not tested.
        intervals: The 95% interval of ``score``.
        findings: Anything that needs attention, with advice.
    """

    metric: str
    greater_is_better: bool
    best: str
    score: float
    tied: tuple[str, ...]
    table: Table

    @property
    def verdict(self) -> list[str]:
        lead = f"The best {humanise(self.metric)}, {number(self.score)} from {self.best},"
        others, tied = np.count_nonzero(self.table["status"] == "counted") - 1, len(self.tied) - 1
        if not tied:
            return [f"{lead} is not luck: every other member is measurably worse on these rows."]
        if tied == others:
            return [f"{lead} may well be luck: no other member is measurably worse."]
        return [f"{lead} may be luck: it ties with {tied} of the other {others} members."]

    def _draw(self, ax: Axes) -> None:
        plot_shortfalls(ax, self.table, self.metric)


def compare(
    pool: Pool,
    *,
    metric: Metric | None = None,
    threshold: Threshold | None = None,
    positive: Label | None = None,
) -> Comparison:
    """Test every member against the best, in paired tests on the same rows.

    The best was picked out of many, so the tests use Tukey's studentised range. If all members are
    equally good, the probability of calling any of them worse is at most about 5%.

    Args:
        pool: The members' predictions, with the truth.
        metric: A scikit-learn scorer, its name, or a metric function. By default it is the pool's,
            or else log loss for probabilities, accuracy for hard labels, and mean squared error
            for regression.
        threshold: The score at or above which a decision is positive. By default, the pool's.
        positive: The positive class. By default, the pool's.

    Returns:
        The best member, those that tie with it, and a table of the tests.

    Raises:
        InputError: If the pool has no truth, if the metric is unknown or is undefined on these
            rows, or if the threshold or the positive class does not suit the predictions.

    Examples:
        >>> result = compare(Pool([[0, 1, 1, 0], [0, 1, 0, 0]], y=[0, 1, 1, 0]))
        >>> result.best, result.tied
        ('member_0', ('member_0', 'member_1'))
    """
    pool = pool.using(threshold, positive, metric)
    return comparison_of(Membership.of(pool), Scorer(pool).overall)


def comparison_of(membership: Membership, all_scores: Scores) -> Comparison:
    """``compare``, given the members that count and the scores of the whole pool."""
    pool, scores = membership.pool, all_scores.only(membership.counted)
    best = scores.best(pool.members)
    paired = scores.against(best)
    names = np.array(membership.whole.members)
    shortfall = scores.measure.sign * (scores.values[best] - all_scores.values)
    half_width = membership.expand(paired.margin, np.nan)
    keys = [*zip(~membership.counted, shortfall, map(natural_sort_key, names), strict=True)]
    order = sorted(range(len(names)), key=keys.__getitem__)
    columns = {
        "member": names,
        "score": all_scores.values,
        "shortfall": shortfall,
        "low": shortfall - half_width,
        "high": shortfall + half_width,
        "p_value": membership.expand(paired.p_values(), np.nan),
        "tied": membership.expand(paired.tied),
        "status": membership.status,
    }
    findings = list(membership.findings)
    if pool.n_rows < _FEW_ROWS and paired.tied.sum() > 1:
        message = f"With {pluralise(pool.n_rows, 'row')}, only a large difference can be detected."
        advice = "Read a tie as 'not shown to differ', and compare on more rows."
        findings.append(Finding("few_rows", message, advice))
    return Comparison(
        metric=scores.measure.name,
        greater_is_better=scores.measure.greater_is_better,
        best=pool.members[best],
        score=float(scores.values[best]),
        tied=tuple(pool.members[m] for m in np.flatnonzero(paired.tied)),
        table=Table({name: column[order] for name, column in columns.items()}),
        intervals={"score": score_interval(pool, scores, best)},
        findings=tuple(findings),
    )


def score_columns(pool: Pool, scores: Scores) -> dict[str, Any]:
    """The columns of a table of competing models: each one's name, score and interval."""
    low, high = np.transpose([[*score_interval(pool, scores, m)] for m in range(len(pool))])
    return {"model": pool.members, "score": scores.values, "low": low, "high": high}


def score_interval(pool: Pool, scores: Scores, member: int) -> Interval:
    """The 95% interval of one member's score."""
    parts, value = scores.parts[member], float(scores.values[member])
    half = margin(float(standard_error(parts)), len(parts))
    return Interval(value - half, value + half, "rows" if pool.groups is None else "groups")
