"""How much two reruns of one strategy differ: the yardstick for a retrain."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from seedwise.core.causes import CAUSES
from seedwise.core.errors import InputError
from seedwise.core.results import Interval
from seedwise.measure.pairs import Pairs, PairVariation


@dataclass(frozen=True)
class Noise:
    """The average difference between two reruns, with its 95% interval.

    Attributes:
        measure: ``"flip_rate"``, or for regression values that decide nothing ``"rmse"``, which
            is their mean absolute difference, as in ``flips``.
        source: What was rerun, as a phrase.
        varied: What differs between the reruns, if known, by its name in ``train``.
        limit: The most by which one more pair of reruns should differ: the upper end of a 95%
            prediction interval. None if there were too few reruns to show how pairs vary;
            ``flips`` then assumes a wide variation.
    """

    measure: str
    value: float
    low: float
    high: float
    source: str = "reruns"
    varied: str | None = None
    limit: float | None = None

    @classmethod
    def between(
        cls,
        pairs: Pairs,
        source: str = "reruns",
        varied: str | None = None,
        variation: PairVariation | None = None,
    ) -> Self:
        """From the members of a pool. ``variation`` replaces the one that they show themselves."""
        count, value = len(pairs.by_pair), pairs.value
        borrowed, variation = variation is not None, variation or pairs.variation
        by_rows = pairs.interval(members=False)
        # The mean over K members' pairs has at most the variance of 2 / K pairs.
        if borrowed or count == 2:
            low, high = _widened(pairs.measure, value, by_rows, variation.factor(2 / count))
        else:
            low, high = pairs.interval(members=True)
        limit = None
        if variation.is_measured:
            factor = variation.factor(1 + 2 / count)
            limit = max(_widened(pairs.measure, value, by_rows, factor).high, high)
        return cls(pairs.measure, value, low, high, source, varied, limit)

    @classmethod
    def given(cls, value: object, measure: str) -> Self:
        """From a bare number, which is taken to be the exact average."""
        most = 1 if measure == "flip_rate" else np.inf
        if not isinstance(value, int | float | np.integer | np.floating) or not 0 <= value <= most:
            raise InputError(f"The noise is {value!r}.", "Give a share of rows, or a pool.")
        return cls(measure, float(value), float(value), float(value))

    @classmethod
    def stored(cls, values: Mapping[str, Any]) -> Self:
        """From a run folder. Those of version 1 hold neither ``varied`` nor ``limit``."""
        noise = cls(**{f.name: values[f.name] for f in fields(cls) if f.name in values})
        if not isinstance(noise.limit, int | float | None):
            cause = f"The run's description is damaged: its noise limit is {noise.limit!r}."
            raise InputError(cause, "Copy the whole run folder again, or rerun seedwise fit.")
        return noise

    def limit_for(self, net_share: float) -> float:
        """The limit, or if none was measured, that for a change that goes this much one way."""
        if self.limit is not None:
            return self.limit
        # A figure that is not exact comes from one pair of reruns, which varies as the next will.
        factor = PairVariation.assumed(net_share).factor(1 if self.low == self.high else 2)
        interval = Interval(self.low, self.high, "rows")
        return _widened(self.measure, self.value, interval, factor).high

    @property
    def description(self) -> str:
        """What was rerun and under which change, as a phrase."""
        cause = CAUSES.get(str(self.varied))
        return self.source if cause is None else f"{self.source} {cause[0].lower()}{cause[1:]}"

    def is_exceeded_by(self, value: float, interval: Interval, net_share: float) -> bool:
        """Whether a pair that differs by ``value`` on its own rows lies above the limit.

        The two margins are combined as in Newcombe's interval for a difference.
        """
        margin = np.hypot(value - interval.low, self.limit_for(net_share) - self.value)
        return bool(value - self.value > margin)


def _widened(measure: str, value: float, interval: Interval, factor: float) -> Interval:
    """An interval with a further, independent margin of ``factor`` either way."""
    low = value - np.hypot(value - interval.low, value - value / factor)
    high = value + np.hypot(interval.high - value, value * factor - value)
    most = 1 if measure == "flip_rate" else np.inf
    return Interval(float(max(low, 0)), float(min(high, most)), interval.resampled)
