"""How much two reruns of one strategy differ: the yardstick for a retrain."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.pool import Pool
from seedwise.measure.spread import spread_of
from seedwise.measure.stability import Stability


@dataclass(frozen=True)
class Noise:
    """A figure for reruns, with its 95% interval.

    Attributes:
        measure: ``"flip_rate"``, or ``"rmse"`` for regression values that decide nothing.
        source: What was rerun, as a phrase.
    """

    measure: str
    value: float
    low: float
    high: float
    source: str = "reruns"

    @classmethod
    def of(cls, reruns: "Noise | Pool | Stability | float", measure: str) -> "Noise":
        if isinstance(reruns, Pool):
            reruns = cls.between(reruns)
        elif isinstance(reruns, Stability):
            name = "rmse" if reruns.flip_rate is None else "flip_rate"
            reruns = cls(
                name, getattr(reruns, name), reruns.intervals[name].low, reruns.intervals[name].high
            )
        elif not isinstance(reruns, Noise):
            if not isinstance(reruns, int | float | np.number) or not 0 <= reruns <= (
                1 if measure == "flip_rate" else float("inf")
            ):
                raise InputError(f"The noise is {reruns!r}.", "Give a share of rows, or a pool.")
            reruns = cls(measure, float(reruns), float(reruns), float(reruns))
        if reruns.measure != measure:
            raise InputError(
                f"The noise is measured by {reruns.measure}, and the change by {measure}.",
                "Give both the same kind of prediction, and the same threshold.",
            )
        return reruns

    @classmethod
    def between(cls, pool: Pool, source: str = "reruns") -> Self:
        """From a pool whose members are the reruns."""
        estimates, units = spread_of(pool).estimates, pool.units()
        decides = pool.decider.decides
        name = "flip_rate" if decides else "rmse"
        figure = estimates[name]
        low, high = figure.share_interval(units) if decides else figure.root_interval(units)
        return cls(name, figure.value, low, high, source)
