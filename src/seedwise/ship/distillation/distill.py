"""One model that answers as the whole pool does."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from seedwise.core.confidence import margin, standard_error
from seedwise.core.errors import InputError, NotDistillableError
from seedwise.core.offsets import OffsetRows, check_offset_given
from seedwise.core.pool import Pool
from seedwise.core.results import UNEXPORTED, Finding, Record
from seedwise.core.samples import Samples, Split
from seedwise.core.seeds import derive_seed, isolated
from seedwise.core.types import Array, Model
from seedwise.display.text import pluralise
from seedwise.learners.base.fitted import Unwrapped
from seedwise.learners.base.students import StudentFitter
from seedwise.learners.common.obstacles import BLOCKS_DISTILLATION, check_method
from seedwise.learners.common.outputs import is_module, predict_outputs
from seedwise.ship.distillation.distiller import Distiller
from seedwise.ship.distillation.fidelity import (
    NOT_CLOSER,
    SCORES_WORSE,
    SHIP_CENTRAL,
    fidelity,
    squared_distance,
)
from seedwise.ship.distillation.inputs import DistillationInputs
from seedwise.ship.distillation.serving import ServingCost, serving_cost
from seedwise.ship.ensembles.combination import Combination
from seedwise.ship.ensembles.teacher import models_of
from seedwise.ship.selection.select import select
from seedwise.training.holdouts import holdout_samples

_NEAR_ENOUGH = 0.25  # Of the member's distance: an old model that gets this near needs no rival.
_SIZE_SLACK = 1.5

_AFRESH = Finding(
    "other_recipe",
    "The old model has other steps, settings or column order, so the student learnt from it but "
    "could not start from it.",
    "More decisions change than with an unchanged recipe.",
)
_LARGER = Finding(
    "larger", "The student came out larger than was allowed.", "Allow a larger size, if you can."
)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Student(Record):
    """One model taught by a pool, measured on rows that it was not fitted to.

    Attributes:
        model: A plain fitted model, of the members' own class and settings.
        fidelity: The share of rows that it decides as the pool's mean does. For regression, its
            R² against the pool's mean.
        distance: Its mean squared distance from the pool's mean.
        member_fidelity, member_distance: The same two for the central member.
        rows, synthetic: How many rows measured these, and whether they were made up, for want of a
            hold-out. Members differ more on made-up rows than on real ones.
        start: The member that it was trained from, or ``"anchor"``.
        anchor_weight: The old model's part in what it was taught. None without an anchor.
        cost: Its leaves, bytes and time to predict, beside those of the central member.
        faults: Why it should not be shipped in place of the central member, if there is a reason.
    """

    model: Model = field(metadata=UNEXPORTED)
    fidelity: float
    distance: float
    member_fidelity: float
    member_distance: float
    decides: bool
    rows: int
    synthetic: bool
    start: str
    anchor_weight: float | None
    cost: ServingCost
    faults: tuple[Finding, ...]

    @property
    def timings(self) -> list[str]:
        return [self.cost.timing]

    @property
    def verdict(self) -> list[str]:
        return [*self.evidence, f"It has {self.cost.summary}."]

    @property
    def evidence(self) -> list[str]:
        """How closely it follows the pool and the old model."""
        rows = pluralise(self.rows, "synthetic row" if self.synthetic else "hold-out row")
        own, other = (
            f"{value:.1%}" if self.decides else f"{value:.4f}"
            for value in (self.fidelity, self.member_fidelity)
        )
        how = (
            f"decides {own} as the pool does" if self.decides else f"follows the pool with R² {own}"
        )
        sentences = [
            f"On {rows} that it was not fitted to, the student {how} "
            f"(the central member: {other}).",
        ]
        if self.anchor_weight is not None:
            sentences.append(
                f"The old model had a weight of {self.anchor_weight:.2f} in teaching it."
            )
        return sentences


def distill(
    pool: Pool | Combination,
    X: Any,
    anchor: Model | None = None,
    *,
    unlabelled: Any = None,
    sample_weight: Any = None,
    offset: Any = None,
    holdout: Any = None,
    size: float = 1.0,
    seed: int = 0,
) -> Student:
    """Train one model, of the members' own class, to answer as their mean does.

    Args:
        pool: Members with their models, as ``train`` returns them; or ``combine``'s weighting of
            them.
        X: The training rows. The student learns on these and on many rows made from them.
        anchor: The fitted model in service, of any kind. The student changes as few of its
            decisions as accuracy allows.
        unlabelled: More rows like ``X``, to learn on too.
        sample_weight: For the rows of ``X``: where the student should be most faithful.
        offset: For the rows of ``X``, if the members were fitted with offsets. The hold-out is
            then ``(X_val, y_val, offset_val)``.
        holdout: ``(X_val, y_val)`` or ``X_val``: rows that neither the pool nor the anchor was
            trained on. Fidelity is measured there, and with labels the scores are checked.
        size: How many times more trees, or units in each layer, the student may have.
        seed: Fixes the made-up rows and the student's training.
    """
    pool, combination = (pool, None) if isinstance(pool, Pool) else (pool.pool, pool)
    check_distillable(pool)
    check_offset_given(pool.findings, offset)
    train = Samples(X, fit_params={"sample_weight": sample_weight, "offset": offset})
    held = None if holdout is None else holdout_samples(holdout, has_offset=offset is not None)
    materials = DistillationInputs(Split(train, held), anchor, unlabelled, size, seed)
    with isolated(seed):
        start = select(pool, among=None if combination is None else combination.models)
        return student_of(Distiller(pool, start, materials, combination))


def check_distillable(pool: Pool) -> None:
    if is_module(models_of(pool)[0]):
        raise InputError("The members are PyTorch modules.", "Use seedwise.torch.distill.")
    if pool.kind == "multilabel":
        raise NotDistillableError("Multi-label models cannot be distilled.", SHIP_CENTRAL)
    if len(pool.classes) == 1:
        raise NotDistillableError("There is one class, and so nothing to teach.", SHIP_CENTRAL)


def check_findings(findings: Iterable[Finding]) -> None:
    """Refuse members whose ``fit`` was given something that a student could not honour."""
    for finding in findings:
        if finding.code == BLOCKS_DISTILLATION:
            raise NotDistillableError(finding.message, f"{finding.advice} {SHIP_CENTRAL}")


def student_of(room: Distiller) -> Student:
    check_findings(room.pool.findings)
    teaching = room.teaching(room.member)
    if teaching is None:
        learner = type(Unwrapped.of(room.member).learner).__name__
        cause = f"{learner} cannot be taught soft targets without keeping the rows."
        raise NotDistillableError(cause, SHIP_CENTRAL)
    check_method(room.member, teaching, isinstance(room.probe, OffsetRows))
    start, model = _taught(room, teaching)

    X = room.probe if room.materials.holdout is None else room.materials.holdout[0]
    own, member = (predict_outputs(m, X, room.classes) for m in (model, room.member))
    mean = room.mean if X is room.probe else room.teacher.predict(X)[0]
    pair = room.as_pool([own, member, mean])
    (share, interval), (member_share, _) = (
        fidelity(pair.decision_rule, said, pair.outputs()[2]) for said in pair.outputs()[:2]
    )
    cost = serving_cost(model, room.member, lambda m: predict_outputs(m, room.probe, room.classes))
    checks = {
        NOT_CLOSER: _not_closer(room.misses(model) - room.misses(room.member), teaching),
        SCORES_WORSE: room.labelled and room.worse(own, member),
        _LARGER: teaching.any_size and cost.bytes_ratio > _SIZE_SLACK * room.materials.size,
    }
    faults = tuple(fault for fault, found in checks.items() if found)
    afresh = room.anchor is not None and not room.anchor.matches and not room.findings
    return Student(
        model=model,
        fidelity=share,
        distance=float(squared_distance(own, mean).mean()),
        member_fidelity=member_share,
        member_distance=float(squared_distance(member, mean).mean()),
        decides=bool(room.classes),
        rows=len(mean),
        synthetic=room.materials.holdout is None,
        start=start,
        anchor_weight=room.anchor.weight if room.anchor else None,
        cost=cost,
        faults=faults,
        intervals={"fidelity": interval},
        findings=(*room.findings, *[_AFRESH] * (afresh and not teaching.any_size), *faults),
    )


def _taught(room: Distiller, teaching: StudentFitter) -> tuple[str, Model]:
    """From the old model if it is of the same recipe, unless a fresh start comes nearer."""
    seed, tried = derive_seed(room.materials.seed, 2), {}
    if room.anchor is not None and room.anchor.matches:
        tried["anchor"] = room.fit_student(room.anchor.model, teaching, room.teacher, seed)
        if room.misses(tried["anchor"]).mean() <= _NEAR_ENOUGH * room.misses(room.member).mean():
            return "anchor", tried["anchor"]
    tried[room.name] = room.fit_student(room.member, teaching, room.teacher, seed)
    return min(tried.items(), key=lambda item: room.misses(item[1]).mean())


def _not_closer(excess: Array, teaching: StudentFitter) -> bool:
    """The general route is more of a gamble, so its gain must be beyond doubt."""
    doubt = margin(float(standard_error(excess)), len(excess)) if teaching.any_size else 0
    return bool(excess.mean() + doubt >= 0)
