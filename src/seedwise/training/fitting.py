"""Fit a few members and predict the hold-out: the piece of work that one worker gets."""

import math
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from seedwise.core.errors import InputError, first_line
from seedwise.core.labels import plain
from seedwise.core.types import Array, Estimator, Label
from seedwise.learners import family_of
from seedwise.learners.cloning import unfitted
from seedwise.learners.family import Job, Stacking
from seedwise.learners.outputs import kind_of, predict
from seedwise.learners.streams import rejoin_seed, split_seed
from seedwise.learners.wrappers import fit_around, innermost
from seedwise.training.containers import taken
from seedwise.training.data import Data
from seedwise.training.members import Member, contained

_CHECK_THE_MODEL = "Check that the model can be fitted to this data, and can predict the hold-out."


class DivergedError(InputError):
    """Training ran as it was asked to, and ended in NaN or infinity."""


class Task(NamedTuple):
    """One member, or several that are fitted as one computation."""

    members: Sequence[Member]
    stacked: bool = False


@dataclass(frozen=True)
class Fitted:
    """A trained member.

    Attributes:
        model: None once it is no longer held in memory.
        classes: Those of its columns of probabilities.
        warnings: They come back as data, since a worker has no terminal.
    """

    model: Estimator | None
    kind: str
    classes: Sequence[Label] | None
    predictions: Array
    converged: bool = True
    warnings: tuple[tuple[type[Warning], str], ...] = ()
    seconds: float = math.nan


@dataclass(frozen=True)
class Failure:
    """A member that came to nothing. ``cause`` ends a sentence that starts with its name."""

    cause: str
    error: BaseException | None = None

    def refusal(self, who: str) -> InputError:
        kind = DivergedError if self == DIVERGED else InputError
        refusal = kind(f"Training {who} {self.cause}.", _CHECK_THE_MODEL)
        refusal.__cause__ = self.error
        return refusal


DIVERGED = Failure("diverged, and predicts NaN or infinity")


def tasks_of(members: Sequence[Member], data: Data) -> list[Task]:
    """The members in order. How they are stacked never depends on the number of workers."""
    if not members:
        return []
    stack = _stack_size(members, data)
    count = math.ceil(len(members) / max(1, stack))
    edges = [len(members) * i // count for i in range(count + 1)]
    return [Task(members[a:b], stack > 0) for a, b in pairwise(edges)]


def fit_alone(member: Member, data: Data, stacked: bool = False) -> Fitted:
    """In this process, and refused if it fails."""
    outcome = perform(Task([member], stacked), data)[0]
    if isinstance(outcome, Failure):
        raise outcome.refusal(member.name)
    return outcome


def perform(task: Task, data: Data) -> list[Fitted | Failure]:
    """An outcome for each member. A hold-out that no member could predict is refused at once."""
    members, start = task.members, time.perf_counter()
    with _isolated(members[0]) as caught:
        try:
            models = _fitted(task, data)
        except Exception as error:
            if len(members) == 1:
                return [failure_of(error)]
            return [perform(Task([member], stacked=True), data)[0] for member in members]
        seconds = (time.perf_counter() - start) / len(members)
        said = [_said(member, model, data) for member, model in zip(members, models, strict=True)]
    raised = dict.fromkeys((w.category, str(w.message)) for w in caught)
    if any("interrupted by user" in message for _, message in raised):
        raise KeyboardInterrupt  # Some estimators swallow it, and return half trained.
    others = tuple(warning for warning in raised if not issubclass(warning[0], ConvergenceWarning))
    return [
        one
        if isinstance(one, Failure)
        else Fitted(model, *one, len(others) == len(raised), others, seconds)
        for model, one in zip(models, said, strict=True)
    ]


@contextmanager
def watched(member: Member) -> Iterator[None]:
    """Run a model's own code as a worker would, and name the member if it fails."""
    with _isolated(member):
        try:
            yield
        except Exception as error:
            raise failure_of(error).refusal(member.name) from error


def _fitted(task: Task, data: Data) -> list[Estimator]:
    seen = [data.seen_by(member) for member in task.members]
    jobs = [_job(member, own) for member, own in zip(task.members, seen, strict=True)]
    first = task.members[0]
    if task.stacked and (stacking := _stacking(first)):
        stacking.fit(fit_around(jobs))
    else:
        params = {first.prefix + name: value for name, value in seen[0].fit_params.items()}
        jobs[0].model.fit(jobs[0].X, jobs[0].y, **params)
    for job in jobs if first.streams else ():
        rejoin_seed(job.model)
    return [job.model for job in jobs]


def _job(member: Member, data: Data) -> Job:
    model = unfitted(member.model)
    if member.streams:
        split_seed(model, member.streams)
    return Job(model, data.X, data.y)


def _said(
    member: Member, model: Estimator, data: Data
) -> tuple[str, Sequence[Label] | None, Array] | Failure:
    try:
        kind = kind_of(model, data.y)
        predictions = predict(model, data.holdout, kind)
    except Exception as error:
        # A member with rows of its own may have missed a category that the others know.
        if member.draw is None and _predicts_training_rows(model, data):
            raise failure_of(error).refusal(member.name) from error
        return failure_of(error)
    if predictions.dtype.kind == "f" and not np.isfinite(predictions).all():
        return DIVERGED
    classes = getattr(model, "classes_", None) if kind == "probabilities" else None
    return kind, None if classes is None else [*map(plain, classes)], predictions


def _predicts_training_rows(model: Estimator, data: Data) -> bool:
    try:
        predict(model, taken(data.X, np.arange(2)), kind_of(model, data.y))
    except Exception:
        return False
    return True


def failure_of(error: Exception) -> Failure:
    if isinstance(error, InputError):
        return Failure(f"was refused: {error.cause.rstrip('.')}", error)
    return Failure(f"failed with {type(error).__name__}: {first_line(error)}", error)


def _stack_size(members: Sequence[Member], data: Data) -> int:
    """How many of these members to fit as one computation. Zero if each must be fitted alone."""
    stacking = _stacking(members[0])
    if stacking is None or data.fit_params or any(m.library_threads > 1 for m in members):
        return 0
    if not all(stacking.covers(innermost(member.model)) for member in members):
        return 0
    try:
        with watched(members[0]):
            return stacking.size(fit_around([_job(members[0], data.seen_by(members[0]))])[0])
    except InputError:  # It is met again, and reported, when that member is fitted.
        return 0


def _stacking(member: Member) -> Stacking | None:
    return family_of(innermost(member.model)).stacking


@contextmanager
def _isolated(member: Member) -> Iterator[list[warnings.WarningMessage]]:
    with (
        contained(member.seed, member.library_threads),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always")
        yield caught
