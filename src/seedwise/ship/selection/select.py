"""Choose the one member to ship."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from seedwise.core.confidence import margin, standard_error
from seedwise.core.decisions import Threshold
from seedwise.core.errors import InputError, check_choice
from seedwise.core.labels import natural_sort_key
from seedwise.core.pool import Pool
from seedwise.core.results import UNEXPORTED, Finding, Interval, Plotted, Record, Table
from seedwise.core.types import Array, Label, Metric, Model
from seedwise.display.plots import Axes
from seedwise.display.text import format_list, percent
from seedwise.measure.distances import DIVERGENCES, Divergence, distances
from seedwise.measure.folds import assign_folds, shuffle_ranks
from seedwise.measure.intervals import Statistic, cluster_values
from seedwise.measure.membership import Membership
from seedwise.measure.scores import Scorer, request_truth
from seedwise.ship.selection.plots import plot_centrality
from seedwise.ship.selection.rules import RULES, RuleName, SelectionInputs, Shortlist, mean_over

_MIN_ROWS_FOR_BENEFIT = 20
_EQUAL = 1e-6  # Criteria this close, relative to their size, differ by rounding alone.
_NO_BENEFIT = Finding(
    "no_benefit",
    "The chosen member is not shown to be any steadier than a random one.",
    "More rows may show a difference. Averaging the members removes far more variance.",
)


class Selection(Record, Plotted):
    """The member to ship.

    Attributes:
        index: The chosen member's position in the pool.
        name: Its name.
        model: Its fitted model, or None if the pool holds no models.
        rule: The rule that chose it.
        divergence: The divergence that the central rule uses.
        metric: The name of the metric of the scores, or None without the truth.
        scores: The rule's criterion for every member, in the pool's order.
        shortlist: The members that the rule chose among.
        collapsed: The failed runs. They are left out of the shortlist and of the pool's mean.
        copies: The members that repeat another. They are left out likewise.
        benefit: How much closer to the pool's mean the rule's choice is than a random member, as a
            fraction of the squared distance. It is estimated by two-fold cross-validation of the
            whole procedure. It is None if there are too few rows, or if all members are equal.
        table: Each member's criterion, distance from the mean, score and status.
        intervals: The 95% interval of ``benefit``.
        findings: Anything that needs attention, with advice.
    """

    index: int
    name: str
    model: Model | None = field(metadata=UNEXPORTED)
    rule: RuleName
    divergence: Divergence
    metric: str | None
    scores: Array
    shortlist: tuple[str, ...]
    collapsed: tuple[str, ...]
    copies: tuple[str, ...]
    benefit: float | None
    table: Table

    @property
    def left_out(self) -> tuple[str, ...]:
        """The collapsed runs and the copies."""
        return (*self.collapsed, *self.copies)

    def healthy_models(self, pool: Pool) -> dict[str, Model]:
        """The pool's models by name, without the collapsed runs and the copies."""
        named = zip(pool.members, pool.models or (), strict=True)
        return {name: model for name, model in named if name not in self.left_out}

    @property
    def reason(self) -> str:
        """Why this member was chosen, as the end of a sentence."""
        count, total = len(self.shortlist), len(self.scores) - len(self.left_out)
        if count == 1:
            return "no other member is good enough to choose from"
        among = f"the {count} members" + ("" if count == total else " on the shortlist")
        if self.metric is not None and self.rule == "central":
            among = f"the {count} members that score about as well as the best"
        return f"of {among}, it {RULES[self.rule].reason}"

    @property
    def payoff(self) -> str:
        """The benefit of choosing, as a sentence."""
        if self.benefit is None:
            return "Its benefit over a random member was not checked."
        low, high = self.intervals["benefit"]
        if low <= 0:
            return "In cross-validation, this choice is not measurably better than a random one."
        return (
            f"In cross-validation, this choice is {percent(self.benefit)} closer to the mean "
            f"than a random member ({percent(low)} to {percent(high)})."
        )

    @property
    def verdict(self) -> list[str]:
        return [f"Ship {self.name}: {self.reason}.", self.payoff]

    def _draw(self, ax: Axes) -> None:
        plot_centrality(ax, self.table, self.metric)


