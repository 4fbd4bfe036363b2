"""Fit a few members and predict the hold-out: the piece of work that one worker gets."""

import math
import time
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from seedwise.core.containers import take_rows
from seedwise.core.errors import InputError, ModelError, first_line, model_errors
from seedwise.core.labels import plain_label
from seedwise.core.samples import Samples, Split
from seedwise.core.seeds import isolate
from seedwise.core.types import Array, Kind, Label, Model, Recipe
from seedwise.learners.base.cloning import clone_unfitted
from seedwise.learners.base.family import FitJob, Stacking
from seedwise.learners.base.wrappers import fit_wrappers, innermost
from seedwise.learners.common.outputs import kind_of, predict
from seedwise.learners.common.streams import rejoin_seed, split_seed
from seedwise.learners.registry import family_of
from seedwise.training.members import Member, plan_members

_CHECK_THE_MODEL = "Check that the model can be fitted to this data, and can predict the hold-out."


class TrainingError(ModelError):
    """A member could not be trained, or could not predict the hold-out."""


class DivergedError(TrainingError):
    """Training ran as it was asked to, and ended in NaN or infinity."""


class Task(NamedTuple):
    """Members that are fitted as one stacked computation, or else each in a thread of its own."""

    members: Sequence[Member]
    stacked: bool = False


@dataclass(frozen=True)
class Fitted:
    """A trained member.

    Attributes:
        model: None if it is not held in memory.
        classes: The class of each of its columns of probabilities.
        on_training_rows: Whether it refused a synthetic hold-out, and predicted the training rows.
        warnings: Those that it raised. They are returned, since a worker has no terminal.
    """

    model: Model | None
    kind: Kind
    classes: Sequence[Label] | None
    predictions: Array
    converged: bool = True
    warnings: tuple[tuple[type[Warning], str], ...] = ()
    seconds: float = math.nan
    on_training_rows: bool = False


@dataclass(frozen=True)
class Failure:
    """A member that failed to train. ``cause`` ends a sentence that starts with its name."""

    cause: str
    error: BaseException | None = None

    def to_error(self, who: str) -> TrainingError:
        kind = DivergedError if self == DIVERGED else TrainingError
        error = kind(f"Training {who} {self.cause}.", _CHECK_THE_MODEL)
        error.__cause__ = self.error
        return error


DIVERGED = Failure("diverged, and predicts NaN or infinity")


