"""How much loss it costs to predict otherwise than a teacher, and how much may be spent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import NamedTuple, Self

import numpy as np
from scipy.special import entr, rel_entr

from seedwise.core.errors import InputError
from seedwise.core.types import Array, Kind
from seedwise.ship.distillation.shifts import squared_distance

DEFAULT_BUDGET = 0.01

_MIN_PROBABILITY = 1e-4
_WITH_LOG_LOSS = ("probabilities", "logits")


def check_budget(budget: float) -> None:
    if isinstance(budget, bool) or not isinstance(budget, Real) or not 0 <= float(budget) < 1:
        remedy = "Give a fraction from 0 to below 1, such as 0.01 for 1%."
        raise InputError(f"The loss budget is {budget!r}.", remedy)


class MeasuredLoss(NamedTuple):
    """What cross-validation found.

    Attributes:
        plain: The plain fit's log loss, or without probabilities its squared error.
        squared_error: The plain fit's squared error, which for a classifier is its Brier score.
        teacher_excess: The fraction by which the teacher's loss exceeds the plain fit's.
    """

    plain: float
    squared_error: float
    teacher_excess: float


@dataclass(frozen=True)
class LossBudget:
    """Estimates the loss of a model against this month's plain retrain, on some unlabelled rows.

    Probabilities lose their Kullback-Leibler divergence from the true ones in log loss, and values
    their squared distance in squared error. The truth is taken to be the mixture of the teacher and
    the plain fit that explains the difference between their cross-validated losses. No labels are
    used, so an old model gains nothing from the rows that it was trained on.

    Attributes:
        allowed: The fraction by which the loss may exceed a plain retrain's.
        losses: Those of a plain retrain and the teacher.
        uses_log_loss: Whether the outputs are a classifier's own probabilities.
        teacher: The teacher's outputs for the rows.
        truth: The outputs that are taken to be right.
    """

    allowed: float
    losses: MeasuredLoss
    uses_log_loss: bool
    teacher: Array
    truth: Array

    @classmethod
    def measured(
        cls, allowed: float, kind: Kind, losses: MeasuredLoss, teacher: Array, plain: Array
    ) -> Self:
        budget = cls(allowed, losses, kind in _WITH_LOG_LOSS, teacher, teacher)
        # With a share s of the plain fit in the truth, the teacher loses s² of the divergence
        # between the two, and the plain fit (1 - s)².
        apart = budget._divergence(plain)
        share = float(np.clip((1 + losses.teacher_excess / apart) / 2, 0, 1)) if apart else 0
        return replace(budget, truth=teacher + share * (plain - teacher))

    @classmethod
    def implied(
        cls, allowed: float, kind: Kind, mean: Array, members: Sequence[Array], error: float
    ) -> Self:
        """For a pool of plain fits, whose mean is taken to be right.

        ``error`` is the mean's squared error. A classifier's is what its own probabilities imply.
        """
        if kind != "values":
            error = float((mean * (1 - mean)).sum(axis=1).mean())
        unscaled = cls(allowed, MeasuredLoss(1, 1, 0), kind in _WITH_LOG_LOSS, mean, mean)
        own = float(entr(mean).sum(axis=1).mean()) if unscaled.uses_log_loss else error
        lost = float(np.mean([*map(unscaled._divergence, members)]))
        plain = max(own + lost, 1e-12 * float(mean.var()), 1e-100)
        return replace(unscaled, losses=MeasuredLoss(plain, error, -lost / plain))

    @property
    def for_targets(self) -> float:
        """The excess that a student's targets may have, which leaves a little to the student."""
        return self.allowed - 0.15 * max(self.allowed - self.losses.teacher_excess, 0)

    def excess(self, outputs: Array) -> float:
        """The fraction by which these outputs' loss is expected to exceed a plain retrain's."""
        beyond_teacher = self._divergence(outputs) - self._divergence(self.teacher)
        return self.losses.teacher_excess + beyond_teacher

    def _divergence(self, outputs: Array) -> float:
        """From the truth, as a fraction of the plain fit's loss."""
        if self.uses_log_loss:
            own, right = (np.maximum(p, _MIN_PROBABILITY) for p in (outputs, self.truth))
            cost = (rel_entr(right, own) - right + own).sum(axis=1).mean()
        else:
            cost = squared_distance(outputs, self.truth).mean()
        return float(cost) / max(self.losses.plain, 1e-100)
