"""What a student is given, and how a family of models learns from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from seedwise.core.types import Array, Estimator

FEWER_ROWS = "Distil on a sample of the rows, or ship the member that select picks."


@dataclass(frozen=True)
class Lesson:
    """Rows, and what the pool says about them.

    Attributes:
        start: A fitted learner, which is left as it is. The student gets its class and settings.
        X: The rows as that learner sees them.
        targets: Rows x the learner's classes of probabilities, or rows x 1 of values.
        real: How many of the rows, from the first, are real.
        size: How many times larger than ``start`` the student may be.
        anchored: Whether ``start`` is the model in service, from which to move little.
    """

    start: Estimator
    X: Any
    targets: Array
    real: int
    seed: int
    size: float = 1.0
    anchored: bool = False

    @property
    def classifies(self) -> bool:
        return bool(self.targets.shape[1] > 1)


@dataclass(frozen=True)
class Teaching:
    """A way to fit a learner to soft targets.

    Attributes:
        covers: Whether it applies to a fitted learner, given a few rows as the learner sees them.
        rows: How many new rows to make, given the numbers of real ones and of classes.
        teach: Returns the student.
        panel: How many members need answer for each row, where a student averages out the rest.
        any_size: Whether the student can outgrow its start unasked, and so must be weighed.
    """

    covers: Callable[[Estimator, Any], bool]
    rows: Callable[[int, int], int]
    teach: Callable[[Lesson], Estimator]
    panel: int | None = None
    any_size: bool = False
