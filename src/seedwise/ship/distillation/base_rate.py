"""Move an old model's outputs to a new base rate, without changing how it ranks rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from seedwise.core.confidence import standard_error
from seedwise.core.types import Array, Kind

_ERRORS_BY_CHANCE = 2
_MIN_SLOPE, _MAX_LOG_FACTOR = 0.2, 14
_STEPS = 50
_TINY = 1e-12


@dataclass(frozen=True)
class BaseRate:
    """A factor for each class's odds or for positive values, or else a term to add to values."""

    kind: Kind
    factors: Array | float = 1.0
    term: float = 0.0

    @classmethod
    def fit(cls, old: Array, new: Array, kind: Kind) -> Self:
        """The correction that gives the old outputs the mean of the new ones.

        A difference that chance explains is left alone.
        """
        if len(old) < 2:
            return cls(kind)
        moved, errors = (new - old).mean(axis=0), standard_error((new - old).T)
        share = 1 - _ERRORS_BY_CHANCE**2 * (errors @ errors) / max(moved @ moved, 1e-300)
        if share <= 0:
            return cls(kind)
        wanted = old.mean(axis=0) + share * moved
        if kind == "values":
            term = float(share * moved[0])
            if min(old.min(), new.min()) > 0 >= old.min() + 2 * term:  # Amounts must stay positive.
                return cls(kind, float(wanted[0] / old.mean()))
            return cls(kind, term=term)
        factors, wanted = np.ones(old.shape[1]), wanted + _TINY
        # A model that is sure of its training rows moves its mean there only for a great change in
        # the odds, which would distort other rows. So the change is limited by the move.
        slopes = _MIN_SLOPE * np.maximum(wanted * (1 - wanted), _TINY)
        limits = np.exp(np.minimum(np.abs(share * moved) / slopes, _MAX_LOG_FACTOR))
        for _ in range(_STEPS):  # Iterative proportional fitting.
            factors = factors * wanted / (cls(kind, factors)(old).mean(axis=0) + _TINY)
            factors = factors.clip(1 / limits, limits)
        return cls(kind, factors)

    def __call__(self, old: Array) -> Array:
        scaled = old * self.factors
        if self.kind == "values":
            return np.asarray(scaled + self.term)
        total = scaled + 1 - old if self.kind == "multilabel" else scaled.sum(axis=1, keepdims=True)
        return np.asarray(scaled / np.maximum(total, 1e-300))
