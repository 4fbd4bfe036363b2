"""What cross-validation expects of each candidate: its loss, and its change at a retrain."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from seedwise.core.types import Array
from seedwise.ship.candidates.changes import Change
from seedwise.ship.candidates.fits import SteadyFits
from seedwise.ship.candidates.level import TOLERANCE, choose_level
from seedwise.ship.candidates.losses import Excess, LossComparison
from seedwise.ship.candidates.validation import CrossValidation, Plan
from seedwise.training.members import Member

_ROOM_PER_DUPLICATED_SHARE = 0.6


@dataclass(frozen=True)
class Forecast:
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
        change, plain = self._measure(partial(self._single, -1))
        self.losses = LossComparison(self._validation, plain, fits.plain, fits.trainer.scoring, n)
        self.plain = self._estimate(plain, change, False, None)

    @property
    def room_for_copies(self) -> float:
        """More room that is wanted in the loss, where new rows are often copies of training rows.

        A plain fit gains by memorising those. A fold, which has fewer rows, understates that gain,
        and a student forgets much of what its teacher memorised.
        """
        return _ROOM_PER_DUPLICATED_SHARE * self.keys.duplicated

    def single(self, level: int, kept: bool = False) -> Forecast:
        """One fit with a level's settings. It must score no worse than the plain fit.

        The level that an anchor has is ``kept`` unless it scores worse by a standard error.
        """
        change, outputs = self._measure(partial(self._single, level))
        worse = self.losses.bound(outputs, -1 if kept else 0) > 0
        return self._estimate(outputs, change, worse, None)

    def teacher(self, level: float, n: int | None = None) -> Forecast:
        """The mean of the teacher's members, or of ``n`` of them."""
        outputs = self._teacher_outputs(level)
        retrained = self._validation.retrained(partial(self._pair, round(level)))
        change = Change.of(retrained, n or self._n)
        return self._estimate(outputs, change, self._exceeds_tolerance(outputs, n), n)

    def teacher_level(self, kept: float | None, budget: float | None) -> float:
        """The level for a teacher. With an anchor, there is a ``budget`` and often a level.

        That level is ``kept`` until it scores worse, or takes half of the budget.
        """
        last = len(self._fits.levels) - 1
        if budget is not None and kept is not None and kept <= last:
            outputs = self._teacher_outputs(kept)
            worse = self.losses.bound(outputs, -1) > 0 or self.losses.is_measurably_worse(outputs)
            if not worse and self.losses.excess(outputs).value <= budget / 2:
                return kept
        if not last:
            return 0.0
        level = choose_level(
            lambda x: self.losses.worst_excess(self._teacher_outputs(x)),
            last,
            self.room_for_copies,
            anchored=budget is not None,
        )
        while level < last:
            outputs = self._teacher_outputs(level)
            if not (self._exceeds_tolerance(outputs) or self.losses.is_measurably_worse(outputs)):
                break
            level = min(level + 0.25, last)
        return level

    def _exceeds_tolerance(self, outputs: Array, n: int | None = None) -> bool:
        bound = self.losses.bound
        return bound(outputs, 0, n) > TOLERANCE and bound(outputs, -1, n) > 0

    def _measure(self, plan: Plan) -> tuple[Change, Array]:
        """The retrains come first, since their two fits can run at the same time."""
        return Change.of(self._validation.retrained(plan)), self._validation.outputs(plan)

    def _estimate(self, outputs: Array, change: Change, worse: bool, n: int | None) -> Forecast:
        losses = self.losses
        worse = worse or losses.is_measurably_worse(outputs, n)
        loss, metric = (losses.excess(outputs, m, n) for m in (losses.loss, losses.metric))
        return Forecast(loss, metric, change, worse)

    def _teacher_outputs(self, level: float) -> Array:
        lower, share = int(level), level % 1
        outputs = self._pair_outputs(lower)
        return (1 - share) * outputs + share * self._pair_outputs(lower + 1) if share else outputs

    def _pair_outputs(self, level: int) -> Array:
        if level not in self._outputs:
            self._outputs[level] = self._validation.outputs(partial(self._pair, level))
        return self._outputs[level]

    def _single(self, level: int, rows: Array) -> list[Member]:
        return [self._fits.single(level, rows)]

    def _pair(self, level: int, rows: Array) -> list[Member]:
        pair = (self._fits.member(index, level, self.keys, rows) for index in range(2))
        return [replace(member, name=f"{member.name}_teacher_{level}") for member in pair]
