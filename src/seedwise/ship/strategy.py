"""Which one model ships: the student, the central member or the whole ensemble."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from seedwise.core.errors import InputError, ModelError, NotDistillableError, check_choice
from seedwise.core.pool import Pool
from seedwise.core.results import UNEXPORTED, Finding, Record
from seedwise.core.types import Estimator
from seedwise.learners.obstacles import check_unfitted, fit_parameter_findings
from seedwise.learners.offsets import offset_parameter
from seedwise.ship.classroom import PROBE_ROWS, Classroom
from seedwise.ship.distill import Student, check_findings, check_teachable, student_of
from seedwise.ship.ensemble import ensemble_of
from seedwise.ship.materials import Materials
from seedwise.ship.select import Selection
from seedwise.training.data import Data
from seedwise.training.holdouts import split_of
from seedwise.training.members import contained
from seedwise.training.train import checked_plan, train_pool

STRATEGIES = ("auto", "distill", "central", "ensemble")

_INSTEAD = "A member is shipped instead."


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Shipment(Record):
    """The model to ship, and why.

    Attributes:
        strategy: What was shipped: ``"distill"``, ``"central"`` or ``"ensemble"``.
        name: The same as a phrase, with a member by its name.
        student: The student, if one was trained, whether or not it was shipped.
    """

    model: Estimator = field(metadata=UNEXPORTED)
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


def check_strategy_fits(strategy: str, model: Estimator, fit_params: Mapping[str, Any]) -> None:
    """Refuse before training a strategy that the model's settings rule out."""
    if strategy == "distill":
        check_unfitted(model, fit_params)
        check_findings(fit_parameter_findings(model, fit_params))
    if strategy == "ensemble" and offset_parameter(fit_params):
        raise InputError("A scikit-learn vote cannot be given offsets.", "Choose another strategy.")


def train_on_all(
    model: Any, data: Data, materials: Materials, n: int, groups: Any = None, **options: Any
) -> Pool:
    """A pool that gives up no rows to a hold-out: without one, members meet synthetic rows.

    Where those cannot be made, or a member refuses them, members meet the training rows instead.
    """
    members = checked_plan(model, n, materials.seed)
    if data.holdout is None:
        try:
            with contained(materials.seed):
                data = replace(data, holdout=materials.synthesiser.draw(PROBE_ROWS), synthetic=True)
        except NotDistillableError:
            data = replace(data, holdout=(data.inputs, None))
    return train_pool(
        members, split_of(data, materials.seed, groups=groups), materials.seed, **options
    )


def ship(
    pool: Pool, selection: Selection, strategy: str, materials: Materials
) -> tuple[Shipment, Classroom | None]:
    """The shipment, and the classroom if one was needed."""
    if strategy == "ensemble":
        model = ensemble_of(selection.healthy_models(pool), pool.kind)
        reason = f"it averages {len(model.estimators_)} members, and costs as much as all to serve"
        return Shipment(model=model, strategy=strategy, name="the ensemble", reason=reason), None
    if strategy == "central" and materials.anchor is None:
        return _member(selection, None, None, ()), None

    room, student = None, None
    try:
        check_teachable(pool)
        with contained(materials.seed):
            room = Classroom(pool, selection, materials)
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
    shipment = Shipment(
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
    room: Classroom | None,
    student: Student | None,
    findings: tuple[Finding, ...],
) -> Shipment:
    """The central member, or with an anchor, the shortlisted one nearest to the anchored target."""
    name, model, reason = selection.name, selection.model, selection.reason
    if room is not None and room.anchor is not None and room.pool.models is not None:
        models = dict(zip(room.pool.members, room.pool.models, strict=True))
        name = min(selection.shortlist, key=lambda name: room.misses(models[name]).mean())
        model, reason = (
            models[name],
            "of the shortlist, it best keeps to the old model and the pool",
        )
    return Shipment(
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
