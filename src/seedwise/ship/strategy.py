"""Which one model ships: the student, the central member or the whole ensemble."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from seedwise.core.errors import InputError, ModelError, check_choice
from seedwise.core.offsets import offset_parameter
from seedwise.core.pool import Pool
from seedwise.core.results import UNEXPORTED, Finding, Record
from seedwise.core.seeds import isolated
from seedwise.core.types import Model
from seedwise.learners.common.obstacles import check_unfitted, fit_parameter_findings
from seedwise.ship.distillation.distill import (
    Student,
    check_distillable,
    check_findings,
    student_of,
)
from seedwise.ship.distillation.distiller import Distiller
from seedwise.ship.distillation.inputs import DistillationInputs
from seedwise.ship.ensembles.voting_model import ensemble_of
from seedwise.ship.selection.select import Selection

Strategy = Literal["auto", "distill", "central", "ensemble"]
STRATEGIES = get_args(Strategy)

_INSTEAD = "A member is shipped instead."


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class StrategyResult(Record):
    """The model to ship, and why.

    Attributes:
        strategy: What was shipped: ``"distill"``, ``"central"`` or ``"ensemble"``.
        name: The same as a phrase, with a member by its name.
        student: The student, if one was trained, whether or not it was shipped.
    """

    model: Model = field(metadata=UNEXPORTED)
    strategy: str
    name: str
    reason: str
    student: Student | None = None

    @property
    def verdict(self) -> list[str]:
        taught = self.student.evidence if self.student and self.strategy == "distill" else []
        return [f"Ship {self.name}: {self.reason}.", *taught]

    @property
    def timings(self) -> list[str]:
        return self.student.timings if self.student and self.strategy == "distill" else []


def check_strategy(strategy: str, anchored: bool) -> None:
    check_choice("strategy", strategy, STRATEGIES)
    if anchored and strategy == "ensemble":
        raise InputError("An ensemble cannot be anchored.", "Use the strategy 'auto' or 'distill'.")


def check_strategy_fits(strategy: str, model: Model, fit_params: Mapping[str, Any]) -> None:
    """Refuse before training a strategy that the model's settings rule out."""
    if strategy == "distill":
        check_unfitted(model, fit_params)
        check_findings(fit_parameter_findings(model, fit_params))
    if strategy == "ensemble" and offset_parameter(fit_params):
        raise InputError("A scikit-learn vote cannot be given offsets.", "Choose another strategy.")


def ship(
    pool: Pool, selection: Selection, strategy: str, materials: DistillationInputs
) -> tuple[StrategyResult, Distiller | None]:
    """The shipment, and the classroom if one was needed."""
    if strategy == "ensemble":
        model = ensemble_of(selection.healthy_models(pool), pool.kind)
        reason = f"it averages {len(model.estimators_)} members, and costs as much as all to serve"
        return StrategyResult(
            model=model, strategy=strategy, name="the ensemble", reason=reason
        ), None
    if strategy == "central" and materials.anchor is None:
        return _member(selection, None, None, ()), None

    room, student = None, None
    try:
        check_distillable(pool)
        with isolated(materials.seed):
            room = Distiller(pool, selection, materials)
            student = None if strategy == "central" else student_of(room)
    except InputError as error:
        if strategy != "auto" or (materials.anchor is not None and room is None):
            raise
        code = "distilling_failed" if isinstance(error, ModelError) else "not_distilled"
        untaught = Finding(code, error.cause, _INSTEAD)
        return _member(selection, room, None, (untaught,)), room
    if student is None or (student.faults and strategy == "auto"):
        return _member(selection, room, student, student.faults if student else ()), room
    reason = (
        f"one model with {student.cost.summary}, taught to answer as "
        f"{len(room.teacher.models)} members do together"
    )
    shipment = StrategyResult(
        model=student.model,
        strategy="distill",
        name="the student",
        reason=reason,
        student=student,
        findings=student.findings,
    )
    return shipment, room


def _member(
    selection: Selection,
    room: Distiller | None,
    student: Student | None,
    findings: tuple[Finding, ...],
) -> StrategyResult:
    """The central member, or with an anchor, the shortlisted one nearest to the anchored target."""
    name, model, reason = selection.name, selection.model, selection.reason
    if room is not None and room.anchor is not None and room.pool.models is not None:
        models = dict(zip(room.pool.members, room.pool.models, strict=True))
        name = min(selection.shortlist, key=lambda name: room.misses(models[name]).mean())
        model, reason = (
            models[name],
            "of the shortlist, it best keeps to the old model and the pool",
        )
    return StrategyResult(
        model=model,
        strategy="central",
        name=name,
        reason=reason,
        student=student,
        findings=(
            *(room.findings if room else ()),
            *(Finding(finding.code, finding.message, _INSTEAD) for finding in findings),
        ),
    )
