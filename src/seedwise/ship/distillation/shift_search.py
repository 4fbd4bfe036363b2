"""Find the classes and segments in which the data has changed since an old model was trained.

On its training rows a pool predicts what their labels say, as far as it has learnt them. So those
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

_EVIDENCE = 3.0  # The log likelihood ratio that a shift needs, beyond the search's own share.
_LARGE = 4.0  # A segment's squared mean difference must be this many times the usual one.
_INVOLVED = 0.15  # A row is half released where changed classes have this probability.
_MOST_SEGMENTS, _MOST_DEAD_ENDS, _MOST_CLASS_SEARCHES = 12, 2, 4
_OLD_CLASS = -1  # The old model's decision is searched as if it were the last column.

_Tested = list[tuple[float, Segment]]


@dataclass(frozen=True)
class Shift:
    """
    Attributes:
        conditions: On the columns. With none, it may cover any row.
        classes: If it is confined to one of the old model's classes: that, and the class which
            those rows now have.
        rows: The numbers of the searched rows that it covers.
    """

    conditions: tuple[Condition, ...]
    classes: tuple[int, int] | None
    rows: Array


class ShiftSearch:
    """``usual`` is, for each row, the squared difference that retraining alone would explain."""

    def __init__(
        self, columns: dict[int, Array], old: Array, mean: Array, usual: Array, loss: float
    ) -> None:
        self.old, self.mean, self.usual, self.loss = old, mean, usual, loss
        self.decided, self.places = old.argmax(axis=1), [*columns]
        self.segments = SegmentSearch(columns | {_OLD_CLASS: self.decided.astype(object)})
        self.confidence = old.max(axis=1)
        self.doubted = self.confidence - mean[np.arange(len(mean)), self.decided]
        self.unexplained = np.ones(len(old), bool)

    def shifts(self) -> Iterator[Shift]:
        """Whole classes and then segments, each among the rows that no earlier one covers."""
        if self.old.shape[1] > 1:
            whole_classes = list(self._repeatedly(self._changed_class))
            yield from whole_classes
            for shift in whole_classes:
                self.unexplained &= involvement(shift, self.old, self.mean) < 1
        yield from islice(self._repeatedly(self._changed_segment), _MOST_SEGMENTS)

    def _repeatedly(self, candidates: Callable[[], _Tested]) -> Iterator[Shift]:
        """The candidate with the most evidence, for as long as there is one."""
        while self.unexplained.any() and (found := candidates()):
            segment = max(found, key=lambda pair: pair[0])[1]
            conditions = tuple(c for c in segment.conditions if c.column != _OLD_CLASS)
            classes = None
            if len(conditions) < len(segment.conditions):
                before, labels = self.decided[segment.rows][0], self.mean[segment.rows].sum(axis=0)
                labels[before] = -1
                classes = int(before), int(labels.argmax())
            self.unexplained = self.unexplained & ~segment.rows
            yield Shift(conditions, classes, np.flatnonzero(segment.rows))

    def _changed_class(self) -> _Tested:
        return self._passing(self.doubted, [_OLD_CLASS], self._decisions_changed)

    def _changed_segment(self) -> _Tested:
        differences, found = (self.mean - self.old).T, _Tested()
        if len(differences) == 1:
            differences = np.concatenate([differences, -differences])
        else:
            found += self._passing(
                self.doubted, [*self.places, _OLD_CLASS], self._decisions_changed
            )
            widest = np.argsort(-np.square(differences[:, self.unexplained]).sum(axis=1))
            differences = differences[widest[:_MOST_CLASS_SEARCHES]]
        for difference in differences:
            test = partial(self._level_changed, difference)
            found += self._passing(difference, self.places, test)
            if self.unexplained.all() and (evidence := test(self.unexplained)) > _EVIDENCE:
                return [(evidence, Segment((), self.unexplained, 0.0))]
        return found

    def _passing(
        self, score: Array, columns: Sequence[int], test: Callable[[Array], float]
    ) -> _Tested:
        """Segments with a high score that pass a test. After a dead end, the rest is searched."""
        # Squared, so that a few large differences stand out from many small ones.
        among, score, passing = self.unexplained, score * np.abs(score), _Tested()
        for _ in range(1 + _MOST_DEAD_ENDS):
            path = list(self.segments.narrowing(score, among, columns))
            tested = ((test(segment.rows) - segment.tries, segment) for segment in path)
            if (passing := [pair for pair in tested if pair[0] > _EVIDENCE]) or not path:
                break
            among = among & ~path[-1].rows
        return passing

    def _decisions_changed(self, rows: Array) -> float:
        """The log likelihood ratio that labels here favour another class over the old model's."""
        decided = self.decided[rows]
        present, place = np.unique(decided, return_inverse=True)
        labels = np.zeros((len(present), self.mean.shape[1]))
        np.add.at(labels, place, self.mean[rows])
        agreeing = labels[np.arange(len(present)), present].sum()
        labels[np.arange(len(present)), present] = 0
        against = labels.max(axis=1).sum()
        if against <= agreeing:
            return 0.0
        # Unchanged labels go against it as often as it doubts itself, and it may be too sure.
        too_sure = max(0.0, self.doubted[self.unexplained].mean())
        chance = min(0.5, 1.01 - self.confidence[rows].mean() + 2 * too_sure)
        expected = (against + agreeing) * np.array([chance, 1 - chance])
        return float(rel_entr([against, agreeing], expected).sum())

    def _level_changed(self, difference: Array, rows: Array) -> float:
        """The log likelihood ratio that a value, or a class's probability, has risen here."""
        rise, classifies = difference[rows].mean(), self.old.shape[1] > 1
        # What one class gains, another loses, which doubles the squared difference.
        if rise <= 0 or rise**2 * (2 if classifies else 1) < _LARGE * self.usual[rows].mean():
            return 0.0
        others = difference[self.unexplained & ~rows]
        variance = max(difference[rows].var(), others.var() if len(others) else 0, 1e-300)
        # Both models follow the noise in their own labels, and part of that is in the pool's loss.
        variance = max(variance, 0.25) if classifies else 2 * (variance + self.loss)
        return float(rows.sum() * np.log1p(rise**2 / variance) / 2)  # As in Student's t-test.


def involvement(shift: Shift, old: Array, mean: Array) -> Array:
    """How far each row belongs to a shift's classes, where 1 is enough to release it by half."""
    if shift.classes is None:
        return np.full(len(old), np.inf)
    chances = (part[:, shift.classes].sum(axis=1) for part in (old, mean))
    return np.asarray(np.maximum(*chances) / _INVOLVED)
