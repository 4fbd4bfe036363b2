"""Choose how strongly to regularise by cross-validation, and estimate what each candidate gives.

A teacher gets about the strongest level whose loss is below the plain fit's with room to spare. Its
level can lie between two of the family's, and is a mean over all those that nearly tie. So it is a
continuous function of the evidence: a near tie changes the settings of a member or two, never all.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from seedwise.core.types import Array
from seedwise.ship.candidates.changes import Change
from seedwise.ship.candidates.fits import SteadyFits
from seedwise.ship.candidates.losses import Excess, LossComparison
from seedwise.ship.candidates.validation import CrossValidation
from seedwise.training.members import Member, RowMask

TOLERANCE = 0.01
"""A candidate whose loss is estimated to exceed the plain fit's by more is not shipped."""

# The room that is wanted below the plain fit's loss: for what a student loses, and in standard
# errors, for chance and because a fold's fewer rows favour strong regularisation.
_MIN_ROOM, _ROOM_IN_ERRORS = 0.04, 2
# A step of one level costs a standard error. Against that, loss has these weights.
_WEIGHT_WITH_ROOM, _WEIGHT_WITHOUT_ROOM = 0.1, 2
_MIN_ERROR = 0.005
_NEAR_TIE = 0.5  # Levels whose losses differ by less than this many standard errors nearly tie.
_STEPS_PER_LEVEL = 12


@dataclass(frozen=True)
class Estimate:
    """What cross-validation expects of one candidate.

    Attributes:
        loss: Its loss, beside the plain fit's.
        metric: The same in the user's metric.
        change: How far its predictions move at a retrain.
        scores_worse: Whether its score rules it out.
    """

    loss: Excess
    metric: Excess
    change: Change
    scores_worse: bool

    def with_excess(self, excess: float, metric_is_loss: bool) -> Self:
        """The estimate for a student, whose loss exceeds the plain fit's by this fraction."""
        score = self.loss.score / (1 + self.loss.value) * (1 + excess)
        loss = Excess(score, excess, self.loss.error)
        return replace(self, loss=loss, metric=loss if metric_is_loss else self.metric)


class Evidence:
    """Cross-validated estimates. Each fit is made when it is first needed, and only once."""

    def __init__(self, fits: SteadyFits, n: int) -> None:
        self._fits, self._n, self.keys = fits, n, fits.row_keys()
        self._validation = CrossValidation(fits, self.keys)
        self._outputs: dict[int, Array] = {}
        self._validation.retrained(
            plan := partial(self._single, -1)
        )  # Its two fits can run at once.
        plain = self._validation.outputs(plan)
        self.losses = LossComparison(self._validation, plain, fits.plain, fits.trainer.scoring, n)
        self.plain = self.single(-1)

    def single(self, level: int, kept: bool = False) -> Estimate:
        """One fit with a level's settings. It must score no worse than the plain fit.

        The level that an anchor has is ``kept`` unless it scores worse by a standard error.
        """
        plan = partial(self._single, level)
        change, outputs = (
            Change.of(self._validation.retrained(plan)),
            self._validation.outputs(plan),
        )
        worse = self.losses.bound(outputs, -1 if kept else 0) > 0
        return self._estimate(outputs, change, worse, None)

    def teacher(self, level: float, n: int | None = None) -> Estimate:
        """The mean of the teacher's members, or of ``n`` of them."""
        outputs = self._teacher_outputs(level)
        retrained = self._validation.retrained(partial(self._pair, round(level)))
        worse = self.losses.bound(outputs, 0, n) > TOLERANCE
        return self._estimate(outputs, Change.of(retrained, n or self._n), worse, n)

    def teacher_level(self, kept: float | None) -> float:
        """The level for a teacher. That of an anchor is kept, unless it now scores worse."""
        last = len(self._fits.levels) - 1
        if kept is not None and kept <= last:
            outputs = self._teacher_outputs(kept)
            if self.losses.bound(outputs, -1) <= 0 and not self.losses.is_measurably_worse(outputs):
                return kept
        level = self._search(last)
        while level < last and self.losses.is_measurably_worse(self._teacher_outputs(level)):
            level = min(level + 0.25, last)
        return level

    def _search(self, last: int) -> float:
        """Try the family's levels in turn, until one leaves room in the loss."""
        if not last:
            return 0.0
        error = max(self.losses.excess(self._teacher_outputs(1)).error, _MIN_ERROR)
        room, found = max(_MIN_ROOM, _ROOM_IN_ERRORS * error), list[float]()
        for newest in range(1, last + 1):
            levels = np.arange(newest * _STEPS_PER_LEVEL + 1) / _STEPS_PER_LEVEL
            found += [self.losses.bound(self._teacher_outputs(x), 0) for x in levels[len(found) :]]
            # The user's own settings come last, and are tried only if all else scores worse.
            if min(found) <= (0 if 1 < newest == last - 1 else -room):
                break
            if min(found) <= -room / 2 and found[-1] > found[-1 - _STEPS_PER_LEVEL]:
                break  # There is some room, and weaker regularisation has begun to cost.
        lacking = np.array(found) + room
        weights = np.where(lacking > 0, _WEIGHT_WITHOUT_ROOM, _WEIGHT_WITH_ROOM)
        costs = weights * lacking + error * levels
        # Noise in the losses moves the costs by more where there is little room.
        near = np.interp(lacking.min(), (-error, 0), (_WEIGHT_WITH_ROOM, _WEIGHT_WITHOUT_ROOM))
        shares = np.maximum(costs.min() + _NEAR_TIE * near * error - costs, 0)
        return (
            round(float(np.average(levels, weights=shares)) * _STEPS_PER_LEVEL) / _STEPS_PER_LEVEL
        )

    def _estimate(self, outputs: Array, change: Change, worse: bool, n: int | None) -> Estimate:
        losses = self.losses
        worse = worse or losses.is_measurably_worse(outputs, n)
        loss, metric = (losses.excess(outputs, m, n) for m in (losses.loss, losses.metric))
        return Estimate(loss, metric, change, worse)

    def _teacher_outputs(self, level: float) -> Array:
        lower, share = int(level), level % 1
        outputs = self._pair_outputs(lower)
        return (1 - share) * outputs + share * self._pair_outputs(lower + 1) if share else outputs

    def _pair_outputs(self, level: int) -> Array:
        if level not in self._outputs:
            self._outputs[level] = self._validation.outputs(partial(self._pair, level))
        return self._outputs[level]

    def _single(self, level: int, rows: Array) -> list[Member]:
        return [replace(self._fits.single(level), draw=RowMask.of(rows))]

    def _pair(self, level: int, rows: Array) -> list[Member]:
        pair = (self._fits.member(index, level, self.keys, rows) for index in range(2))
        return [replace(member, name=f"{member.name}_teacher_{level}") for member in pair]
