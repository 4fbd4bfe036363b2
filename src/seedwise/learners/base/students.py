"""What a student is given, and how a family of models learns from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from seedwise.core.types import Array, Model
from seedwise.learners.base.parameters import Role

FEWER_ROWS = "Distil on a sample of the rows, or ship the member that select picks."


@dataclass(frozen=True)
class TransferSet:
    """Rows, and what the pool says about them.

    Attributes:
        start: A fitted learner, which is left as it is. The student gets its class and settings.
        X: The rows as that learner sees them.
        targets: Rows x the learner's classes of probabilities, or rows x 1 of values.
        real: How many of the rows, from the first, are real.
        size: How many times larger than ``start`` the student may be.
        anchored: Whether ``start`` is the model in service, from which to move little.
        shifted: Whether the data has changed somewhere since that model was trained.
        training: How many of the real rows, from the first, are training rows. By default all.
        offset: What ``start`` adds to each row's margin, if it was fitted with offsets.
        removals: Changes to ``start``'s settings that any new fit needs. The targets already carry
            the class weights, and there is no validation set to stop early on.
    """

    start: Model
    X: Any
    targets: Array
    real: int
    seed: int
    size: float = 1.0
    anchored: bool = False
    shifted: bool = False
    training: int | None = None
    offset: Array | None = None
    removals: Mapping[str, Any] = field(default_factory=dict)

    @property
    def classifies(self) -> bool:
        return bool(self.targets.shape[1] > 1)

    def on_training_rows(self) -> "TransferSet":
        count = self.training or self.real
        offset = None if self.offset is None else self.offset[:count]
        X, targets = self.X[:count], self.targets[:count]
        return replace(self, X=X, targets=targets, real=count, offset=offset)


@dataclass(frozen=True)
class StudentFitter:
    """A way to fit a learner to soft targets.

    Attributes:
        covers: Whether it applies to a fitted learner, given a few rows as the learner sees them.
        rows: How many new rows to make, given the numbers of real ones and of classes.
        fit_student: Returns the student.
        teachers_per_row: How many members predict each row, if not all need to.
        any_size: Whether the student can outgrow its start unasked, and so must be weighed.
        refits: Whether it fits the model anew, with the members' predictions as the target.
        blocked_by: The roles of the settings that it cannot honour.
        obeys: Whether an old model keeps to the limits that a member's settings put on it, given
            each with the training rows as it sees them. Only then may a student start from it.
    """

    covers: Callable[[Model, Any], bool]
    rows: Callable[[int, int], int]
    fit_student: Callable[[TransferSet], Model]
    teachers_per_row: int | None = None
    any_size: bool = False
    refits: bool = False
    blocked_by: tuple[Role, ...] = ()
    obeys: Callable[[Model, Any, Model, Any], bool] = lambda old, seen, member, X: True
