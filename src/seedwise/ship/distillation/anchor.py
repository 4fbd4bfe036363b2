"""Blend a pool's predictions with those of the model in service, as far as accuracy allows.

The target is ``(1 - a) * pool + a * old``. Its expected squared loss exceeds the pool's by
``a**2`` times the old model's squared distance from the pool, while a plain retrain's exceeds it by
the members' variance. So ``a`` is set to lose only what a plain retrain would lose anyway. That
needs no labels, and so cannot favour the old model for rows that it was trained on.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from seedwise.core.results import Finding
from seedwise.core.types import Array, Label, Model
from seedwise.display.text import percent
from seedwise.ship.distillation.shifts import PairedOutputs, Shifts

Rows: TypeAlias = Any
"""Rows in a back end's own form, which only that back end reads."""

_MAX_WEIGHT = 0.85
_ALLOWANCE = 0.01  # This fraction of the pool's loss may be lost too, as samples differ by chance.
_BACK_OFF_FACTORS = (1, 0.5, 0.25, 0)
# A shift is reported if the old model is an outlier on more rows than this, or has less weight.
_MAX_OUTLYING, _MIN_WEIGHT = 0.05, 0.4


@dataclass(frozen=True)
class Anchor(ABC):
    """The old model, adapted by a back end to the new model's rows and classes.

    Attributes:
        model: The old model itself.
        can_start: Whether it is so like the members that a student can start from it.
        findings: How its columns or classes differ from the members'.
    """

    model: Model
    can_start: bool
    findings: tuple[Finding, ...]

    @abstractmethod
    def predict(self, rows: Rows, pool_mean: Array) -> Array:
        """Its outputs in the pool's columns. The pool's mean fills in what it cannot predict."""


@dataclass(frozen=True)
class AnchorBlend:
    """The rule that turns the pool's and the old model's outputs into targets.

    Attributes:
        weight: The old model's weight ``a``, on rows where it is not far from the pool.
        shifts: Where the data has changed since the old model was trained.
        findings: A finding if the targets leave the old model anywhere.
    """

    weight: float
    shifts: Shifts
    findings: tuple[Finding, ...]

    @classmethod
    def fit(
        cls,
        training: PairedOutputs,
        probe: PairedOutputs,
        pool_loss: float,
        classes: Sequence[Label],
    ) -> Self:
        """Seek shifts on the training rows, then set the weight on the probe's typical rows."""
        budget = float(probe.variance.mean()) + _ALLOWANCE * pool_loss
        noise = max(budget, 1e-12 * float(probe.mean.var()), 1e-100)  # It is used as a divisor.
        shifts = Shifts.find(training, noise, pool_loss)
        row_weights = shifts.row_weights(probe)
        cost = float(np.square(row_weights[:, None] * (probe.old - probe.mean)).sum(axis=1).mean())
        weight = min(_MAX_WEIGHT, (budget / cost) ** 0.5) if cost else _MAX_WEIGHT
        outlying = float((row_weights < 0.5).mean())
        if shifts.found:
            evidence = f"is contradicted by the new data {shifts.describe(classes)}"
        elif outlying > _MAX_OUTLYING:
            evidence = f"is far from the new pool on {percent(outlying)} of rows"
        elif weight < _MIN_WEIGHT:
            evidence = "is far from the new pool overall"
        else:
            return cls(weight, shifts, ())
        return cls(weight, shifts, (_shift_finding(evidence),))

    def back_off(self, holdout: PairedOutputs, scores_worse: Callable[[Array], bool]) -> Self:
        """Lower the weight for as long as the targets score measurably worse on the hold-out."""
        for factor in _BACK_OFF_FACTORS:
            blend = replace(self, weight=factor * self.weight)
            if not scores_worse(blend.targets(holdout)):
                break
        if factor == 1 or self.findings:
            return blend
        evidence = "scores measurably worse on rows that it was not trained on"
        return replace(blend, findings=(_shift_finding(evidence),))

    def targets(self, rows: PairedOutputs) -> Array:
        weights = self.weight * self.shifts.row_weights(rows)
        return np.asarray(rows.mean + weights[:, None] * (rows.old - rows.mean))


def _shift_finding(evidence: str) -> Finding:
    return Finding(
        "shift",
        f"The old model {evidence}, so the new model follows the data there.",
        "Expect more flips than usual: the data has changed, or the old model fitted it badly.",
    )
