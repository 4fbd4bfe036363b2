"""Fit a few members and predict the hold-out: the piece of work that one worker gets."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing
from threadpoolctl import threadpool_limits

from seedwise.core.errors import InputError, first_line
from seedwise.core.types import Array, Estimator
from seedwise.learners import family_of
from seedwise.learners.cloning import unfitted
from seedwise.learners.family import Job, Stacking
from seedwise.learners.outputs import kind_of, predict
from seedwise.learners.wrappers import fit_around, innermost
from seedwise.training.members import Member, global_seed


@dataclass(frozen=True)
class Data:
    """Training rows, and the rows on which members are compared."""

    X: Any
    y: Any
    holdout: Any
    fit_params: Mapping[str, Any]

    def job(self, member: Member) -> Job:
        model = unfitted(member.model)
        return Job(model, self._rows(self.X, member), self._rows(self.y, member))

    def params(self, member: Member) -> dict[str, Any]:
        """The fit parameters, those with one entry a row cut to the member's rows."""
        return {
            name: self._rows(value, member) if row_count(value) == len(self.y) else value
            for name, value in self.fit_params.items()
        }

    @staticmethod
    def _rows(values: Any, member: Member) -> Any:
        return values if member.rows is None else _safe_indexing(values, member.rows)


@dataclass(frozen=True)
class Fitted:
    """A trained member. Warnings come back as data, since a worker has no terminal."""

    model: Estimator
    kind: str
    predictions: Array
    warnings: tuple[tuple[type[Warning], str], ...]


def row_count(values: Any) -> int | None:
    shape = getattr(values, "shape", None)
    if shape is not None:
        return int(shape[0]) if shape else None
    return len(values) if isinstance(values, list | tuple) else None


def stack_size(members: Sequence[Member], data: Data) -> int:
    """How many of these members to fit as one computation. Zero if each must be fitted alone."""
    stacking = _stacking(members[0])
    learners = (innermost(member.model) for member in members)
    if stacking is None or data.fit_params or not all(map(stacking.covers, learners)):
        return 0
    with _watched(members[:1]):
        return stacking.size(fit_around([data.job(members[0])])[0])


def fit_members(members: Sequence[Member], data: Data, stacked: bool) -> list[Fitted]:
    with _watched(members) as caught:
        jobs = [data.job(member) for member in members]
        if stacked and (stacking := _stacking(members[0])):
            stacking.fit(fit_around(jobs))
        else:
            for member, (model, X, y) in zip(members, jobs, strict=True):
                model.fit(X, y, **data.params(member))
        kind = kind_of(jobs[0].model, data.y)
        predictions = [predict(job.model, data.holdout, kind) for job in jobs]
    raised = tuple(dict.fromkeys((w.category, str(w.message)) for w in caught))
    if any("interrupted by user" in message for _, message in raised):
        raise KeyboardInterrupt  # Some estimators swallow it, and return half trained.
    return [
        Fitted(job.model, kind, np.asarray(p), raised)
        for job, p in zip(jobs, predictions, strict=True)
    ]


def _stacking(member: Member) -> Stacking | None:
    return family_of(innermost(member.model)).stacking


@contextmanager
def _watched(members: Sequence[Member]) -> Iterator[list[warnings.WarningMessage]]:
    """Run a model's own code the same way in any process, and name the member if it fails."""
    with (
        threadpool_limits(1),
        global_seed(members[0].seed),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always")
        try:
            yield caught
        except Exception as error:
            who = members[0].name + (f" to {members[-1].name}" if len(members) > 1 else "")
            raise InputError(
                f"Training {who} failed with {type(error).__name__}: {first_line(error)}.",
                "Check that the model can be fitted to this data, and can predict the hold-out.",
            ) from error
