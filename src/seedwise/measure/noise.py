"""How much two reruns of one strategy differ, which is the baseline for judging a retrain."""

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
        measure: ``"flip_rate"``, or for regression without a threshold ``"rmse"``, which is the
            mean absolute difference, as in ``flips``.
        value: The average over pairs of reruns.
        low: The lower end of its 95% interval.
        high: The upper end of its 95% interval.
        source: What was rerun, as a phrase.
        varied: What differs between the reruns, if known, by its name in ``train``.
        limit: The upper end of a 95% prediction interval for one more pair of reruns. It is None
            if there were too few reruns to show how pairs vary; ``flips`` then assumes that they
            vary widely.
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
        """Measure the noise between a pool's members. ``variation`` overrides their own."""
        count, value = len(pairs.by_pair), pairs.value
        borrowed, variation = variation is not None, variation or pairs.variation
        by_rows = pairs.interval(members=False)
        # The mean over the pairs of K members has at most 2 / K times the variance of one pair.
        if borrowed or count == 2:
            low, high = _widen(pairs.measure, value, by_rows, variation.factor(2 / count))
        else:
            low, high = pairs.interval(members=True)
        limit = None
        if variation.is_measured:
            factor = variation.factor(1 + 2 / count)
            limit = max(_widen(pairs.measure, value, by_rows, factor).high, high)
        return cls(pairs.measure, value, low, high, source, varied, limit)

    @classmethod
    def from_number(cls, value: object, measure: str) -> Self:
        """Wrap a bare number, which is taken to be the exact average."""
        top = 1 if measure == "flip_rate" else np.inf
        if not (isinstance(value, int | float | np.integer | np.floating) and 0 <= value <= top):
            raise InputError(f"The noise is {value!r}.", "Give a fraction of rows, or a pool.")
        return cls(measure, float(value), float(value), float(value))

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Read the noise of a run folder. Format version 1 lacks ``varied`` and ``limit``."""
        return cls(**{f.name: values[f.name] for f in fields(cls) if f.name in values})

    def limit_for(self, net_share: float) -> float:
        """The measured limit, or else the one assumed for a change with this ``net_share``."""
        if self.limit is not None:
            return self.limit
        # A value with an interval was measured on one pair of reruns, which doubles the variance.
        factor = PairVariation.prior(net_share).factor(1 if self.low == self.high else 2)
        interval = Interval(self.low, self.high, "rows")
        return _widen(self.measure, self.value, interval, factor).high

    @property
    def description(self) -> str:
        """What was rerun and what differed between the reruns, as a phrase."""
        cause = CAUSES.get(str(self.varied))
        return self.source if cause is None else f"{self.source} {cause[0].lower()}{cause[1:]}"

    def is_exceeded_by(self, value: float, interval: Interval, net_share: float) -> bool:
        """Whether a pair that differs by ``value`` on its own rows lies above the limit.

        The two margins are combined as in Newcombe's interval for a difference.
        """
        margin = np.hypot(value - interval.low, self.limit_for(net_share) - self.value)
        return bool(value - self.value > margin)


def _widen(measure: str, value: float, interval: Interval, factor: float) -> Interval:
    """Widen an interval by an independent multiplicative margin on both sides."""
    low = value - np.hypot(value - interval.low, value - value / factor)
    high = value + np.hypot(interval.high - value, value * factor - value)
    maximum = 1 if measure == "flip_rate" else np.inf
    return Interval(float(max(low, 0)), float(min(high, maximum)), interval.resampled)
