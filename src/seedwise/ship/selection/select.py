"""Which member do I ship?"""

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from seedwise.core.confidence import margin, standard_error
from seedwise.core.decisions import Threshold
from seedwise.core.errors import InputError, check_choice
from seedwise.core.labels import natural_sort_key
from seedwise.core.pool import Pool
from seedwise.core.results import UNEXPORTED, Finding, Interval, Plotted, Record, Table
from seedwise.core.types import Array, Label, Metric, Model
from seedwise.display.text import format_list, percent
from seedwise.measure.distances import DIVERGENCES, distances
from seedwise.measure.intervals import cluster_values
from seedwise.measure.membership import Membership
from seedwise.measure.scores import Scorer, Scores
from seedwise.measure.shuffling import assign_folds, shuffled_ranks
from seedwise.ship.selection.rules import RULES, Round, Rule, SelectionInputs, mean_over

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROWS_FOR_BENEFIT = 20
_EQUAL = 1e-6  # Criteria this close, relative to their size, differ by rounding alone.


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Selection(Record, Plotted):
    """The member to ship.

    Attributes:
        index, name, model: The chosen member. ``model`` is None if the pool holds no models.
        scores: The rule's criterion for every member, in the pool's order.
        shortlist: The members that the rule chose among.
        collapsed, copies: Failed runs, and members that repeat another. Both are left out of the
            shortlist and of the pool's mean.
        benefit: How much closer to the pool's mean the rule's choice is than a random member, as a
            share of squared distance. It is chosen on half the rows and measured on the other
            half, both ways round. None if there are too few rows, or all members are equal.
        table: Each member's criterion, distance from the mean, score and status.
    """

    index: int
    name: str
    model: Model | None = field(metadata=UNEXPORTED)
    rule: str
    divergence: str
    metric: str | None
    scores: Array
    shortlist: tuple[str, ...]
    collapsed: tuple[str, ...]
    copies: tuple[str, ...]
    benefit: float | None
    table: Table

    @property
    def left_out(self) -> tuple[str, ...]:
        """The members that do not count."""
        return (*self.collapsed, *self.copies)

    def healthy_models(self, pool: Pool) -> dict[str, Model]:
        """The pool's models by name, without copies and those that collapsed."""
        named = zip(pool.members, pool.models or (), strict=True)
        return {name: model for name, model in named if name not in self.left_out}

    @property
    def reason(self) -> str:
        """Why this member, as the end of a sentence."""
        count, total = len(self.shortlist), len(self.scores) - len(self.left_out)
        if count == 1:
            return "no other member is good enough to choose from"
        among = f"the {count} members" + ("" if count == total else " on the shortlist")
        if self.metric is not None and self.rule == "central":
            among = f"the {count} members that score about as well as the best"
        return f"of {among}, it {RULES[self.rule].reason}"

    @property
    def payoff(self) -> str:
        if self.benefit is None:
            return "Its benefit over a random member was not checked."
        low, high = self.intervals["benefit"]
        if low <= 0:
            return "On rows that did not choose it, it is not measurably better than a random one."
        return (
            f"On rows that did not choose it, it is {percent(self.benefit)} closer to the mean "
            f"than a random member ({percent(low)} to {percent(high)})."
        )

    @property
    def verdict(self) -> list[str]:
        return [f"Ship {self.name}: {self.reason}.", self.payoff]

    def _draw(self, ax: "Axes") -> None:
        from seedwise.ship.selection.plots import centrality

        centrality(self, ax)


