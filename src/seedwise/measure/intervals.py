"""95% intervals for a figure that is a mean over rows and a symmetric function of members.

Both are samples, so both add uncertainty: the rows' part is the usual standard error, and the
members' part is a jackknife. Their sum counts the interaction of the two twice, which errs on the
wide side. Degrees of freedom are Satterthwaite's.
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


def cluster_values(values: Array, units: Array | None) -> Array:
    """One value a group along the last axis, with the same mean and an honest standard error."""
    if units is None:
        return values
    if values.ndim > 1:
        return np.stack([cluster_values(row, units) for row in values])
    mean = values.mean(dtype=float)
    sums = np.bincount(units, values - mean)[np.bincount(units) > 0]
    return np.asarray(mean + sums * len(sums) / len(values))


@dataclass(frozen=True)
class Estimate:
    """A figure with the two things that its interval needs.

    Attributes:
        rows: Each row's part; the figure is their mean.
        jackknife: The figure with each member left out in turn. Ignored for two members, and
            empty where the members are taken as given.
    """

    rows: Array
    jackknife: Array = field(default_factory=lambda: np.zeros(0))

    @property
    def value(self) -> float:
        return float(self.rows.mean(dtype=float))

    def over(self, other: "Estimate") -> "Estimate":
        """The ratio of two figures, linearised over rows."""
        ratio = self.value / other.value
        jackknife = np.divide(
            self.jackknife,
            other.jackknife,
            out=np.full(len(self.jackknife), ratio),
            where=other.jackknife > 0,
        )
        return Estimate(ratio + (self.rows - ratio * other.rows) / other.value, jackknife)

    def size_interval(self, units: Array | None, *, spread: bool = False) -> Interval:
        """For a figure that cannot be negative. ``spread`` says that it is a variance."""
        errors, value = _Errors.of(self, units), self.value
        factor = float(np.exp(min(errors.half / value, 50))) if value > 0 else 1.0
        high = value + errors.upward if spread else value * factor
        return Interval(value / factor, high, errors.resampled)

    def root_interval(self, units: Array | None) -> Interval:
        """For the square root of a variance."""
        value = self.value
        squared = Estimate(value * (2 * self.rows - value), np.square(self.jackknife))
        interval = squared.size_interval(units, spread=True)
        return Interval(interval.low**0.5, interval.high**0.5, interval.resampled)

    def share_interval(self, units: Array | None, *, spread: bool = False) -> Interval:
        """For a share: Clopper-Pearson's, at the sample size that matches the standard error.

        A share of zero thus gets an upper end above zero.
        """
        errors, share = _Errors.of(self, units), min(max(self.value, 0.0), 1.0)
        variance = (errors.half / ndtri(_UPPER)) ** 2
        known = 0 < share < 1 and 0 < variance < np.inf
        size = share * (1 - share) / variance if known else errors.units
        hits, misses = share * size, (1 - share) * size
        low = betaincinv(hits, misses + 1, 1 - _UPPER) if share > 0 else 0.0
        high = betaincinv(hits + 1, misses, _UPPER) if share < 1 else 1.0
        if spread:
            high = min(max(high, share + errors.upward), 1.0)
        return Interval(float(low), float(high), errors.resampled)

    def plain_interval(self, units: Array | None) -> Interval:
        errors = _Errors.of(self, units)
        return Interval(self.value - errors.half, self.value + errors.half, errors.resampled)


@dataclass(frozen=True)
class _Errors:
    """An estimate's two sampling variances, and how many independent draws stand behind each."""

    by_rows: float
    units: int
    by_members: float
    members: int
    resampled: str

    @classmethod
    def of(cls, estimate: Estimate, units: Array | None) -> "_Errors":
        rows, members = cluster_values(estimate.rows, units), len(estimate.jackknife)
        resampled = ("rows" if units is None else "groups") + (" and members" * (members > 2))
        jackknife = (members - 1) * float(estimate.jackknife.var()) if members > 2 else 0.0
        return cls(float(standard_error(rows)) ** 2, len(rows), jackknife, members, resampled)

    @property
    def half(self) -> float:
        """Half the width of a symmetric interval."""
        total = self.by_rows + self.by_members
        if not 0 < total < np.inf:
            return total
        parts = ((self.by_rows, self.units), (self.by_members, self.members))
        freedom = 1 / sum((variance / total) ** 2 / (count - 1) for variance, count in parts)
        return float(stdtrit(freedom, _UPPER) * np.sqrt(total))

    @property
    def upward(self) -> float:
        """The distance to the upper end, for a figure that measures how far members spread.

        A few members that happen to lie close understate both the spread and its error, so their
        part is taken as a scaled chi-square.
        """
        freedom = self.members - 1
        reach = (freedom / chdtri(freedom, _UPPER) - 1) * np.sqrt(freedom / 2)
        rows = margin(np.sqrt(self.by_rows), self.units)
        return float(np.hypot(rows, reach * np.sqrt(self.by_members)))


def member_mean(values: Array) -> Estimate:
    """The estimate of a members x rows matrix's overall mean."""
    means = values.mean(axis=1, dtype=float)
    return Estimate(values.mean(axis=0, dtype=float), (means.sum() - means) / (len(means) - 1))
