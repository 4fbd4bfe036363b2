"""How much two reruns differ, and how much that varies from one pair of reruns to the next."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtrit

from seedwise.core.confidence import ALPHA
from seedwise.core.pool import Pool
from seedwise.core.results import Interval
from seedwise.core.types import Array
from seedwise.measure.intervals import Estimate, pairwise_jackknife
from seedwise.measure.spread import Spread, spread_of

# Coefficients of variation, from one pair of reruns to the next, of how much the pair differs.
_LINEAR_MODEL_CV = 0.3  # Linear models trained by SGD vary this much, and larger ones less.
_OFFSET_CV = 0.75  # Runs that differ only by an offset vary this much: its size is half-normal.


@dataclass(frozen=True)
class PairVariation:
    """The coefficient of variation of the difference between two reruns, over pairs of reruns.

    More rows do not shrink it, since some pairs of runs lie further apart than others on any rows.
    """

    cv: float
    dof: float

    @classmethod
    def prior(cls, net_share: float = 0.0) -> Self:
        """The cautious assumption for when there are too few reruns to measure the variation.

        It is larger for a change that goes in one direction, because reruns that differ by a common
        offset have one degree of freedom, and so vary the most.
        """
        squares = (1 - net_share**2) * _LINEAR_MODEL_CV**2 + net_share**2 * _OFFSET_CV**2
        return cls(float(np.sqrt(squares)), np.inf)

    @property
    def is_measured(self) -> bool:
        return bool(self.dof < np.inf)

    def factor(self, pairs: float) -> float:
        """The multiplicative 95% margin for an error with ``pairs`` times one pair's variance."""
        quantile = stdtrit(self.dof, 1 - ALPHA / 2)
        return float(np.exp(quantile * self.cv * np.sqrt(pairs)))


@dataclass(frozen=True)
class Pairs:
    """The difference between every two members of a pool, as ``flips`` would measure it.

    Attributes:
        measure: ``"flip_rate"``, or for regression without a threshold ``"rmse"``, which for one
            column of values is the mean absolute difference.
        rows: Each row's difference, averaged over the pairs.
        by_pair: Members x members: each pair's difference, averaged over the rows.
        mean_square: The squared difference, averaged over both the pairs and the rows.
        net_share: For two members, the fraction of their difference that goes in one direction.
            For more members it is 0.
        groups: Each row's group, or None for independent rows.
    """

    measure: str
    rows: Array
    by_pair: Array
    mean_square: float
    net_share: float
    groups: Array | None

    @classmethod
    def of(cls, pool: Pool, spread: Spread | None = None) -> Self:
        """Compare every two members. Pass ``spread_of(pool)`` as ``spread`` if it is known."""
        spread, groups, net = spread or spread_of(pool), pool.group_codes(), 0.0
        if len(pool) == 2:
            net = net_share(*(pool.decisions() if pool.decision_rule.decides else pool.outputs()))
        if (flips := spread.estimates.get("flip_rate")) is not None:
            return cls("flip_rate", flips.rows, spread.pairwise, flips.value, net, groups)
        mean_square = 2 * spread.estimates["variance"].value
        return cls("rmse", *_absolute_differences(pool), mean_square, net, groups)

    @property
    def value(self) -> float:
        return float(self.rows.mean())

    def interval(self, *, members: bool) -> Interval:
        """An interval for the sampling of rows, and optionally of three or more members too."""
        jackknife = pairwise_jackknife(self.by_pair.sum(axis=1))
        estimate = Estimate(self.rows, jackknife) if members else Estimate(self.rows)
        return estimate.interval(self.groups, is_fraction=self.measure == "flip_rate")

    @property
    def variation(self) -> PairVariation:
        """How much the pairs vary, shrunk towards the assumed variation.

        Pairs share their members, so K members give only K - 1 degrees of freedom. A few members
        may be evenly spaced by chance, so the assumed variation counts as one more.
        """
        count = len(self.by_pair)
        if count < 3 or not self.value:
            return PairVariation.prior(self.net_share)
        observed = self.by_pair[np.triu_indices(count, 1)].var()
        from_rows = (self.mean_square - np.square(self.rows).mean()) / len(self.rows)
        # Centring the pairs on their own mean removes 2 / K of their variance.
        measured = max(observed - from_rows, 0) / (1 - 2 / count) / self.value**2
        shrunk = ((count - 1) * measured + _LINEAR_MODEL_CV**2) / count
        return PairVariation(float(np.sqrt(shrunk)), count)


def net_share(old: Array, new: Array) -> float:
    """The fraction of the change in two runs' values or decisions that goes in one direction.

    >>> net_share(np.zeros(4), np.ones(4)), net_share(np.array([0, 1]), np.array([1, 0]))
    (1.0, 0.0)
    """
    if old.dtype.kind == "f":
        moves = np.subtract(new, old, dtype=float)
        return float(abs(moves.sum()) / (np.abs(moves).sum() or 1))
    changed = old != new
    if old.ndim == 2:  # Multi-label decisions have a column for each label.
        lost, gained = (np.count_nonzero(changed & (side > 0), axis=0) for side in (old, new))
    else:
        classes = int(max(old.max(), new.max())) + 1
        lost, gained = (np.bincount(side[changed], minlength=classes) for side in (old, new))
    net, gross = (gained - lost).astype(float), (gained + lost).astype(float)
    # If flips go either way at random, the expected squared net change is their number.
    return float(np.sqrt(max(net @ net - gross.sum(), 0) / (gross @ gross or 1)))


def _absolute_differences(pool: Pool) -> tuple[Array, Array]:
    """The mean absolute difference between members, for each row and for each pair."""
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