def select(
    pool: Pool,
    rule: str = "central",
    divergence: str = "l2",
    tolerance: float | None = None,
    *,
    metric: Metric | None = None,
    threshold: Threshold | None = None,
    positive: Label | None = None,
    among: Collection[str] | None = None,
    seed: int = 0,
) -> Selection:
    """Choose one member, from those that are not clearly worse than the best.

    Args:
        rule: ``"central"`` (closest to the pool's mean; needs no truth), ``"best"`` (by
            ``metric``), ``"log_loss"``, ``"calibration"``, ``"entropy"``, ``"median"`` or
            ``"random"``.
        divergence: ``"l2"``, ``"kl"``, ``"js"``, ``"hellinger"`` or ``"tv"``.
        tolerance: Shortlist the members within this much of the best score, in place of those
            that a paired test cannot tell from the best.
        among: Shortlist exactly these members.
        seed: For the random rule.

    >>> select(Pool([[1.0, 5.5], [2.0, 6.5], [4.0, 9.5]], kind="values")).name
    'member_1'
    """
    pool = pool.using(threshold, positive, metric)
    among = [among] if isinstance(among, str) else among
    _check_options(pool, rule, divergence, tolerance, among)
    scorer, l2 = None if pool.y is None else Scorer(pool), distances(pool)
    membership = Membership.of(pool, l2)
    return selection_of(membership, l2, scorer, rule, divergence, tolerance, among, seed)


def selection_of(
    membership: Membership,
    l2: Array,
    scorer: Scorer | None,
    rule: str = "central",
    divergence: str = "l2",
    tolerance: float | None = None,
    among: Collection[str] | None = None,
    seed: int = 0,
) -> Selection:
    """``l2`` is each member's distance from the mean of the whole pool, row by row."""
    pool, healthy = membership.whole, membership.healthy
    ranks = shuffled_ranks(l2, *([scorer.by_row] if scorer else []))
    if not healthy.all():
        l2 = distances(pool, healthy=healthy)
    evidence = SelectionInputs(pool, healthy, l2, divergence, seed)
    chooser = _Chooser(evidence, RULES[rule], scorer, tolerance, among)

    final = chooser.round(slice(None))
    criterion, equal = chooser.choose(final)
    index, names = equal[0], np.array(pool.members)
    benefit = chooser.benefit(ranks)
    status = np.select(
        [membership.collapsed, membership.copies, final.shortlist],
        ["collapsed", "copy", "shortlisted"],
        "passed over",
    )
    status[index] = "chosen"
    columns = {"member": names, "criterion": criterion, "distance": mean_over(l2, slice(None))}
    if final.scores is not None:
        columns["score"] = final.scores.values
    return Selection(
        index=index,
        name=pool.members[index],
        model=pool.models[index] if pool.models else None,
        rule=rule,
        divergence=divergence,
        metric=scorer.measure.name if scorer else None,
        scores=criterion,
        shortlist=tuple(names[final.shortlist].tolist()),
        collapsed=membership.names(membership.collapsed),
        copies=membership.names(membership.copies),
        benefit=benefit[0] if benefit else None,
        table=Table(columns | {"status": status}),
        intervals={"benefit": benefit[1]} if benefit else {},
        findings=(*membership.findings, *_findings(pool, names[equal], benefit)),
    )


