"""Is the best score luck?"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from seedwise.core.confidence import margin, standard_error
from seedwise.core.decisions import Threshold
from seedwise.core.labels import natural_sort_key
from seedwise.core.pool import Pool
from seedwise.core.results import Finding, Interval, Plotted, Record, Table
from seedwise.core.types import Label, Metric
from seedwise.display.text import humanise, number, pluralise
from seedwise.measure.membership import Membership
from seedwise.measure.scores import Scorer, Scores

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FEW_ROWS = 100


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Comparison(Record, Plotted):
    """Which members score as well as the best.

    Attributes:
        best: The name of the member with the best score.
        score: Its score, which flatters it, since it was picked on these rows.
        tied: The members that the test cannot tell from the best, the best included.
        table: One row a member, best first. ``shortfall`` is how much worse it scores; ``low``,
            ``high`` and ``p_value`` belong to that, and allow for all comparisons at once. A member
            whose ``status`` is ``"copy"`` or ``"collapsed"`` is not tested, and has NaN for those.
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

    def _draw(self, ax: "Axes") -> None:
        from seedwise.measure.plots import shortfalls

        shortfalls(self, ax)


def compare(
    pool: Pool,
    *,
    metric: Metric | None = None,
    threshold: Threshold | None = None,
    positive: Label | None = None,
) -> Comparison:
    """Test every member against the best, in pairs on the same rows.

    Args:
        metric: A scikit-learn scorer, its name, or a metric function. The default is log loss
            where there are probabilities, accuracy for hard labels, and squared error otherwise.
    """
    pool = pool.using(threshold, positive, metric)
    return comparison_of(Membership.of(pool), Scorer(pool).overall)


def comparison_of(membership: Membership, all_scores: Scores) -> Comparison:
    pool, scores = membership.pool, all_scores.only(membership.counted)
    best = scores.best(pool.members)
    paired = scores.against(best)
    names = np.array(membership.whole.members)
    shortfall = scores.measure.sign * (scores.values[best] - all_scores.values)
    half_width = membership.expand(paired.margin, np.nan)
    counts = membership.counted
    order = sorted(
        range(len(names)),
        key=lambda m: (not counts[m], shortfall[m], natural_sort_key(names[m])),
    )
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
        findings.append(
            Finding(
                "few_rows",
                f"With {pluralise(pool.n_rows, 'row')}, only a large difference can be detected.",
                "Read a tie as 'not shown to differ', and compare on more rows.",
            )
        )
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
    """For a table of rival models: each one's name, and its score with an interval."""
    low, high = np.transpose([[*score_interval(pool, scores, m)] for m in range(len(pool))])
    return {"model": pool.members, "score": scores.values, "low": low, "high": high}


def score_interval(pool: Pool, scores: Scores, member: int) -> Interval:
    parts, value = scores.parts[member], float(scores.values[member])
    half = margin(float(standard_error(parts)), len(parts))
    return Interval(value - half, value + half, "rows" if pool.groups is None else "groups")