def tasks_of(members: Sequence[Member], train: Samples) -> list[Task]:
    """Divide the members into tasks. The stacks never depend on the number of workers."""
    if not members:
        return []
    stack = _stack_size(members, train)
    count = math.ceil(len(members) / max(1, stack))
    edges = [len(members) * i // count for i in range(count + 1)]
    return [Task(members[a:b], stack > 0) for a, b in pairwise(edges)]


def fit_alone(member: Member, split: Split, stacked: bool = False) -> Fitted:
    """Fit one member in this process, and raise if it fails."""
    outcome = perform(Task([member], stacked), split)[0]
    if isinstance(outcome, Failure):
        raise outcome.to_error(member.name)
    return outcome


def fit_plain(recipe: Recipe, train: Samples, seed: int) -> Model:
    """One ordinary fit, seeded as the first member of a pool would be."""
    first_rows = Samples(take_rows(train.inputs, np.arange(2)))
    return fit_alone(plan_members(recipe, 1, seed)[0], Split(train, first_rows)).model


def perform(task: Task, split: Split) -> list[Fitted | Failure]:
    """Fit each member of a task. A hold-out that no member could predict is refused at once."""
    members, start = task.members, time.perf_counter()
    with _isolate(members[0]) as caught:
        if task.stacked:
            pairs = zip(members, _fit_stack(members, split.train), strict=True)
            seconds = (time.perf_counter() - start) / len(members)
            outcomes = [_finish(member, model, split, seconds) for member, model in pairs]
        elif len(members) == 1:
            outcomes = [_fit_and_finish(split, members[0])]
        else:
            with ThreadPoolExecutor(len(members)) as threads:
                outcomes = [*threads.map(partial(_fit_and_finish, split), members)]
    raised = dict.fromkeys((w.category, str(w.message)) for w in caught)
    if any("interrupted by user" in message for _, message in raised):
        raise KeyboardInterrupt  # Some estimators swallow it, and return half trained.
    others = tuple(warning for warning in raised if not issubclass(warning[0], ConvergenceWarning))
    converged = len(others) == len(raised)
    return [
        one if isinstance(one, Failure) else replace(one, converged=converged, warnings=others)
        for one in outcomes
    ]


@contextmanager
def member_errors(member: Member) -> Iterator[None]:
    """Run a model's own code as a worker would, and name the member if it fails."""
    with _isolate(member), model_errors(f"Training {member.name}", _CHECK_THE_MODEL):
        yield


def _fit_and_finish(split: Split, member: Member) -> Fitted | Failure:
    start = time.perf_counter()
    model = _fit_one(member, split.train)[0]
    return _finish(member, model, split, time.perf_counter() - start)


def _fit_one(member: Member, train: Samples) -> list[Model | Failure]:
    rows = member.training_rows(train)
    model = _job(member, rows).model
    # A model may change an array in place, as SGD does with coef_init, so each gets its own copy.
    params = {
        member.prefix + name: value.copy() if isinstance(value, np.ndarray) else value
        for name, value in rows.fit_params.items()
    }
    try:
        model.fit(rows.X, rows.y, **params)
    except MemoryError:
        raise
    except Exception as error:
        return [failure_of(error)]
    return [model]


def _fit_stack(members: Sequence[Member], train: Samples) -> list[Model | Failure]:
    """Fit members together. After an error, an ordinary fit shows whether the model is at fault."""
    stacking = _stacking(members[0])
    assert stacking is not None
    jobs = [_job(member, member.training_rows(train)) for member in members]
    try:
        stacking.fit(fit_wrappers(jobs))
    except MemoryError:
        raise
    except Exception as error:
        if len(members) > 1:  # One member may have ended the stack for all.
            return [outcome for member in members for outcome in _fit_stack([member], train)]
        if isinstance(error, InputError):
            return [failure_of(error)]
        if isinstance((alone := _fit_one(members[0], train))[0], Failure):
            return alone
        raise
    return [job.model for job in jobs]


def _job(member: Member, train: Samples) -> FitJob:
    model = clone_unfitted(member.model)
    if member.streams:
        split_seed(model, member.streams)
    return FitJob(model, train.X, train.y)


def _finish(
    member: Member, model: Model | Failure, split: Split, seconds: float
) -> Fitted | Failure:
    """Give a fitted model its single seed back, and predict the hold-out with it."""
    if isinstance(model, Failure):
        return model
    if member.streams:
        rejoin_seed(model)
    kind, on_training_rows = kind_of(model, split.train.y), False
    rows = split.evaluation
    if member.fold is not None:
        rows = split.train.take(member.fold.rows(split.train.size))
    try:
        predictions = predict(model, rows.inputs, kind)
    except ModelError as error:
        if member.fold is not None or not _predicts_training_rows(model, split, kind):
            return failure_of(error)
        if not split.synthetic:
            # A member with rows of its own may have missed a category that the others know.
            if member.draw is not None:
                return failure_of(error)
            raise failure_of(error).to_error(member.name) from error.__cause__
        predictions, on_training_rows = predict(model, split.train.inputs, kind), True
    if predictions.dtype.kind == "f" and not np.isfinite(predictions).all():
        return DIVERGED
    classes = getattr(model, "classes_", None) if kind == "probabilities" else None
    labels = None if classes is None else [*map(plain_label, classes)]
    kept = model if member.fold is None else None
    return Fitted(
        kept, kind, labels, predictions, seconds=seconds, on_training_rows=on_training_rows
    )


def _predicts_training_rows(model: Model, split: Split, kind: Kind) -> bool:
    rows = split.train.inputs
    try:
        predict(model, rows if split.synthetic else take_rows(rows, np.arange(2)), kind)
    except ModelError:
        return False
    return True


def failure_of(error: BaseException) -> Failure:
    if isinstance(error, ModelError) and error.__cause__ is not None:
        return failure_of(error.__cause__)
    if isinstance(error, InputError):
        return Failure(f"was refused: {error.cause.rstrip('.')}", error)
    return Failure(f"failed with {type(error).__name__}: {first_line(error)}", error)


def _stack_size(members: Sequence[Member], train: Samples) -> int:
    """How many of these members to fit as one computation. Zero if each must be fitted alone."""
    stacking = _stacking(members[0])
    if stacking is None or train.fit_params or any(m.library_threads > 1 for m in members):
        return 0
    if not all(stacking.covers(innermost(member.model)) for member in members):
        return 0
    try:
        with member_errors(members[0]):
            job = _job(members[0], members[0].training_rows(train))
            return stacking.size(fit_wrappers([job])[0])
    except InputError:  # It is met again, and reported, when that member is fitted.
        return 0


def _stacking(member: Member) -> Stacking | None:
    return family_of(innermost(member.model)).stacking


@contextmanager
def _isolate(member: Member) -> Iterator[list[warnings.WarningMessage]]:
    with (
        isolate(member.seed, member.library_threads),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always")
        yield caught
