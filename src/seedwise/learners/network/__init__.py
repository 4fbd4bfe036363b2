"""PyTorch modules, behind the estimators of ``seedwise.torch``. PyTorch loads on first use."""

from functools import partial
from pkgutil import resolve_name
from typing import Any

from seedwise.learners.base.family import Family, Stacking, State
from seedwise.learners.base.students import StudentFitter
from seedwise.learners.network.plans import PLANS, Plan, plan_for


def _late(name: str, *arguments: Any) -> Any:
    return resolve_name(f"{__name__}.{name}")(*arguments)


def _teaching(plan: Plan) -> StudentFitter:
    return StudentFitter(
        covers=lambda learner, X: plan_for(X) is plan,
        rows=lambda real, classes: plan.rows(real),
        fit_student=partial(_late, "student:fit_student"),
    )


FAMILY = Family(
    name="network",
    modules=(f"{__name__}.",),
    threads=("n_jobs",),
    streams=("init", "batches", "dropout"),
    reads_by_position=partial(_late, "estimators:reads_by_position"),
    stacking=Stacking(
        covers=lambda model: model.vectorise is not False,
        size=partial(_late, "together:stack_size"),
        fit=partial(_late, "together:fit_together"),
    ),
    state=State(partial(_late, "estimators:dumped"), partial(_late, "estimators:restored")),
    student_fitters=[*map(_teaching, PLANS)],
)
