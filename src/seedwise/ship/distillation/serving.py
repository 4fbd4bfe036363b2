"""What a student costs to serve, measured beside a plain fit."""

import io
import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FunctionType

from seedwise.core.results import UNEXPORTED
from seedwise.core.types import Model
from seedwise.learners.base.fitted import Unwrapped
from seedwise.learners.common.outputs import is_module
from seedwise.learners.registry import family_of

_MAX_REPEATS, _MAX_SECONDS = 5, 0.05


@dataclass(frozen=True)
class ServingCost:
    """The student's size and speed, beside those of the central member, which is a plain fit.

    Attributes:
        leaves: The leaves in all of the student's trees. None for a model without trees.
        member_leaves: The same for the central member.
        bytes: The size of the pickled student without its preprocessing, or of a network's weights.
        member_bytes: The same for the central member.
        time_ratio: The student's time to predict a batch on one thread, over the member's. As it
            differs from run to run, it stays out of ``to_dict`` and of saved reports.
    """

    leaves: int | None
    member_leaves: int | None
    bytes: int
    member_bytes: int
    time_ratio: float = field(metadata=UNEXPORTED, compare=False)

    @property
    def bytes_ratio(self) -> float:
        return self.bytes / self.member_bytes

    @property
    def summary(self) -> str:
        """Its size, as a phrase."""
        size = f"{self.bytes_ratio:.1f} times a plain fit's bytes"
        if self.leaves is None or self.member_leaves is None:
            return size
        return f"{size} and {self.leaves / self.member_leaves:.1f} times its leaves"


def serving_cost(student: Model, member: Model, predict: Callable[[Model], object]) -> ServingCost:
    """Measure both models. ``predict`` runs one of them on a batch of typical rows."""
    learners = [Unwrapped.of(model).learner for model in (student, member)]
    leaves, member_leaves = (family_of(learner).leaves(learner) for learner in learners)
    ratio = _time_ratio(lambda: predict(student), lambda: predict(member))
    return ServingCost(leaves, member_leaves, _bytes(learners[0]), _bytes(learners[1]), ratio)


def _time_ratio(*calls: Callable[[], object]) -> float:
    """Compare each call's fastest run, so that other work on the machine matters little."""
    fastest, end = [float("inf")] * 2, time.perf_counter() + _MAX_SECONDS
    for repeat in range(_MAX_REPEATS):
        if repeat > 1 and time.perf_counter() > end:
            break
        for index, call in enumerate(calls):
            start = time.perf_counter()
            call()
            fastest[index] = min(fastest[index], time.perf_counter() - start)
    return fastest[0] / fastest[1]


def _bytes(learner: Model) -> int:
    if weight_bytes := family_of(learner).weight_bytes:
        return weight_bytes(learner)
    module: Model = getattr(learner, "module_", learner)
    if is_module(module):
        return sum(getattr(values, "nbytes", 0) for values in module.state_dict().values())
    _WithoutFunctions(file := io.BytesIO()).dump(learner)
    return file.tell()


class _WithoutFunctions(pickle.Pickler):
    """Skips lambdas and local functions, which cannot be pickled and take next to no space."""

    def persistent_id(self, obj: object) -> str | None:
        return "function" if isinstance(obj, FunctionType) and "<" in obj.__qualname__ else None
