"""Fit a few members and predict the hold-out: the piece of work that one worker gets."""

import math
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from seedwise.core.containers import take_rows
from seedwise.core.errors import InputError, ModelError, first_line, model_errors
from seedwise.core.labels import plain_label
from seedwise.core.seeds import isolated
from seedwise.core.types import Array, Label, Model
from seedwise.learners.base.cloning import clone_unfitted
from seedwise.learners.base.family import FitJob, Stacking
from seedwise.learners.base.wrappers import fit_around, innermost
from seedwise.learners.common.outputs import kind_of, predict
from seedwise.learners.common.streams import rejoin_seed, split_seed
from seedwise.learners.registry import family_of
from seedwise.training.data import Data
from seedwise.training.members import Member

_CHECK_THE_MODEL = "Check that the model can be fitted to this data, and can predict the hold-out."


class DivergedError(ModelError):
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
        on_training_rows: Whether it refused a synthetic hold-out, and predicted the training rows.
        warnings: They come back as data, since a worker has no terminal.
    """

    model: Model | None
    kind: str
    classes: Sequence[Label] | None
    predictions: Array
    converged: bool = True
    warnings: tuple[tuple[type[Warning], str], ...] = ()
    seconds: float = math.nan
    on_training_rows: bool = False


@dataclass(frozen=True)
class Failure:
    """A member that came to nothing. ``cause`` ends a sentence that starts with its name."""

    cause: str
    error: BaseException | None = None

    def refusal(self, who: str) -> ModelError:
        kind = DivergedError if self == DIVERGED else ModelError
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
        models = _fit_stack(members, data) if task.stacked else _fit_one(members[0], data)
        seconds = (time.perf_counter() - start) / len(members)
        outcomes = [
            model if isinstance(model, Failure) else _outcome(member, model, data)
            for member, model in zip(members, models, strict=True)
        ]
    raised = dict.fromkeys((w.category, str(w.message)) for w in caught)
    if any("interrupted by user" in message for _, message in raised):
        raise KeyboardInterrupt  # Some estimators swallow it, and return half trained.
    others = tuple(warning for warning in raised if not issubclass(warning[0], ConvergenceWarning))
    converged = len(others) == len(raised)
    return [
        one
        if isinstance(one, Failure)
        else replace(one, converged=converged, warnings=others, seconds=seconds)
        for one in outcomes
    ]


@contextmanager
def watched(member: Member) -> Iterator[None]:
    """Run a model's own code as a worker would, and name the member if it fails."""
    with _isolated(member), model_errors(f"Training {member.name}", _CHECK_THE_MODEL):
        yield


def _fit_one(member: Member, data: Data) -> list[Model | Failure]:
    seen = data.seen_by(member)
    model = _job(member, seen).model
    params = {member.prefix + name: value for name, value in seen.fit_params.items()}
    try:
        model.fit(seen.X, seen.y, **params)
    except MemoryError:
        raise
    except Exception as error:
        return [failure_of(error)]
    if member.streams:
        rejoin_seed(model)
    return [model]


def _fit_stack(members: Sequence[Member], data: Data) -> list[Model | Failure]:
    """A stack mixes the model's code with ours, so the model's own ``fit`` shows whose failed."""
    stacking = _stacking(members[0])
    assert stacking is not None
    jobs = [_job(member, data.seen_by(member)) for member in members]
    try:
        stacking.fit(fit_around(jobs))
    except MemoryError:
        raise
    except Exception as error:
        if len(members) > 1:  # One member may have ended the stack for all.
            return [outcome for member in members for outcome in _fit_stack([member], data)]
        if isinstance(error, InputError):
            return [failure_of(error)]
        if isinstance((alone := _fit_one(members[0], data))[0], Failure):
            return alone
        raise
    for job in jobs if members[0].streams else ():
        rejoin_seed(job.model)
    return [job.model for job in jobs]


def _job(member: Member, data: Data) -> FitJob:
    model = clone_unfitted(member.model)
    if member.streams:
        split_seed(model, member.streams)
    return FitJob(model, data.X, data.y)


def _outcome(member: Member, model: Model, data: Data) -> Fitted | Failure:
    kind, on_training_rows = kind_of(model, data.y), False
    try:
        predictions = predict(model, data.holdout, kind)
    except ModelError as error:
        if not _predicts_training_rows(model, data, kind):
            return failure_of(error)
        if not data.synthetic:
            # A member with rows of its own may have missed a category that the others know.
            if member.draw is not None:
                return failure_of(error)
            raise failure_of(error).refusal(member.name) from error.__cause__
        predictions, on_training_rows = predict(model, data.inputs, kind), True
    if predictions.dtype.kind == "f" and not np.isfinite(predictions).all():
        return DIVERGED
    classes = getattr(model, "classes_", None) if kind == "probabilities" else None
    labels = None if classes is None else [*map(plain_label, classes)]
    return Fitted(model, kind, labels, predictions, on_training_rows=on_training_rows)


def _predicts_training_rows(model: Model, data: Data, kind: str) -> bool:
    try:
        predict(
            model, data.inputs if data.synthetic else take_rows(data.inputs, np.arange(2)), kind
        )
    except ModelError:
        return False
    return True


def failure_of(error: BaseException) -> Failure:
    if isinstance(error, ModelError) and error.__cause__ is not None:
        return failure_of(error.__cause__)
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
        isolated(member.seed, member.library_threads),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always")
        yield caught
