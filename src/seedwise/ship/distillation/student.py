"""The result of distillation: a student, and how closely it follows its teacher."""

from dataclasses import field

import numpy as np

from seedwise.core.decisions import DecisionRule
from seedwise.core.results import UNEXPORTED, Finding, Interval, Record
from seedwise.core.types import Array, Model
from seedwise.display.text import pluralise
from seedwise.measure.intervals import Estimate, Statistic
from seedwise.ship.distillation.anchoring import Anchoring
from seedwise.ship.distillation.serving import ServingCost

ANCHOR, PLAIN = "anchor", "plain"
"""What a student can start from, apart from a member."""


class Student(Record):
    """One model distilled from a pool, and measured on rows that it was not fitted to.

    Attributes:
        model: A plain fitted model, of the members' own class and settings.
        fidelity: The fraction of rows that it decides as the pool's mean does. For regression, its
            R² against the pool's mean.
        distance: Its mean squared distance from the pool's mean.
        member_fidelity: For comparison, the fidelity of the central member, or of ``baseline``.
        member_distance: That model's distance.
        baseline: What it is compared with, as a phrase. That is a plain fit if the members have
            other settings than the user's.
        decides: True for classification, and False for regression.
        rows: The number of rows on which fidelity and distance were measured.
        synthetic: Whether those rows were synthetic, because no hold-out was given. Members differ
            more on synthetic rows than on real ones.
        start: The name of the member that it was initialised from, ``"plain"`` or ``"anchor"``.
        anchor_weight: The old model's weight in its training targets. None without an anchor.
        anchoring: The flips that the anchor saved and the loss that it cost. None without one.
        cost: Its leaves, bytes and prediction time, beside those of the baseline.
        faults: Any reasons not to ship it in place of the baseline.
        intervals: The 95% interval of ``fidelity``.
        findings: The faults, and any findings about the anchor.
    """

    model: Model = field(metadata=UNEXPORTED)
    fidelity: float
    distance: float
    member_fidelity: float
    member_distance: float
    baseline: str
    decides: bool
    rows: int
    synthetic: bool
    start: str
    anchor_weight: float | None
    anchoring: Anchoring | None
    cost: ServingCost
    faults: tuple[Finding, ...]

    @property
    def timings(self) -> list[str]:
        ratio = self.cost.time_ratio
        return [f"The student takes {ratio:.1f} times as long as a plain fit to predict."]

    @property
    def verdict(self) -> list[str]:
        return [*self.evidence, f"It has {self.cost.summary}."]

    @property
    def evidence(self) -> list[str]:
        """Sentences on how closely it follows the pool and the old model."""
        rows = pluralise(self.rows, "synthetic row" if self.synthetic else "hold-out row")
        if self.decides:
            agreement = f"decides {self.fidelity:.1%} as its teacher does"
            member = f"{self.member_fidelity:.1%}"
        else:
            agreement = f"follows its teacher with R² {self.fidelity:.4f}"
            member = f"{self.member_fidelity:.4f}"
        fit = f"On {rows} that it was not fitted to, the student {agreement}"
        anchoring = self.anchoring.verdict if self.anchoring else []
        return [f"{fit} ({self.baseline}: {member}).", *anchoring]


def fidelity(decide: DecisionRule, outputs: Array, mean: Array) -> Statistic:
    """The fraction of rows decided as the pool's mean does, or for regression the R² against it."""
    if decide.classes:
        same = decide(outputs) == decide(mean)
        agreement = Estimate(same.reshape(len(outputs), -1).all(axis=1))
        return agreement.value, agreement.proportion_interval(None)
    explained = Estimate(1 - np.square(outputs - mean)[:, 0] / (mean.var() or 1))
    low, high = explained.t_interval(None)
    return explained.value, Interval(low, min(high, 1.0), "rows")
