"""Every member's score, in a form that can be tested in pairs."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from seedwise.core.confidence import ALPHA, standard_error
from seedwise.core.errors import InputError
from seedwise.core.pool import Pool
from seedwise.core.types import Array
from seedwise.measure.intervals import Estimate, cluster_values, member_mean
from seedwise.measure.metrics import Measure, own_measures, resolve_metric
from seedwise.measure.shuffling import assign_folds, shuffled_ranks

_JACKKNIFE_GROUPS = 40


@dataclass(frozen=True)
class Scores:
    """The members' scores on some rows.

    Attributes:
        values: One score a member.
        parts: Members x independent units, whose means vary as the scores do: row losses where the
            metric is a mean over rows, and otherwise a grouped jackknife's pseudo-values.
    """

    measure: Measure
    values: Array
    parts: Array

    @property
    def mean(self) -> Estimate:
        """The average member's score."""
        pooled = member_mean(self.parts)
        shift = self.values.mean() - pooled.value
        return Estimate(pooled.rows + shift, pooled.jackknife + shift)

    def only(self, members: Array) -> "Scores":
        """The scores of the members that a mask selects."""
        if members.all():
            return self
        return Scores(self.measure, self.values[members], self.parts[members])

    def best(self, names: tuple[str, ...]) -> int:
        """The best member. Among exactly equal ones, the first by name."""
        return min(range(len(names)), key=lambda m: (-self.measure.sign * self.values[m], names[m]))

    def against(self, best: int) -> "Paired":
        errors = np.array([standard_error(part - self.parts[best]) for part in self.parts])
        shortfall = self.measure.sign * (self.values[best] - self.values)
        return Paired(shortfall, errors, max(self.parts.shape[1] - 1, 1))


@dataclass(frozen=True)
class Paired:
    """How far each member falls short of the best, tested on the same rows.

    The best was picked out of K, so its lead over any one member is inflated. Tukey's studentised
    range allows for that: it bounds the chance of any false difference among all pairs at once.
    """

    shortfall: Array
    error: Array
    freedom: int

    @property
    def margin(self) -> Array:
        return _critical(len(self.error), min(self.freedom, 1000)) * self.error

    @property
    def tied(self) -> Array:
        return np.asarray(self.shortfall <= self.margin)

    def p_values(self) -> Array:
        from scipy.stats import studentized_range

        exact = np.where(self.shortfall > 0, np.inf, 0.0)
        t = np.divide(self.shortfall, self.error, out=exact, where=self.error > 0)
        freedom = min(self.freedom, 1000)
        return np.asarray(studentized_range.sf(np.sqrt(2) * t, len(t), freedom)).clip(0, 1)


@cache
def _critical(members: int, freedom: int) -> float:
    from scipy.stats import studentized_range

    return float(studentized_range.ppf(1 - ALPHA, members, freedom) / np.sqrt(2))


class Scorer:
    """Scores a pool's members by one metric (by default the pool's), on any set of its rows."""

    def __init__(self, pool: Pool, measure: Measure | None = None) -> None:
        if pool.target is None:
            raise InputError("Scores need the true answers.", "Give y, or truth (--truth).")
        self.pool, self.target = pool, pool.target
        self.measure = measure or resolve_metric(pool.metric, pool.kind)

    @cached_property
    def overall(self) -> Scores:
        return self.on(slice(None))

    @cached_property
    def by_row(self) -> Array:
        """Members x rows of the metric, or of the default one where it is no mean over rows."""
        if self.pool.kind == "labels":  # Accuracy is their only such metric.
            return np.asarray(self.pool.decisions() == self.target, float)
        compute = self.measure.by_row or own_measures(self.pool.kind)[0].by_row
        assert compute is not None
        dtype = float if self.pool.kind == "values" else self.pool.outputs(slice(1)).dtype
        result = np.empty((self.pool.n_members, self.pool.n_rows), dtype)
        for part, block in self.pool.blocks():
            result[:, part] = compute(self.pool, block, self.target[part])
        return result

    def on(self, rows: slice | Array) -> Scores:
        units = self.pool.group_codes()
        units = None if units is None else units[rows]
        if self.measure.by_row is None:
            return self._jackknife(np.arange(self.pool.n_rows)[rows], units)
        parts = self.by_row[:, rows] if isinstance(rows, slice) else self.by_row.take(rows, axis=1)
        return Scores(self.measure, parts.mean(axis=1, dtype=float), cluster_values(parts, units))

    @cached_property
    def ranks(self) -> Array:
        """A random order of the rows that follows from their losses and true answers alone."""
        answers = self.target
        if self.pool.kind == "multilabel":
            answers = answers.sum(axis=1)
        elif self.pool.kind != "values":
            answers = self.pool.decision_rule.sorted_columns.argsort()[answers]
        return shuffled_ranks(self.by_row, answers[None])

    def _jackknife(self, rows: Array, units: Array | None) -> Scores:
        from seedwise.measure.scorers import scores_on

        folds = assign_folds(self.ranks[rows], _JACKKNIFE_GROUPS, units)
        count = int(folds.max()) + 1
        subsets = [rows, *(rows[folds != fold] for fold in range(count) if count > 1)]
        members = range(self.pool.n_members)
        scores = np.array([scores_on(self.pool, self.measure, m, subsets) for m in members])
        if not np.isfinite(scores).all():
            raise InputError(
                f"The metric {self.measure.name} is undefined on these rows, or on most of them.",
                "A class probably has too few rows: give more, or choose another metric.",
            )
        whole, without = scores[:, :1], scores[:, 1:] if count > 1 else scores
        return Scores(self.measure, whole[:, 0], count * whole - (count - 1) * without)
