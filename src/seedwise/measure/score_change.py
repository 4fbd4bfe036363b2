"""The scores of an old and a new model on the same rows, and their paired difference."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from seedwise.core.confidence import margin, standard_error
from seedwise.core.errors import InputError
from seedwise.core.pool import Pool
from seedwise.core.results import Interval
from seedwise.core.types import Array
from seedwise.measure.metrics import Measure
from seedwise.measure.scores import Scorer, Scores


@dataclass(frozen=True)
class ScoreChange:
    """Two scores, with the standard error of their difference over ``count`` independent parts."""

    measure: Measure
    old: float
    new: float
    error: float
    count: int

    @classmethod
    def of(cls, scores: Scores) -> Self:
        parts = scores.parts[1] - scores.parts[0]
        old, new = scores.values.tolist()
        return cls(scores.measure, old, new, float(standard_error(parts)), len(parts))

    @property
    def drop(self) -> float:
        """How much worse the new score is, whichever way the metric points."""
        return self.measure.sign * (self.old - self.new)

    @property
    def old_shortfall(self) -> float:
        """How far the old score is from a perfect one, which is 1, or 0 for a loss."""
        return abs(self.old - self.measure.greater_is_better)

    def interval(self, resampled: str) -> Interval:
        """For the new score minus the old."""
        change, half = self.new - self.old, margin(self.error, self.count)
        return Interval(change - half, change + half, resampled)


def pair_scorer(pair: Pool, decisions: Array | None) -> Scorer:
    """Scores a labelled pair. A metric of decisions takes the models' own, if those are given."""
    if decisions is not None and pair.metric is not None:
        labels = np.array(pair.classes, object)[decisions]
        decided = Pool(labels, pair.y, "labels", pair.classes, groups=pair.groups)
        with suppress(InputError):  # The metric needs more than decisions.
            scorer = Scorer(decided.using(positive=pair.positive, metric=pair.metric))
            if scorer.overall:
                return scorer
    return Scorer(pair)
