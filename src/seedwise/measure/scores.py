"""Every member's score, in a form that allows paired tests between members."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from seedwise.core.confidence import ALPHA, standard_error
from seedwise.core.errors import InputError
from seedwise.core.pool import Pool
from seedwise.core.types import Array
from seedwise.display.options import option
from seedwise.measure.folds import assign_folds, shuffle_ranks
from seedwise.measure.intervals import Estimate, cluster_values
from seedwise.measure.metrics import Measure, resolve_metric

_JACKKNIFE_FOLDS = 40
_MAX_DOF = 1000


@dataclass(frozen=True)
class Scores:
    """The members' scores on some rows.

    Attributes:
        values: One score a member.
        parts: Members x independent observations, whose means vary as the scores do. They are the
            rows' losses if the metric is a mean over rows, and otherwise jackknife pseudo-values.
    """

    measure: Measure
    values: Array
    parts: Array

    @property
    def mean(self) -> Estimate:
        """The average member's score."""
        rows, means = (self.parts.mean(axis=axis, dtype=float) for axis in (0, 1))
        shift = self.values.mean() - rows.mean()
        return Estimate(rows + shift, (means.sum() - means) / (len(means) - 1) + shift)

    def only(self, members: Array) -> "Scores":
        """The scores of the members that a mask selects."""
        if members.all():
            return self
        return Scores(self.measure, self.values[members], self.parts[members])

    def best(self, names: tuple[str, ...]) -> int:
        """The index of the best member. An exact tie goes to the name that sorts first."""
        return min(range(len(names)), key=lambda m: (-self.measure.sign * self.values[m], names[m]))

    def against(self, best: int) -> "PairedTest":
        """Test every member against the one at this index."""
        errors = np.array([standard_error(part - self.parts[best]) for part in self.parts])
        shortfall = self.measure.sign * (self.values[best] - self.values)
        return PairedTest(shortfall, errors, min(max(self.parts.shape[1] - 1, 1), _MAX_DOF))


@dataclass(frozen=True)
class PairedTest:
    """How far each member falls short of the best on the same rows, with standard errors.

    The best was picked out of many, so its lead over any one member is inflated. Tukey's
    studentised range allows for that, since it controls the error rate over all pairs at once.
    """

    shortfall: Array
    error: Array
    dof: int

    @property
    def margin(self) -> Array:
        return _critical_value(len(self.error), self.dof) * self.error

    @property
    def tied(self) -> Array:
        return np.asarray(self.shortfall <= self.margin)

    def p_values(self) -> Array:
        from scipy.stats import studentized_range

        exact = np.where(self.shortfall > 0, np.inf, 0.0)
        t = np.divide(self.shortfall, self.error, out=exact, where=self.error > 0)
        return np.asarray(studentized_range.sf(np.sqrt(2) * t, len(t), self.dof)).clip(0, 1)


@cache
def _critical_value(members: int, dof: int) -> float:
    """Tukey's. It lies between a single t-test's and Bonferroni's, which shortens the search."""
    from scipy.optimize import brentq
    from scipy.stats import studentized_range, t

    def excess(value: float) -> float:
        return float(studentized_range.sf(np.sqrt(2) * value, members, dof) - ALPHA)

    low, high = t.isf(ALPHA / np.array([2, members * (members - 1)]), dof)
    return float(brentq(excess, low, high, rtol=1e-8) if low < high else low)


def request_truth() -> str:
    """The start of a sentence that says how to supply the truth, in Python or in a command."""
    return f"Supply the truth along with the predictions ({option('y', flag='truth')})"


class Scorer:
    """Scores a pool's members by one metric (by default the pool's), on any set of its rows."""

    def __init__(self, pool: Pool, measure: Measure | None = None) -> None:
        if pool.target is None:
            raise InputError("Scores need the true labels or values.", f"{request_truth()}.")
        self.pool, self.target = pool, pool.target
        self.measure = measure or resolve_metric(pool.metric, pool.kind)

    @cached_property
    def overall(self) -> Scores:
        return self.on(slice(None))

    @cached_property
    def by_row(self) -> Array:
        """The metric as members x rows, or the default metric if this one is not a row mean."""
        if self.pool.kind == "labels":  # Accuracy is their only metric that is a row mean.
            return np.asarray(self.pool.decisions() == self.target, float)
        compute = self.measure.by_row or resolve_metric(None, self.pool.kind).by_row
        assert compute is not None
        dtype = float if self.pool.kind == "values" else self.pool.outputs(slice(1)).dtype
        result = np.empty((self.pool.n_members, self.pool.n_rows), dtype)
        for part, block in self.pool.blocks():
            result[:, part] = compute(self.pool, block, self.target[part])
        return result

    def on(self, rows: slice | Array) -> Scores:
        groups = self.pool.group_codes()
        groups = None if groups is None else groups[rows]
        if self.measure.by_row is None:
            return self._jackknife(np.arange(self.pool.n_rows)[rows], groups)
        parts = self.by_row[:, rows] if isinstance(rows, slice) else self.by_row.take(rows, axis=1)
        return Scores(self.measure, parts.mean(axis=1, dtype=float), cluster_values(parts, groups))

    @cached_property
    def _ranks(self) -> Array:
        """A random order of the rows that depends only on their losses and their truth."""
        truth = self.target
        if self.pool.kind == "multilabel":
            truth = truth.sum(axis=1)
        elif self.pool.kind != "values":
            truth = self.pool.decision_rule.sorted_columns.argsort()[truth]
        return shuffle_ranks(self.by_row, truth[None])

    def _jackknife(self, rows: Array, groups: Array | None) -> Scores:
        """Score the rows, and again without each fold in turn, to get pseudo-values."""
        assert self.measure.on_subsets is not None
        folds = assign_folds(self._ranks[rows], _JACKKNIFE_FOLDS, groups)
        count = int(folds.max()) + 1

        def subsets() -> Iterator[Array]:
            yield rows
            yield from (rows[folds != fold] for fold in range(count) if count > 1)

        members = range(self.pool.n_members)
        scores = np.array([self.measure.on_subsets(self.pool, m, subsets()) for m in members])
        if not np.isfinite(scores).all():
            raise InputError(
                f"The metric {self.measure.name} is undefined on these rows, or on most of them.",
                "A class probably has too few rows: give more, or choose another metric.",
            )
        whole, jackknife = scores[:, :1], scores[:, 1:] if count > 1 else scores
        return Scores(self.measure, whole[:, 0], count * whole - (count - 1) * jackknife)
