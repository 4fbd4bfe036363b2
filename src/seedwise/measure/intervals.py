"""95% intervals for a figure that is a mean over rows and a symmetric function of members.

Both are samples, so both add uncertainty: the rows' part is the usual standard error, and the
members' part is a jackknife. Their sum counts the interaction of the two twice, which errs on the
wide side. Degrees of freedom are Satterthwaite's.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from seedwise.core.results import Interval
from seedwise.core.types import Array

ALPHA = 0.05
_UPPER = 1 - ALPHA / 2


def clustered(values: Array, units: Array | None) -> Array:
    """One value a group along the last axis, with the same mean and an honest standard error."""
    if units is None:
        return values
    if values.ndim > 1:
        return np.stack([clustered(row, units) for row in values])
    mean = values.mean(dtype=float)
    sums = np.bincount(units, values - mean)[np.bincount(units) > 0]
    return np.asarray(mean + sums * len(sums) / len(values))


def standard_error(values: Array) -> Array:
    """Of the mean along the last axis. Infinite for a single value."""
    count = values.shape[-1]
    if count < 2:
        return np.full(values.shape[:-1], np.inf)
    return np.asarray(values.std(axis=-1, ddof=1, dtype=float) / np.sqrt(count))


def margin(error: float, count: int) -> float:
    """Half the width of Student's interval for a mean of ``count`` values."""
    return float(stdtrit(max(count - 1, 1), _UPPER) * error)


@dataclass(frozen=True)
class Estimate:
    """A figure with the two things that its interval needs.

    Attributes:
        rows: Each row's part; the figure is their mean.
        without: The figure with each member left out in turn. Ignored for two members.
    """

    rows: Array
    without: Array

    @property
    def value(self) -> float:
        return float(self.rows.mean(dtype=float))

    def over(self, other: "Estimate") -> "Estimate":
        """The ratio of two figures, linearised over rows."""
        ratio = self.value / other.value
        without = np.divide(
            self.without,
            other.without,
            out=np.full(len(self.without), ratio),
            where=other.without > 0,
        )
        return Estimate(ratio + (self.rows - ratio * other.rows) / other.value, without)

    def size_interval(self, units: Array | None) -> Interval:
        """For a figure that cannot be negative: symmetric on the log scale."""
        half, _, resampled = self._spread(units)
        value = self.value
        factor = float(np.exp(min(half / value, 50))) if value > 0 else 1.0
        return Interval(value / factor, value * factor, resampled)

    def share_interval(self, units: Array | None) -> Interval:
        """For a share: Clopper-Pearson's, at the sample size that matches the standard error.

        A share of zero thus gets an upper end above zero.
        """
        half, count, resampled = self._spread(units)
        share = min(max(self.value, 0.0), 1.0)
        variance = (half / ndtri(_UPPER)) ** 2
        size = share * (1 - share) / variance if 0 < share < 1 and 0 < variance < np.inf else count
        hits, misses = share * size, (1 - share) * size
        low = betaincinv(hits, misses + 1, 1 - _UPPER) if share > 0 else 0.0
        high = betaincinv(hits + 1, misses, _UPPER) if share < 1 else 1.0
        return Interval(float(low), float(high), resampled)

    def plain_interval(self, units: Array | None) -> Interval:
        half, _, resampled = self._spread(units)
        return Interval(self.value - half, self.value + half, resampled)

    def _spread(self, units: Array | None) -> tuple[float, int, str]:
        """The half-width, the number of independent rows, and what was resampled."""
        rows, members = clustered(self.rows, units), len(self.without)
        parts = [(float(standard_error(rows)) ** 2, max(len(rows) - 1, 1))]
        resampled = "rows" if units is None else "groups"
        if members > 2:
            parts.append(((members - 1) * float(self.without.var()), members - 1))
            resampled += " and members"
        total = sum(variance for variance, _ in parts)
        if not 0 < total < np.inf:
            return total, len(rows), resampled
        freedom = 1 / sum((variance / total) ** 2 / count for variance, count in parts)
        return float(stdtrit(freedom, _UPPER) * np.sqrt(total)), len(rows), resampled


def member_mean(values: Array) -> Estimate:
    """The estimate of a members x rows matrix's overall mean."""
    means = values.mean(axis=1, dtype=float)
    return Estimate(values.mean(axis=0, dtype=float), (means.sum() - means) / (len(means) - 1))
