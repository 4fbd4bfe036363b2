"""How far a candidate's predictions would move at the next retrain."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from seedwise.core.causes import RETRAIN
from seedwise.core.confidence import standard_error
from seedwise.core.decisions import DecisionRule
from seedwise.core.types import Array
from seedwise.measure.noise import Noise
from seedwise.measure.pairs import Pairs
from seedwise.ship.candidates.validation import Retrained

# Flips are few, so they are counted at many decision boundaries near the real one. These are the
# number of those, and their spread in log odds, or in standard deviations of a predicted value.
_BOUNDARIES, _LOG_ODDS_SPREAD, _VALUE_SPREAD = 32, 0.4, 0.1


@dataclass(frozen=True)
class Change:
    """Typical outputs for unseen rows, and the difference between two retrains' outputs.

    Attributes:
        outputs: Rows x columns.
        direction: A difference that was observed on those rows, which is rescaled to ``variance``.
        variance: The variance between retrains, summed over the columns and averaged over the rows.
    """

    outputs: Array
    direction: Array
    variance: float

    @classmethod
    def of(cls, retrained: Retrained, n: int = 1) -> Self:
        """For one fit, or for a mean of ``n`` members that are like the two which were retrained.

        What two members' changes have in common comes from the data, and stays in any mean. The
        rest is their own noise, which a mean divides by ``n``.
        """
        outputs, changes = retrained
        own = float(np.square(changes).sum(axis=2).mean())
        shared = max(float((changes[0] * changes[-1]).sum(axis=1).mean()), 0)
        return cls(outputs.mean(axis=0), changes.mean(axis=0), (shared + (own - shared) / n) / 2)

    def clearly_exceeds(self, other: Self, factor: float) -> bool:
        """Whether the variance is over ``factor`` times the other's, by two standard errors.

        Those are large where a few rows, such as those of a rare class, hold most of the change.
        """
        error = math.hypot(self._relative_error, other._relative_error)
        return self.variance > factor * other.variance * math.exp(2 * error)

    @property
    def _relative_error(self) -> float:
        squares = np.square(self.direction).sum(axis=1)
        return float(standard_error(squares) / squares.mean()) if squares.any() else 0.0

    def flip_rate(self, decide: DecisionRule) -> float:
        """The share of rows that two retrains decide differently. NaN if there are no decisions."""
        return float(self._flip_chances(decide).mean()) if decide.decides else np.nan

    def noise(self, decide: DecisionRule, source: str) -> Noise:
        """The same as a baseline for ``flips``. Without decisions, it is the mean move."""
        before, after = self._pair()
        rows = self._flip_chances(decide) if decide.decides else np.abs(after - before)[:, 0]
        measure, square = (
            ("flip_rate", rows.mean()) if decide.decides else ("rmse", 2 * self.variance)
        )
        pairs = Pairs(measure, rows, rows.mean() * (1 - np.eye(2)), float(square), 0.0, None)
        return Noise.between(pairs, source, RETRAIN)

    def _pair(self) -> Array:
        """The outputs of two retrains, as 2 x rows x columns."""
        observed = np.square(self.direction).sum(axis=1).mean() / 2
        half = self.direction / 2 * (np.sqrt(self.variance / observed) if observed else 0)
        pair = self.outputs + np.array([-half, half])
        if pair.shape[2] == 1:
            return np.asarray(pair)
        return _normalise(np.maximum(pair, 0))

    def _flip_chances(self, decide: DecisionRule) -> Array:
        pair, rng = self._pair(), np.random.default_rng(0)
        draws = rng.standard_normal((_BOUNDARIES // 2, pair.shape[2]))
        flips = []
        for draw in (*draws, *-draws):
            if decide.classes:
                before, after = decide(_normalise(pair * np.exp(_LOG_ODDS_SPREAD * draw / 2**0.5)))
            else:
                before, after = decide(pair + _VALUE_SPREAD * self.outputs.std() * draw)
            flips.append(before != after)
        return np.asarray(np.mean(flips, axis=0))


def _normalise(scores: Array) -> Array:
    return np.asarray(scores / scores.sum(axis=-1, keepdims=True))
