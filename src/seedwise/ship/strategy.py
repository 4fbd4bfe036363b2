"""Which one model ships: the student, the central member or the whole ensemble."""

from dataclasses import field
from typing import Literal, TypeAlias

from seedwise.core.errors import InputError, ModelError
from seedwise.core.pool import Pool
from seedwise.core.results import UNEXPORTED, Finding, Record
from seedwise.core.seeds import isolate
from seedwise.core.types import Model
from seedwise.ship.distillation.anchor import Anchor
from seedwise.ship.distillation.distill import EstimatorBackend, check_distillable
from seedwise.ship.distillation.distiller import Distiller
from seedwise.ship.distillation.inputs import DistillationInputs
from seedwise.ship.distillation.student import Student
from seedwise.ship.ensembles.voting_model import build_voting_model
from seedwise.ship.selection.select import Selection

Strategy: TypeAlias = Literal["auto", "distill", "central", "ensemble"]

_INSTEAD = "A member is shipped instead."


class StrategyResult(Record):
    """The model to ship, and why.

    Attributes:
        model: The fitted model to ship.
        strategy: What was shipped: ``"distill"``, ``"central"`` or ``"ensemble"``.
        name: The member's name, ``"the student"`` or ``"the ensemble"``.
        reason: Why it is shipped, as a clause.
        student: The student, if one was trained, whether or not it was shipped.
        anchor: The old model, if one was given and could be used.
        intervals: Empty. The student has its own.
        findings: What was found about the anchor, and why any student was not shipped.
    """

    model: Model = field(metadata=UNEXPORTED)
    strategy: str
    name: str
    reason: str
    student: Student | None = None
    anchor: Anchor | None = field(default=None, metadata=UNEXPORTED)

    @property
    def verdict(self) -> list[str]:
        evidence = self.student.evidence if self.student and self.strategy == "distill" else []
        return [f"Ship {self.name}: {self.reason}.", *evidence]

    @property
    def timings(self) -> list[str]:
        return self.student.timings if self.student and self.strategy == "distill" else []


def ship(
    pool: Pool, selection: Selection, strategy: str, inputs: DistillationInputs
) -> StrategyResult:
    """Make the one model that the strategy ships from a pool."""
    if strategy == "ensemble":
        model = build_voting_model(selection.healthy_models(pool), pool.kind)
        reason = f"it averages {len(model.estimators_)} members, and costs as much as all to serve"
        return StrategyResult(model=model, strategy=strategy, name="the ensemble", reason=reason)

    distiller, student, faults = None, None, tuple[Finding, ...]()
    try:
        if strategy != "central" or inputs.anchor is not None:
            check_distillable(pool)
            with isolate(inputs.seed):
                distiller = Distiller(EstimatorBackend(pool, selection, inputs), inputs.anchor)
                if strategy != "central":
                    student = distiller.distill()
                    faults = student.faults
    except InputError as error:
        # "auto" falls back to a member, unless that would silently ignore the anchor.
        if strategy != "auto" or (inputs.anchor is not None and distiller is None):
            raise
        code = "distilling_failed" if isinstance(error, ModelError) else "not_distilled"
        faults = (Finding(code, error.cause, _INSTEAD),)
    if student is None or (faults and strategy == "auto"):
        return _ship_member(pool, selection, distiller, student, faults)
    teachers = len(pool) - len(selection.left_out)
    return StrategyResult(
        model=student.model,
        strategy="distill",
        name="the student",
        reason=f"one model with {student.cost.summary}, distilled from {teachers} members",
        student=student,
        anchor=None if distiller is None else distiller.anchor,
        findings=student.findings,
    )


def _ship_member(
    pool: Pool,
    selection: Selection,
    distiller: Distiller | None,
    student: Student | None,
    faults: tuple[Finding, ...],
) -> StrategyResult:
    """The central member, or with an anchor, the shortlisted one nearest to the targets."""
    name, model, reason = selection.name, selection.model, selection.reason
    if distiller is not None and distiller.anchor is not None:
        models = selection.healthy_models(pool)
        name = min(selection.shortlist, key=lambda n: distiller.target_distances(models[n]).mean())
        model, reason = models[name], "of the shortlist, it is nearest the old model and the pool"
    findings = [Finding(fault.code, fault.message, _INSTEAD) for fault in faults]
    return StrategyResult(
        model=model,
        strategy="central",
        name=name,
        reason=reason,
        student=student,
        anchor=None if distiller is None else distiller.anchor,
        findings=(*(distiller.findings if distiller else ()), *findings),
    )
