"""The data that a student is fitted to, and the interface for fitting one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from seedwise.core.types import Array, Model
from seedwise.learners.base.parameters import Role

SHIP_ANOTHER = "Ship one plain fit, regularised if it can be, or the ensemble."
FEWER_ROWS = "Distil on a sample of the rows, or ship one plain fit."


@dataclass(frozen=True)
class TransferSet:
    """The rows that a student is fitted to, with the teacher's predictions as soft targets.

    Attributes:
        start: The fitted learner whose class and settings the student gets. It is not modified.
        X: The rows, after the preprocessing around that learner. Real rows precede synthetic ones.
        targets: Probabilities as rows x the learner's classes, or values as rows x 1.
        real_rows: The number of real rows.
        seed: The seed for fitting the student.
        size: How many times larger than ``start`` the student may be.
        anchored: Whether the student should stay near ``start``, as it should near an anchor.
        regrown: The fraction of that model's boosting rounds to grow anew.
        slack: The fraction by which the teacher's loss is known to be below a plain fit's.
        training_rows: How many of the first real rows are training rows. By default, all.
        offset: What ``start`` adds to each row's margin, if it was fitted with offsets.
        removals: Changes to the settings of ``start`` that any new fit needs. The targets already
            reflect the class weights, and there is no validation set for early stopping.
        members: The fitted learners of the pool. A network takes its learning rates from them.
    """

    start: Model
    X: Any
    targets: Array
    real_rows: int
    seed: int
    size: float = 1.0
    anchored: bool = False
    regrown: float = 0.0
    slack: float = 0.0
    training_rows: int | None = None
    offset: Array | None = None
    removals: Mapping[str, Any] = field(default_factory=dict)
    members: Sequence[Model] = ()

    @property
    def classifies(self) -> bool:
        return bool(self.targets.shape[1] > 1)


@dataclass(frozen=True)
class StudentFitter:
    """A way to fit a learner to soft targets.

    Attributes:
        covers: Whether it applies to a fitted learner, given a few rows of that learner's input.
        synthetic_rows: How many to draw, given the numbers of real rows and of classes.
        fit_student: Fits and returns the student.
        teachers_per_row: How many members should predict each row. By default, all of them do.
        refits: Whether it calls the model's own ``fit``, with the teacher's predictions as target.
            Such a student may come out larger than was asked, so its size must be checked.
        blocked_by: The roles of the settings that it cannot honour.
        can_regrow: Whether a student that starts from this learner can replace some of its trees.
        obeys: Whether an old model respects the limits in a member's settings, which it must for
            a student to start from it. The arguments are the old model, the training rows as that
            model gets them, the member, and the same rows as the member gets them.
    """

    covers: Callable[[Model, Any], bool]
    synthetic_rows: Callable[[int, int], int]
    fit_student: Callable[[TransferSet], Model]
    teachers_per_row: int | None = None
    refits: bool = False
    blocked_by: tuple[Role, ...] = ()
    can_regrow: Callable[[Model], bool] = lambda learner: False
    obeys: Callable[[Model, Any, Model, Any], bool] = lambda old, old_X, member, X: True
