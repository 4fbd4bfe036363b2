"""PyTorch modules, inside the estimators of ``seedwise.torch``.

The other files here import PyTorch, so they are imported only once such a model is in use.
"""

from collections.abc import Sequence

from seedwise.core.types import Model
from seedwise.learners.base.family import Family, FitJob, Serialiser, Stacking
from seedwise.learners.base.students import StudentFitter, TransferSet
from seedwise.learners.network.plans import IMAGES, TABLES, TOKENS, Plan, plan_for


def _stack_size(job: FitJob) -> int:
    from seedwise.learners.network.stacking import stack_size

    return stack_size(job)


def _fit_together(jobs: Sequence[FitJob]) -> None:
    from seedwise.learners.network.stacking import fit_together

    fit_together(jobs)


def _fit_student(transfer: TransferSet) -> Model:
    from seedwise.learners.network.student import fit_student

    return fit_student(transfer)


def _student_fitter(plan: Plan) -> StudentFitter:
    return StudentFitter(
        covers=lambda learner, X: plan_for(X) is plan,
        synthetic_rows=lambda real, classes: plan.rows(real),
        fit_student=_fit_student,
    )


FAMILY = Family(
    name="network",
    modules=(f"{__name__}.",),
    threads=("n_jobs",),
    streams=("init", "batches", "dropout"),
    reads_by_position=lambda model: model._reads_by_position(),
    stacking=Stacking(
        covers=lambda model: model.vectorise is not False, size=_stack_size, fit=_fit_together
    ),
    state=Serialiser(lambda model: model._dump(), lambda model, state: model._restore(state)),
    seed_is_enough=True,
    student_fitters=[_student_fitter(plan) for plan in (TABLES, IMAGES, TOKENS)],
)
