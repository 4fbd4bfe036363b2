"""How much two reruns differ, and how much that varies from one pair of reruns to the next."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtrit

from seedwise.core.confidence import ALPHA
from seedwise.core.pool import Pool
from seedwise.core.results import Interval
from seedwise.core.types import Array
from seedwise.measure.intervals import Estimate
from seedwise.measure.spread import Spread, spread_of

_FEW_PARAMETERS = 0.3  # About that of linear models trained by SGD. Larger models vary less.
_ONE_PARAMETER = 0.75  # The coefficient of variation of a normal variable's absolute value.


@dataclass(frozen=True)
class PairVariation:
    """The standard deviation of the difference between two reruns, as a share of its mean.

    More rows do not shrink it: some pairs of runs lie further apart than others on any rows.
    """

    relative: float
    freedom: float

    @classmethod
    def assumed(cls, net_share: float = 0.0) -> Self:
        """For want of a measurement: wide, and wider for a difference that goes one way.

        Reruns that differ by a common offset have one degree of freedom, and vary the most.
        """
        squares = (1 - net_share**2) * _FEW_PARAMETERS**2 + net_share**2 * _ONE_PARAMETER**2
        return cls(float(np.sqrt(squares)), np.inf)

    @property
    def is_measured(self) -> bool:
        return bool(self.freedom < np.inf)

    def factor(self, pairs: float) -> float:
        """The 95% margin, as a multiple, for an error with the variance of that many pairs."""
        quantile = stdtrit(self.freedom, 1 - ALPHA / 2)
        return float(np.exp(quantile * self.relative * np.sqrt(pairs)))


@dataclass(frozen=True)
class Pairs:
    """The difference between every two members of a pool, as ``flips`` would measure it.

    Attributes:
        measure: ``"flip_rate"``, or where nothing is decided ``"rmse"``, which for one column of
            values is the mean absolute difference.
        rows: Each row's difference, averaged over the pairs.
        by_pair: Members x members: each pair's difference, averaged over the rows.
        mean_square: The squared difference, averaged over both.
        net_share: For two members, how far their difference goes one way. Otherwise 0.
    """

    measure: str
    rows: Array
    by_pair: Array
    mean_square: float
    net_share: float
    units: Array | None

    @classmethod
    def of(cls, pool: Pool, spread: Spread | None = None) -> Self:
        """``spread`` is ``spread_of(pool)``, for a caller that has it already."""
        spread, share = spread or spread_of(pool), 0.0
        if len(pool) == 2:
            share = net_share(*(pool.decisions() if pool.decision_rule.decides else pool.outputs()))
        if (flips := spread.estimates.get("flip_rate")) is not None:
            return cls(
                "flip_rate", flips.rows, spread.pairwise, flips.value, share, pool.group_codes()
            )
        mean_square = 2 * spread.estimates["variance"].value
        return cls("rmse", *_absolute_differences(pool), mean_square, share, pool.group_codes())

    @property
    def value(self) -> float:
        return float(self.rows.mean())

    def interval(self, *, members: bool) -> Interval:
        """For the sampling of rows, and with ``members`` for that of three or more members too."""
        count, totals = len(self.by_pair), self.by_pair.sum(axis=1)
        without = (totals.sum() - 2 * totals) / max((count - 1) * (count - 2), 1)
        estimate = Estimate(self.rows, without) if members else Estimate(self.rows)
        if self.measure == "flip_rate":
            return estimate.share_interval(self.units)
        return estimate.size_interval(self.units)

    @property
    def variation(self) -> PairVariation:
        """Pairs share their members, so K members give K - 1 degrees of freedom and no more.

        A few members may be evenly spaced by chance, so the assumed variation counts as one more.
        """
        count = len(self.by_pair)
        if count < 3 or not self.value:
            return PairVariation.assumed(self.net_share)
        observed = self.by_pair[np.triu_indices(count, 1)].var()
        from_rows = (self.mean_square - np.square(self.rows).mean()) / len(self.rows)
        # The mean of the pairs takes up 2 / K of their variance.
        measured = max(observed - from_rows, 0) / (1 - 2 / count) / self.value**2
        pooled = ((count - 1) * measured + _FEW_PARAMETERS**2) / count
        return PairVariation(float(np.sqrt(pooled)), count)


def net_share(old: Array, new: Array) -> float:
    """How much of the change in two runs' values or decisions goes one way, from 0 to 1.

    >>> net_share(np.zeros(4), np.ones(4)), net_share(np.array([0, 1]), np.array([1, 0]))
    (1.0, 0.0)
    """
    if old.dtype.kind == "f":
        moves = np.subtract(new, old, dtype=float)
        return float(abs(moves.sum()) / (np.abs(moves).sum() or 1))
    changed = old != new
    if old.ndim == 2:  # Multi-label: a column for each label.
        lost, gained = (np.count_nonzero(changed & (side > 0), axis=0) for side in (old, new))
    else:
        classes = int(max(old.max(), new.max())) + 1
        lost, gained = (np.bincount(side[changed], minlength=classes) for side in (old, new))
    net, gross = (gained - lost).astype(float), (gained + lost).astype(float)
    # Flips that go either way at random leave a squared net change of their number.
    return float(np.sqrt(max(net @ net - gross.sum(), 0) / (gross @ gross or 1)))


def _absolute_differences(pool: Pool) -> tuple[Array, Array]:
    """Their mean on each row, and for each pair of members."""
    from scipy.spatial.distance import pdist, squareform

    count = len(pool)
    pairs = count * (count - 1) // 2
    # In sorted order, a value is added once for each one below it and subtracted for each above.
    signs = (2 * np.arange(count) - count + 1) / pairs
    rows, sums = np.empty(pool.n_rows), np.zeros(pairs)
    for part, block in pool.blocks():
        values = np.subtract(block[..., 0], block[0, :, 0], dtype=float)
        rows[part] = signs @ np.sort(values, axis=0)
        sums += pdist(values, "cityblock")
    return rows, squareform(sums / pool.n_rows)
