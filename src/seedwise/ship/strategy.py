"""Which one model ships: the student, the central member or the whole ensemble."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

from seedwise.core.errors import InputError, check_choice
from seedwise.core.pool import Pool
from seedwise.core.results import UNEXPORTED, Finding, Record
from seedwise.core.types import Estimator
from seedwise.ship.classroom import PROBE_ROWS, Classroom, guarded
from seedwise.ship.distill import Student, check_teachable, student_of
from seedwise.ship.ensemble import ensemble_of
from seedwise.ship.materials import Materials
from seedwise.ship.select import Selection
from seedwise.training.train import train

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
        taught = self.student.verdict if self.student and self.strategy == "distill" else []
        return [f"Ship {self.name}: {self.reason}.", *taught]


def check_strategy(strategy: str, anchored: bool) -> None:
    check_choice("strategy", strategy, STRATEGIES)
    if anchored and strategy == "ensemble":
        raise InputError("An ensemble cannot be anchored.", "Use the strategy 'auto' or 'distill'.")


def train_on_all(model: Any, materials: Materials, n: int, **options: Any) -> Pool:
    """A pool that gives up no rows to a hold-out: without one, members meet synthetic rows."""
    X, y = materials.X, materials.y
    compared_on = partial(train, model, X, y, n=n, seed=materials.seed, **options)
    if materials.holdout is not None:
        return compared_on(holdout=materials.holdout)
    try:
        with guarded(materials.seed):
            probe = materials.synthesiser.draw(PROBE_ROWS)
        return compared_on(holdout=probe)
    except InputError:  # Some models refuse made-up rows. Any other fault is met again here.
        return compared_on(holdout=X)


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
        with guarded(materials.seed):
            room = Classroom(pool, selection, materials)
            student = None if strategy == "central" else student_of(room)
    except InputError as error:
        if strategy != "auto" or (materials.anchor is not None and room is None):
            raise
        code = "not_distilled" if error.__cause__ is None else "distilling_failed"
        untaught = Finding(code, error.cause, _INSTEAD)
        return _member(selection, room, None, (untaught,)), room
    if student is None or (student.faults and strategy == "auto"):
        return _member(selection, room, student, student.faults if student else ()), room
    reason = "one model of a member's size" if materials.size == 1 else "one larger model"
    reason += f", taught to answer as {len(room.teacher.models)} members do together"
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