def select(
    pool: Pool,
    rule: RuleName = "central",
    divergence: Divergence = "l2",
    tolerance: float | None = None,
    *,
    metric: Metric | None = None,
    threshold: Threshold | None = None,
    positive: Label | None = None,
    among: Collection[str] | None = None,
    seed: int = 0,
) -> Selection:
    """Choose one member, from those that are not clearly worse than the best.

    The default rule takes the member ``m`` that minimises the mean over rows of
    ``||p[m] - mean(p)||²``, where ``p`` holds the members' outputs. With the truth, it chooses only
    among the members that a paired test cannot distinguish from the best.

    Args:
        pool: The members' predictions, with the truth if it is known.
        rule: ``"central"`` (closest to the pool's mean, which needs no truth), ``"best"`` (by
            ``metric``), ``"log_loss"`` or ``"calibration"`` (the lowest of that error),
            ``"entropy"`` (the highest), ``"median"`` (in disagreement) or ``"random"``.
        divergence: How the central rule measures distance: ``"l2"`` (squared), ``"kl"``, ``"js"``
            (Jensen-Shannon), ``"hellinger"`` or ``"tv"`` (total variation).
        tolerance: Shortlist the members within this much of the best score, in place of the test.
        metric: A scikit-learn scorer, its name, or a metric function. By default, the pool's.
        threshold: The score at or above which a decision is positive. By default, the pool's.
        positive: The positive class. By default, the pool's.
        among: Shortlist exactly these members, by name.
        seed: The seed of the random rule.

    Returns:
        The chosen member, the shortlist, and the measured benefit of choosing.

    Raises:
        InputError: If the rule, the divergence or a member in ``among`` is unknown, if the pool
            lacks what an option needs (the truth, probabilities or decisions), if ``tolerance`` is
            negative, or if ``among`` is empty.

    Examples:
        >>> select(Pool([[1.0, 5.5], [2.0, 6.5], [4.0, 9.5]], kind="values")).name
        'member_1'
    """
    pool = pool.using(threshold, positive, metric)
    among = [among] if isinstance(among, str) else among
    check_choice("rule", rule, RULES)
    check_choice("divergence", divergence, DIVERGENCES)
    RULES[rule].check(rule, pool)
    if tolerance is not None and pool.y is None:
        raise InputError("A tolerance is a distance from the best score.", f"{request_truth()}.")
    if tolerance is not None and not tolerance >= 0:
        raise InputError(f"The tolerance is {tolerance}.", "Give a number of 0 or more.")
    if among is not None and not len(among):
        raise InputError("The shortlist is empty.", "Name at least one member.")
    for name in () if among is None else among:
        check_choice("member", name, pool.members)
    scorer, l2 = None if pool.y is None else Scorer(pool), distances(pool)
    membership = Membership.of(pool, l2)
    return Selector(membership, l2, scorer, rule, divergence, tolerance, among, seed).select()


