"""Blend a teacher's predictions with those of the model in service, as far as a budget allows.

The target is ``(1 - a) * teacher + a * old``, once the old model has been moved to the teacher's
base rate. The weight ``a`` is the largest at which the loss stays within the budget.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from seedwise.core.decisions import DecisionRule
from seedwise.core.results import Finding
from seedwise.core.types import Array, Model
from seedwise.display.text import percent
from seedwise.ship.distillation.base_rate import BaseRate
from seedwise.ship.distillation.budget import LossBudget
from seedwise.ship.distillation.shifts import PairedOutputs, Shifts

Rows: TypeAlias = Any
"""Rows in a back end's own form, which only that back end reads."""

WEIGHTS = np.linspace(0, 1, 51)
"""The weights of the old model that are considered."""

_MAX_WEIGHT = 0.96  # With 1, nothing would ever be learnt.
_CHANCE_DIFFERENCE = 0.01  # Two samples may differ by this fraction of the loss, by chance alone.
_BACK_OFF_FACTORS = (1, 0.5, 0.25, 0)
# A shift is reported if the old model is an outlier on more rows than this.
_MAX_OUTLYING = 0.05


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
    """The rule that turns the teacher's and the old model's outputs into targets.

    Attributes:
        weight: The old model's weight ``a``, on rows where it is not far from the teacher.
        shifts: Where the data has changed since the old model was trained.
        base_rate: Moves the old model's outputs to the new base rate.
        findings: A finding if the targets leave the old model anywhere.
    """

    weight: float
    shifts: Shifts
    base_rate: BaseRate
    findings: tuple[Finding, ...] = ()

    @classmethod
    def fit(
        cls, training: PairedOutputs, probe: PairedOutputs, budget: LossBudget, decide: DecisionRule
    ) -> Self:
        """Seek shifts on the training rows, then set the weight on the probe's typical rows."""
        loss, evidence = budget.losses.squared_error, None
        noise = float(probe.variance.mean()) + _CHANCE_DIFFERENCE * loss
        noise = max(noise, 1e-12 * float(probe.mean.var()), 1e-100)  # It is used as a divisor.
        shifts = Shifts.find(training, noise, loss)
        if shifts.found:
            evidence = f"is contradicted by the new data {shifts.describe(decide.classes)}"
        unchanged = shifts.row_weights(training) > 0.5
        if shifts.cover_everything:  # The old model may still be right but for its base rate.
            unchanged[:] = True
        base_rate = BaseRate.fit(training.old[unchanged], training.mean[unchanged], decide.kind)
        if shifts.cover_everything:
            shifts = Shifts.find(training._replace(old=base_rate(training.old)), noise, loss)
        blend = cls(0.0, shifts, base_rate).within(budget, probe, budget.for_targets)
        outlying = float((shifts.row_weights(blend._rebased(probe)) < 0.5).mean())
        if evidence is None and outlying > _MAX_OUTLYING:
            evidence = f"is far from the new pool on {percent(outlying)} of rows"
        return blend if evidence is None else replace(blend, findings=(_shift_finding(evidence),))

    def within(self, budget: LossBudget, rows: PairedOutputs, excess: float) -> Self:
        """The blend with the largest weight whose targets have at most this excess loss."""
        costs = np.array([budget.excess(targets) for targets in self.curve(rows)])
        allowed = WEIGHTS[(costs <= excess) & (WEIGHTS <= _MAX_WEIGHT)]
        return replace(self, weight=float(allowed.max(initial=0)))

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
        return np.asarray(rows.mean + self.weight * self._pull(rows))

    def curve(self, rows: PairedOutputs) -> Iterator[Array]:
        """The targets for each of ``WEIGHTS``."""
        pull = self._pull(rows)
        return (rows.mean + weight * pull for weight in WEIGHTS)

    def _pull(self, rows: PairedOutputs) -> Array:
        """How far the targets lie from the teacher at a weight of 1."""
        rows = self._rebased(rows)
        weights = self.shifts.row_weights(rows)
        return np.asarray(weights[:, None] * (rows.old - rows.mean))

    def _rebased(self, rows: PairedOutputs) -> PairedOutputs:
        return rows._replace(old=self.base_rate(rows.old))


def _shift_finding(evidence: str) -> Finding:
    return Finding(
        "shift",
        f"The old model {evidence}, so the new model follows the data there.",
        "Expect more flips than usual: the data has changed, or the old model fitted it badly.",
    )