@dataclass(frozen=True)
class _Chooser:
    """The whole procedure, shortlist included, so that it can be repeated on part of the rows."""

    evidence: SelectionInputs
    rule: Rule
    scorer: Scorer | None
    tolerance: float | None
    among: Collection[str] | None

    def round(self, rows: slice | Array) -> Round:
        shortlist, scores = self.evidence.healthy, None
        if self.scorer is not None:
            scores = self.scorer.overall if isinstance(rows, slice) else self.scorer.on(rows)
            shortlist = self._good_enough(scores, shortlist)
        if self.among is not None:
            shortlist = np.isin(self.evidence.pool.members, list(self.among))
        return Round(rows, shortlist, scores)

    def _good_enough(self, scores: Scores, healthy: Array) -> Array:
        if np.count_nonzero(healthy) == 1:
            return healthy
        rivals, good = scores.only(healthy), healthy.copy()
        paired = rivals.against(rivals.best(tuple(compress(self.evidence.pool.members, healthy))))
        if self.tolerance is None:
            good[healthy] = paired.tied
        else:
            good[healthy] = paired.shortfall <= self.tolerance + 1e-12
        return good

    def choose(self, this: Round) -> tuple[Array, list[int]]:
        """The criterion, and the members that do best by it: by score, then by name."""
        criterion = self.rule.criterion(self.evidence, this)
        loss = np.zeros(len(criterion))
        if this.scores is not None:
            loss = -this.scores.measure.sign * this.scores.values
        cost = loss if self.rule is RULES["best"] else self.rule.sign * criterion
        least = cost[this.shortlist].min()
        equal = np.flatnonzero(this.shortlist & (cost <= least + _EQUAL * abs(least))).tolist()
        names = self.evidence.pool.members
        return criterion, sorted(equal, key=lambda m: (loss[m], natural_sort_key(names[m])))

    def benefit(self, ranks: Array) -> tuple[float, Interval] | None:
        l2, healthy, units = (
            self.evidence.l2,
            self.evidence.healthy,
            self.evidence.pool.group_codes(),
        )
        typical = (healthy / healthy.sum()).astype(l2.dtype) @ l2
        folds = assign_folds(ranks, 2, units)
        if len(ranks) < _ROWS_FOR_BENEFIT or not folds.any() or not self._differ(typical):
            return None
        gains, errors, count = [], [], len(ranks)
        for fold in (0, 1):
            unseen = np.flatnonzero(folds == fold)
            try:
                chosen = self.choose(self.round(np.flatnonzero(folds != fold)))[1][0]
            except InputError:  # The metric is undefined on half the rows.
                return None
            closer = typical[unseen] - l2[chosen, unseen]
            closer = cluster_values(closer, None if units is None else units[unseen])
            gains.append(closer.mean(dtype=float))
            errors.append(standard_error(closer))
            count = min(count, len(closer))
        # Each half chooses for the other, so the two are not independent and their errors are
        # averaged, not pooled.
        scale = float(typical.mean(dtype=float))
        share, half = float(np.mean(gains)) / scale, margin(float(np.mean(errors)), count) / scale
        resampled = "rows" if units is None else "groups"
        return share, Interval(share - half, min(share + half, 1.0), resampled)

    def _differ(self, typical: Array) -> bool:
        """Whether the members differ by more than the rounding of their mean."""
        sample = self.evidence.pool.outputs(slice(100), slice(1))
        return bool(typical.max() > (100 * np.finfo(typical.dtype).eps * np.abs(sample).max()) ** 2)


def _check_options(
    pool: Pool, rule: str, divergence: str, tolerance: float | None, among: Collection[str] | None
) -> None:
    check_choice("rule", rule, RULES)
    check_choice("divergence", divergence, DIVERGENCES)
    RULES[rule].check(rule, pool)
    if tolerance is not None and (pool.y is None or not tolerance >= 0):
        raise InputError(
            "A tolerance is a distance from the best score.",
            "Give a number of 0 or more, and the truth (--truth).",
        )
    if among is not None and not len(among):
        raise InputError("The shortlist is empty.", "Name at least one member.")
    for name in () if among is None else among:
        check_choice("member", name, pool.members)


def _findings(pool: Pool, equal: Array, benefit: tuple[float, Interval] | None) -> list[Finding]:
    findings = []
    if pool.models and pool.threshold is not None:
        message = f"The model's own predict does not apply the threshold {pool.threshold}."
        findings.append(Finding("threshold_not_in_model", message, "Cut its scores there."))
    if len(equal) > 1:
        breaker = "name" if pool.y is None else "score, then by name"
        findings.append(
            Finding(
                "tie",
                f"The rule cannot separate {format_list(equal.tolist())}.",
                f"Any of them will do; the tie was broken by {breaker}.",
            )
        )
    if benefit and benefit[1].low <= 0:
        findings.append(
            Finding(
                "no_benefit",
                "Choosing is not shown to be any steadier than shipping a random member.",
                "More rows may show a difference; averaging the members removes far more.",
            )
        )
    return findings