@dataclass(frozen=True)
class Selector:
    """The procedure of ``select``, in a form that can be repeated on a subset of the rows.

    ``l2`` is each member's squared distance from the mean of the whole pool, row by row.
    """

    membership: Membership
    l2: Array
    scorer: Scorer | None
    rule: RuleName = "central"
    divergence: Divergence = "l2"
    tolerance: float | None = None
    among: Collection[str] | None = None
    seed: int = 0

    def select(self) -> Selection:
        membership, pool = self.membership, self.membership.whole
        shortlist = self._shortlist(slice(None))
        criterion, winners = self._choose(shortlist)
        index, names, benefit = winners[0], np.array(pool.members), self._benefit()
        masks = [membership.collapsed, membership.copies, shortlist.members]
        status = np.select(masks, ["collapsed", "copy", "shortlisted"], "passed over")
        status[index] = "chosen"
        distance = mean_over(self._inputs.l2, slice(None))
        columns = {"member": names, "criterion": criterion, "distance": distance}
        if shortlist.scores is not None:
            columns["score"] = shortlist.scores.values
        return Selection(
            index=index,
            name=pool.members[index],
            model=pool.models[index] if pool.models else None,
            rule=self.rule,
            divergence=self.divergence,
            metric=self.scorer.measure.name if self.scorer else None,
            scores=criterion,
            shortlist=membership.names(shortlist.members),
            collapsed=membership.names(membership.collapsed),
            copies=membership.names(membership.copies),
            benefit=benefit[0] if benefit else None,
            table=Table(columns | {"status": status}),
            intervals={"benefit": benefit[1]} if benefit else {},
            findings=(*membership.findings, *_findings(pool, names[winners], benefit)),
        )

    @cached_property
    def _inputs(self) -> SelectionInputs:
        pool, healthy = self.membership.whole, self.membership.healthy
        l2 = self.l2 if healthy.all() else distances(pool, healthy=healthy)
        return SelectionInputs(pool, healthy, l2, self.divergence, self.seed)

    def _shortlist(self, rows: slice | Array) -> Shortlist:
        names, healthy = self.membership.whole.members, self.membership.healthy
        members, scores = healthy.copy(), None
        if self.scorer is not None:
            scores = self.scorer.overall if isinstance(rows, slice) else self.scorer.on(rows)
        if self.among is not None:
            members = np.isin(names, list(self.among))
        elif scores is not None and np.count_nonzero(healthy) > 1:
            rivals = scores.only(healthy)
            test = rivals.against(rivals.best(self.membership.names(healthy)))
            allowed = test.margin if self.tolerance is None else self.tolerance + 1e-12
            members[healthy] = test.shortfall <= allowed
        return Shortlist(rows, members, scores)

    def _choose(self, shortlist: Shortlist) -> tuple[Array, list[int]]:
        """Each member's criterion, and those that tie for first, ordered by score and then name."""
        rule, names = RULES[self.rule], self.membership.whole.members
        criterion, scores = rule.criterion(self._inputs, shortlist), shortlist.scores
        loss = np.zeros(len(names)) if scores is None else -scores.measure.sign * scores.values
        cost = loss if self.rule == "best" else rule.sign * criterion
        lowest = cost[shortlist.members].min()
        tied = np.flatnonzero(shortlist.members & (cost <= lowest + _EQUAL * abs(lowest))).tolist()
        return criterion, sorted(tied, key=lambda m: (loss[m], natural_sort_key(names[m])))

    def _benefit(self) -> Statistic | None:
        """Choose on each half of the rows in turn, and measure the choice on the other half."""
        pool, healthy, l2 = self.membership.whole, self.membership.healthy, self._inputs.l2
        typical, groups = (healthy / healthy.sum()).astype(l2.dtype) @ l2, pool.group_codes()
        ranks = shuffle_ranks(self.l2, *([self.scorer.by_row] if self.scorer else []))
        folds = assign_folds(ranks, 2, groups)
        rounding = 100 * np.finfo(l2.dtype).eps * np.abs(pool.outputs(slice(100), slice(1))).max()
        if pool.n_rows < _MIN_ROWS_FOR_BENEFIT or not folds.any() or typical.max() <= rounding**2:
            return None
        gains = []
        for fold in (0, 1):
            try:
                chosen = self._choose(self._shortlist(np.flatnonzero(folds != fold)))[1][0]
            except InputError:  # The metric is undefined on half the rows.
                return None
            test = np.flatnonzero(folds == fold)
            gain = typical[test] - l2[chosen, test]
            gains.append(cluster_values(gain, None if groups is None else groups[test]))
        # Each half makes the choice for the other, so the two are not independent. Their standard
        # errors are therefore averaged, not pooled.
        error, scale = np.mean([*map(standard_error, gains)]), float(typical.mean(dtype=float))
        benefit = float(np.mean([gain.mean(dtype=float) for gain in gains])) / scale
        half = margin(float(error), min(map(len, gains))) / scale
        resampled = "rows" if groups is None else "groups"
        return benefit, Interval(benefit - half, min(benefit + half, 1.0), resampled)


def _findings(pool: Pool, winners: Array, benefit: Statistic | None) -> Iterator[Finding]:
    if pool.models and pool.threshold is not None:
        message = f"The model's own predict does not apply the threshold {pool.threshold}."
        yield Finding("threshold_not_in_model", message, "Apply it to the model's scores yourself.")
    if len(winners) > 1:
        order = "name" if pool.y is None else "score, then by name"
        message = f"The rule cannot separate {format_list(winners.tolist())}."
        yield Finding("tie", message, f"Any of them will do; the tie was broken by {order}.")
    if benefit and benefit[1].low <= 0:
        yield _NO_BENEFIT
