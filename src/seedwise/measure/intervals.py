"""95% intervals for a statistic that is a mean over rows and a symmetric function of members.

Rows and members are both samples, so both add uncertainty. The rows contribute the usual standard
error, and the members a jackknife variance. The sum counts their interaction twice, so intervals
err on the wide side. The degrees of freedom are Satterthwaite's.

Throughout, ``groups`` holds each row's group as a number, or is None for independent rows.
"""

from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from scipy.special import betaincinv, chdtri, ndtri, stdtrit

from seedwise.core.confidence import ALPHA, margin, standard_error
from seedwise.core.results import Interval
from seedwise.core.types import Array

Statistic: TypeAlias = tuple[float, Interval]

_UPPER = 1 - ALPHA / 2


def cluster_values(values: Array, groups: Array | None) -> Array:
    """Reduce the last axis to one value a group.

    The result has the same mean, and its standard error is the cluster-robust one.
    """
    if groups is None:
        return values
    if values.ndim > 1:
        return np.stack([cluster_values(row, groups) for row in values])
    mean = values.mean(dtype=float)
    sums = np.bincount(groups, values - mean)[np.bincount(groups) > 0]
    return np.asarray(mean + sums * len(sums) / len(values))


def pairwise_jackknife(totals: Array) -> Array:
    """The mean over pairs of members, with each member left out in turn.

    ``totals`` holds, along its first axis, each member's sum over the pairs that include it.
    """
    count = len(totals)
    return np.asarray((totals.sum(axis=0) - 2 * totals) / max((count - 1) * (count - 2), 1))


@dataclass(frozen=True)
class Estimate:
    """A statistic, in the form that its interval needs.

    Attributes:
        rows: Each row's contribution. The statistic is their mean.
        jackknife: The statistic with each member left out in turn. It is ignored for two members,
            and is empty where the members are treated as fixed.
    """

    rows: Array
    jackknife: Array = field(default_factory=lambda: np.zeros(0))

    @property
    def value(self) -> float:
        return float(self.rows.mean(dtype=float))

    def over(self, other: "Estimate") -> "Estimate":
        """The ratio of two statistics, linearised over the rows by the delta method."""
        ratio = self.value / other.value
        jackknife = np.full(len(self.jackknife), ratio)
        np.divide(self.jackknife, other.jackknife, out=jackknife, where=other.jackknife > 0)
        return Estimate(ratio + (self.rows - ratio * other.rows) / other.value, jackknife)

    def interval(self, groups: Array | None, *, is_fraction: bool) -> Interval:
        """The interval for a statistic that is a fraction, or else merely non-negative."""
        return self.proportion_interval(groups) if is_fraction else self.log_interval(groups)

    def log_interval(self, groups: Array | None, *, spread: bool = False) -> Interval:
        """An interval on the log scale, for a statistic that cannot be negative.

        Set ``spread`` if the statistic measures how much the members vary, as a variance does.
        """
        error, value = _SamplingError(self, groups), self.value
        factor = float(np.exp(min(error.half_width / value, 50))) if value > 0 else 1.0
        high = value + error.upper_margin if spread else value * factor
        return Interval(value / factor, high, error.resampled)

    def root_interval(self, groups: Array | None) -> Interval:
        """An interval for the square root of a variance."""
        value = self.value
        squared = Estimate(value * (2 * self.rows - value), np.square(self.jackknife))
        interval = squared.log_interval(groups, spread=True)
        return Interval(interval.low**0.5, interval.high**0.5, interval.resampled)

    def proportion_interval(self, groups: Array | None, *, spread: bool = False) -> Interval:
        """The Clopper-Pearson interval for a proportion, at its effective sample size.

        A proportion of zero therefore has an upper end above zero.
        """
        error, p = _SamplingError(self, groups), min(max(self.value, 0.0), 1.0)
        variance = (error.half_width / ndtri(_UPPER)) ** 2
        size = p * (1 - p) / variance if 0 < p < 1 and 0 < variance < np.inf else error.n_groups
        hits, misses = p * size, (1 - p) * size
        low = betaincinv(hits, misses + 1, 1 - _UPPER) if p > 0 else 0.0
        high = betaincinv(hits + 1, misses, _UPPER) if p < 1 else 1.0
        if spread:
            high = min(max(high, p + error.upper_margin), 1.0)
        return Interval(float(low), float(high), error.resampled)

    def t_interval(self, groups: Array | None) -> Interval:
        """Student's symmetric interval."""
        error, value = _SamplingError(self, groups), self.value
        return Interval(value - error.half_width, value + error.half_width, error.resampled)


class _SamplingError:
    """The variances of an estimate that are due to the sampling of rows and of members."""

    def __init__(self, estimate: Estimate, groups: Array | None) -> None:
        rows = cluster_values(estimate.rows, groups)
        self.n_groups, self.n_members = len(rows), len(estimate.jackknife)
        self.row_variance, self.member_variance = float(standard_error(rows)) ** 2, 0.0
        self.resampled = "rows" if groups is None else "groups"
        if self.n_members > 2:
            self.member_variance = (self.n_members - 1) * float(estimate.jackknife.var())
            self.resampled += " and members"

    @property
    def half_width(self) -> float:
        """Half the width of a symmetric interval."""
        total = self.row_variance + self.member_variance
        if not 0 < total < np.inf:
            return total
        parts = ((self.row_variance, self.n_groups), (self.member_variance, self.n_members))
        dof = 1 / sum((variance / total) ** 2 / (count - 1) for variance, count in parts)
        return float(stdtrit(dof, _UPPER) * np.sqrt(total))

    @property
    def upper_margin(self) -> float:
        """The distance to the upper end, for a statistic that measures how much members vary.

        A few members that happen to lie close together understate both their spread and its
        standard error, so their contribution is modelled as a scaled chi-square variable.
        """
        dof = self.n_members - 1
        multiplier = (dof / chdtri(dof, _UPPER) - 1) * np.sqrt(dof / 2)
        row_margin = margin(np.sqrt(self.row_variance), self.n_groups)
        return float(np.hypot(row_margin, multiplier * np.sqrt(self.member_variance)))
