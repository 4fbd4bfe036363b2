"""How much loss it costs to predict otherwise than a teacher, and how much may be spent."""

from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple, Self

import numpy as np
from scipy.special import entr, rel_entr

from seedwise.core.errors import InputError
from seedwise.core.types import Array, Kind
from seedwise.ship.distillation.shifts import squared_distance
from seedwise.ship.ensembles.teacher import MeanVariance

DEFAULT_BUDGET = 0.01

_MIN_PROBABILITY = 1e-4
# A teacher is itself regularised, so the truth tends to lie beyond it, as seen from an older or a
# smaller model. Such a model therefore loses this many times its divergence from the teacher.
_LOSS_PER_DIVERGENCE = 1.5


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
    """Estimates the loss of any outputs against this month's plain retrain, without labels.

    If the teacher's probabilities are right, other ones lose their Kullback-Leibler divergence
    from them in log loss. Likewise other values lose their squared distance in squared error. No
    labels are used, so an old model gains nothing from the rows that it was trained on.

    Attributes:
        allowed: The fraction by which the loss may exceed a plain retrain's.
        losses: Those of a plain retrain and the teacher.
        uses_log_loss: Whether the outputs are a classifier's own probabilities.
    """

    allowed: float
    losses: MeasuredLoss
    uses_log_loss: bool

    @classmethod
    def of(
        cls,
        allowed: float,
        kind: Kind,
        measured: MeasuredLoss | None,
        pool: MeanVariance,
        error: float,
    ) -> Self:
        """Without ``measured`` losses, a member is taken to lose its variance against the pool.

        ``error`` is the pool's squared error. A classifier's is what its own probabilities imply.
        """
        uses_log_loss, (mean, variance) = kind in ("probabilities", "logits"), pool
        if measured is None:
            if kind != "values":
                error = float((mean * (1 - mean)).sum(axis=1).mean())
            squared = max(error + float(variance.mean()), 1e-12 * float(mean.var()), 1e-100)
            plain = squared
            if uses_log_loss and error:
                plain = float(entr(mean).sum(axis=1).mean()) * squared / error
            measured = MeasuredLoss(plain, squared, -float(variance.mean()) / squared)
        return cls(allowed, measured, uses_log_loss)

    @property
    def for_targets(self) -> float:
        """The excess that a student's targets may have, which leaves a little to the student."""
        return self.allowed - 0.15 * max(self.allowed - self.losses.teacher_excess, 0)

    def excess(self, outputs: Array, teacher: Array) -> float:
        """The fraction by which these outputs' loss is expected to exceed a plain retrain's."""
        if self.uses_log_loss:
            own, right = (np.maximum(p, _MIN_PROBABILITY) for p in (outputs, teacher))
            cost = (rel_entr(right, own) - right + own).sum(axis=1).mean()
        else:
            cost = squared_distance(outputs, teacher).mean()
        return self.losses.teacher_excess + _LOSS_PER_DIVERGENCE * float(cost) / max(
            self.losses.plain, 1e-100
        )
