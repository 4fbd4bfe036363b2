"""Make one model from a pool of the user's own recipe: a member, the ensemble, or a student."""

from collections.abc import Sequence
from dataclasses import dataclass

from seedwise.core.errors import InputError, ModelError
from seedwise.core.pool import Pool
from seedwise.core.results import Finding
from seedwise.core.seeds import isolate
from seedwise.core.types import Model
from seedwise.display.text import pluralise
from seedwise.ship.distillation.anchor import Anchor
from seedwise.ship.distillation.distill import check_distillable
from seedwise.ship.distillation.distiller import Distiller
from seedwise.ship.distillation.estimator_backend import Baseline, EstimatorBackend
from seedwise.ship.distillation.inputs import DistillationInputs
from seedwise.ship.distillation.student import Student
from seedwise.ship.ensembles.merging import members_within, merge
from seedwise.ship.ensembles.voting_model import build_voting_model
from seedwise.ship.result import StrategyResult
from seedwise.ship.selection.select import Selection


@dataclass(frozen=True)
class Attempt:
    """An attempt to distil. It has a student, or faults that say why not, or both."""

    distiller: Distiller | None = None
    student: Student | None = None
    faults: tuple[Finding, ...] = ()

    @property
    def anchor(self) -> Anchor | None:
        return None if self.distiller is None else self.distiller.anchor

    def findings(self, instead: str) -> tuple[Finding, ...]:
        """What to report if something else is shipped, which the sentence ``instead`` names."""
        faults = (Finding(fault.code, fault.message, instead) for fault in self.faults)
        return (*(self.distiller.findings if self.distiller else ()), *faults)


def try_student(
    pool: Pool,
    selection: Selection,
    strategy: str,
    inputs: DistillationInputs,
    baseline: Baseline | None = None,
) -> Attempt:
    """Distil the pool. For the strategy ``"central"``, only read the anchor."""
    distiller = None
    try:
        check_distillable(pool)
        with isolate(inputs.seed):
            backend = EstimatorBackend(pool, selection, inputs, baseline=baseline)
            distiller = Distiller(backend, inputs.anchor, inputs.loss_budget)
            student = None if strategy == "central" else distiller.distill()
    except InputError as error:
        # "auto" falls back to another model, unless that would silently ignore the anchor.
        if strategy != "auto" or (inputs.anchor is not None and distiller is None):
            raise
        code = "distilling_failed" if isinstance(error, ModelError) else "not_distilled"
        return Attempt(distiller, None, (Finding(code, error.cause, error.remedy),))
    return Attempt(distiller, student, student.faults if student else ())


def ship(
    pool: Pool,
    selection: Selection,
    strategy: str,
    inputs: DistillationInputs,
    plain: Model | None = None,
) -> StrategyResult:
    """Apply a strategy without cross-validation. Merging and ``"auto"`` need the ``plain`` fit."""
    if strategy == "ensemble":
        model = build_voting_model(selection.healthy_models(pool), pool.kind)
        reason = f"it averages {len(model.estimators_)} members, and costs as much as all to serve"
        return StrategyResult(model=model, strategy=strategy, name="the ensemble", reason=reason)
    if strategy == "merge":
        members = [*selection.healthy_models(pool).values()]
        return ship_merged(members_within(members, inputs.size), plain, inputs)
    attempt = Attempt()
    if strategy != "central" or inputs.anchor is not None:
        attempt = try_student(pool, selection, strategy, inputs)
    if attempt.student is not None and not (attempt.faults and strategy == "auto"):
        return ship_student(attempt, pluralise(len(pool) - len(selection.left_out), "member"))
    if plain is not None and attempt.anchor is None:
        return ship_plain(plain, attempt, "no student of it is known to be steadier")
    name, model, reason = selection.name, selection.model, selection.reason
    if (distiller := attempt.distiller) is not None and distiller.anchor is not None:
        models = selection.healthy_models(pool)
        name = min(selection.shortlist, key=lambda n: distiller.target_distances(models[n]).mean())
        model, reason = models[name], "of the shortlist, it is nearest the old model and the pool"
    return StrategyResult(
        model=model,
        strategy="central",
        name=name,
        reason=reason,
        student=attempt.student,
        anchor=attempt.anchor,
        findings=attempt.findings("A member is shipped instead."),
    )


def ship_student(attempt: Attempt, teacher: str) -> StrategyResult:
    student = attempt.student
    assert student is not None
    return StrategyResult(
        model=student.model,
        strategy="distill",
        name="the student",
        reason=f"one model with {student.cost.summary}, distilled from {teacher}",
        student=student,
        anchor=attempt.anchor,
        findings=student.findings,
    )


def ship_merged(
    members: Sequence[Model], plain: Model, inputs: DistillationInputs
) -> StrategyResult:
    with isolate(inputs.seed):
        model = merge(members, plain, inputs.first_rows)
    reason = f"it holds the trees of {len(members)} members, and gives the mean of their margins"
    return StrategyResult(model=model, strategy="merge", name="the merged model", reason=reason)


def ship_plain(plain: Model, attempt: Attempt, reason: str) -> StrategyResult:
    return StrategyResult(
        model=plain,
        strategy="plain",
        name="the plain fit",
        reason=reason,
        student=attempt.student,
        anchor=attempt.anchor,
        findings=attempt.findings("The plain fit is shipped instead."),
    )
