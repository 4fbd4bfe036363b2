"""The one model that a strategy ships, and why."""

from dataclasses import field
from typing import Literal, TypeAlias

from seedwise.core.errors import InputError
from seedwise.core.results import UNEXPORTED, Plotted, Record, Table
from seedwise.core.types import Model
from seedwise.display.plots import Axes
from seedwise.measure.noise import Noise
from seedwise.ship.candidates.table import describe_gain, plot_candidates
from seedwise.ship.distillation.anchor import Anchor
from seedwise.ship.distillation.anchoring import Anchoring
from seedwise.ship.distillation.student import Student

Strategy: TypeAlias = Literal["auto", "regularise", "distill", "merge", "central", "ensemble"]


class StrategyResult(Record, Plotted):
    """The model to ship, and why. ``plot`` draws the candidates.

    Attributes:
        model: The fitted model to ship.
        strategy: What was shipped: ``"plain"``, or the name of a strategy other than ``"auto"``.
        name: What was shipped, as a phrase, or the member's name.
        reason: Why it is shipped, as a clause.
        candidates: A row for each option that was cross-validated, or None if none was. Its
            ``flip_rate`` and ``variance`` are between two retrains that have the same seed, and
            each lack their own 5% of the rows. ``score`` is in ``metric``. ``loss_change`` is the
            fraction by which the model's own loss exceeds the plain fit's, and has the standard
            error ``loss_change_error``. ``serving_cost`` counts trees or units, in plain fits.
        metric: The name of the metric in ``candidates``.
        student: The student, if one was trained, whether or not it was shipped.
        anchoring: With an anchor that the shipped model follows, the flips saved and the loss paid.
        anchor: The old model, if one was given and could be used.
        noise: With candidates, how much a retrain would change the shipped model, for ``flips``.
        plain_noise: The same for the plain fit.
        intervals: Empty. The student has its own.
        findings: What was found about the anchor, and why any candidate was not shipped.
    """

    model: Model = field(metadata=UNEXPORTED)
    strategy: str
    name: str
    reason: str
    candidates: Table | None = None
    metric: str | None = None
    student: Student | None = None
    anchor: Anchor | None = field(default=None, metadata=UNEXPORTED)
    noise: Noise | None = None
    plain_noise: Noise | None = None

    @property
    def anchoring(self) -> Anchoring | None:
        return self.student.anchoring if self.student and self.strategy == "distill" else None

    @property
    def verdict(self) -> list[str]:
        sentences = [f"Ship {self.name}: {self.reason}."]
        if self.candidates is not None and self.strategy != "plain":
            sentences += describe_gain(self.candidates, str(self.metric))
        if self.student and self.strategy == "distill":
            sentences += self.student.evidence
        return sentences

    @property
    def timings(self) -> list[str]:
        return self.student.timings if self.student and self.strategy == "distill" else []

    def _draw(self, ax: Axes) -> None:
        if self.candidates is None:
            raise InputError(
                "No candidates were cross-validated, so there is nothing to plot.",
                "Use the strategy 'auto', and see the result's findings.",
            )
        plot_candidates(ax, self.candidates, str(self.metric))
