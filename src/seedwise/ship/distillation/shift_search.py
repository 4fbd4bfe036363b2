"""Find the classes and segments in which the data has changed since an old model was trained.

On its training rows a pool reproduces their labels, as far as it has learnt them. So those
rows are searched for segments where the pool contradicts the old model, by more than labels would
by chance. Each test allows for the number of segments that the search could have picked.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
from scipy.special import rel_entr

from seedwise.core.types import Array
from seedwise.ship.distillation.segments import Condition, Segment, SegmentSearch

_MIN_EVIDENCE = 3.0  # The log likelihood ratio that a shift needs, after the multiplicity penalty.
_MIN_EFFECT = 4.0  # A segment's squared mean difference must be this many times the noise.
_HALVING_PROBABILITY = 0.15  # Where changed classes are this likely, the anchor's weight is halved.
_MAX_SEGMENTS, _MAX_DEAD_ENDS, _MAX_CLASS_SEARCHES = 12, 2, 4
_OLD_CLASS = -1  # The old model's decision is searched as if it were the last column.

_Candidates = list[tuple[float, Segment]]


@dataclass(frozen=True)
class Shift:
    """One region in which the data has changed.

    Attributes:
        conditions: The conditions on the columns. With none, it may cover any row.
        classes: If it is confined to one of the old model's classes, that class and the one
            which those rows now have.
        rows: The indices of the searched rows that it covers.
    """

    conditions: tuple[Condition, ...]
    classes: tuple[int, int] | None
    rows: Array


class ShiftSearch:
    """A greedy search of the training rows.

    ``noise`` is, for each row, the squared difference that retraining alone would explain, and
    ``loss`` is the pool's mean squared error.
    """

    def __init__(
        self, columns: dict[int, Array], old: Array, mean: Array, noise: Array, loss: float
    ) -> None:
        self.old, self.mean, self.noise, self.loss = old, mean, noise, loss
        self.decisions, self.indices = old.argmax(axis=1), [*columns]
        self.segments = SegmentSearch(columns | {_OLD_CLASS: self.decisions.astype(object)})
        self.confidence = old.max(axis=1)
        self.confidence_drop = self.confidence - mean[np.arange(len(mean)), self.decisions]
        self.unexplained = np.ones(len(old), bool)

    def shifts(self) -> Iterator[Shift]:
        """Whole classes and then segments, each among the rows that no earlier one covers."""
        if self.old.shape[1] > 1:
            whole_classes = list(self._take_greedily(self._class_candidates))
            yield from whole_classes
            for shift in whole_classes:
                self.unexplained &= involvement(shift, self.old, self.mean) < 1
        yield from islice(self._take_greedily(self._segment_candidates), _MAX_SEGMENTS)

    def _take_greedily(self, candidates: Callable[[], _Candidates]) -> Iterator[Shift]:
        """Yield the candidate with the most evidence and remove its rows, until none is left."""
        while self.unexplained.any() and (found := candidates()):
            segment = max(found, key=lambda pair: pair[0])[1]
            conditions = tuple(c for c in segment.conditions if c.column != _OLD_CLASS)
            classes = None
            if len(conditions) < len(segment.conditions):
                before = self.decisions[segment.rows][0]
                labels = self.mean[segment.rows].sum(axis=0)
                labels[before] = -1
                classes = int(before), int(labels.argmax())
            self.unexplained = self.unexplained & ~segment.rows
            yield Shift(conditions, classes, np.flatnonzero(segment.rows))

    def _class_candidates(self) -> _Candidates:
        return self._significant(self.confidence_drop, [_OLD_CLASS], self._decision_evidence)

    def _segment_candidates(self) -> _Candidates:
        differences, found = (self.mean - self.old).T, _Candidates()
        if len(differences) == 1:
            differences = np.concatenate([differences, -differences])
        else:
            found += self._significant(
                self.confidence_drop, [*self.indices, _OLD_CLASS], self._decision_evidence
            )
            widest = np.argsort(-np.square(differences[:, self.unexplained]).sum(axis=1))
            differences = differences[widest[:_MAX_CLASS_SEARCHES]]
        for difference in differences:
            test = partial(self._level_evidence, difference)
            found += self._significant(difference, self.indices, test)
            if self.unexplained.all() and (evidence := test(self.unexplained)) > _MIN_EVIDENCE:
                return [(evidence, Segment((), self.unexplained, 0.0))]
        return found

    def _significant(
        self, score: Array, columns: Sequence[int], test: Callable[[Array], float]
    ) -> _Candidates:
        """Segments with a high score that pass a test. After a dead end, the rest is searched."""
        # The score is squared so that a few large differences stand out from many small ones.
        among, score = self.unexplained, score * np.abs(score)
        for _ in range(1 + _MAX_DEAD_ENDS):
            path = list(self.segments.refine(score, among, columns))
            tested = ((test(segment.rows) - segment.log_candidates, segment) for segment in path)
            significant = [pair for pair in tested if pair[0] > _MIN_EVIDENCE]
            if significant or not path:
                break
            among = among & ~path[-1].rows
        return significant

    def _decision_evidence(self, rows: Array) -> float:
        """The log likelihood ratio that labels here favour another class over the old model's."""
        decisions = self.decisions[rows]
        present, inverse = np.unique(decisions, return_inverse=True)
        labels = np.zeros((len(present), self.mean.shape[1]))
        np.add.at(labels, inverse, self.mean[rows])
        agreeing = labels[np.arange(len(present)), present].sum()
        labels[np.arange(len(present)), present] = 0
        against = labels.max(axis=1).sum()
        if against <= agreeing:
            return 0.0
        # Unchanged labels contradict the old model as often as its own probabilities imply, with
        # an allowance for its overconfidence.
        overconfidence = max(0.0, self.confidence_drop[self.unexplained].mean())
        chance = min(0.5, 1.01 - self.confidence[rows].mean() + 2 * overconfidence)
        expected = (against + agreeing) * np.array([chance, 1 - chance])
        return float(rel_entr([against, agreeing], expected).sum())

    def _level_evidence(self, difference: Array, rows: Array) -> float:
        """The log likelihood ratio that a value, or a class's probability, has risen here."""
        rise, classifies = difference[rows].mean(), self.old.shape[1] > 1
        # What one class gains, another loses, which doubles the squared difference.
        if rise <= 0 or rise**2 * (2 if classifies else 1) < _MIN_EFFECT * self.noise[rows].mean():
            return 0.0
        others = difference[self.unexplained & ~rows]
        variance = max(difference[rows].var(), others.var() if len(others) else 0, 1e-300)
        # Both models follow the noise in their own labels, and part of that is in the pool's loss.
        variance = max(variance, 0.25) if classifies else 2 * (variance + self.loss)
        return float(rows.sum() * np.log1p(rise**2 / variance) / 2)  # As in Student's t-test.


def involvement(shift: Shift, old: Array, mean: Array) -> Array:
    """How much each row belongs to a shift's classes. At 1, the anchor's weight is halved."""
    if shift.classes is None:
        return np.full(len(old), np.inf)
    probabilities = (part[:, shift.classes].sum(axis=1) for part in (old, mean))
    return np.asarray(np.maximum(*probabilities) / _HALVING_PROBABILITY)
