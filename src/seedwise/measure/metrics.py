"""Any scikit-learn metric, applied to saved predictions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.pool import Pool
from seedwise.core.types import Array, Metric


@dataclass(frozen=True)
class Measure:
    """A metric in its natural sign. Exactly one of the two ways to compute it is set.

    Attributes:
        by_row: For a mean over rows: from a pool, a block of outputs and its encoded truth to
            members x rows.
        scorer: A scikit-learn scorer, whose sign is such that greater is better.
        named: Whether the scorer was given by name. It then sees classes as 0, 1, 2, with the
            positive one of two as 1, so that ``"f1"`` works for any labels.
    """

    name: str
    greater_is_better: bool
    by_row: Callable[[Pool, Array, Array], Array] | None = None
    scorer: Callable[..., Any] | None = None
    named: bool = True

    @property
    def sign(self) -> int:
        return 1 if self.greater_is_better else -1


def true_decisions(pool: Pool) -> Array | None:
    """The right decision on each row, if known. Regression values are cut at the threshold."""
    if pool.target is not None and pool.kind == "values":
        return pool.decider(pool.target[:, None])
    return pool.target


def chance_of_truth(kind: str, outputs: Array, truth: Array) -> Array:
    """Members x rows, and x labels if there are several: the true answer's probability."""
    if kind == "multilabel":
        return np.where(truth, outputs, 1 - outputs)
    return np.asarray(outputs[:, np.arange(len(truth)), truth])


def _log_loss(pool: Pool, outputs: Array, truth: Array) -> Array:
    eps = np.finfo(outputs.dtype).eps
    losses = -np.log(np.clip(chance_of_truth(pool.kind, outputs, truth), eps, 1 - eps))
    return np.asarray(losses.mean(axis=2) if pool.kind == "multilabel" else losses)


def _accuracy(pool: Pool, outputs: Array, truth: Array) -> Array:
    right = pool.decider(outputs) == truth
    return np.asarray(right.all(axis=2) if pool.kind == "multilabel" else right)


def _squared_error(pool: Pool, outputs: Array, truth: Array) -> Array:
    return np.asarray(np.square(outputs[..., 0] - truth))


def _absolute_error(pool: Pool, outputs: Array, truth: Array) -> Array:
    return np.asarray(np.abs(outputs[..., 0] - truth))


LOG_LOSS = Measure("log_loss", False, _log_loss)
ACCURACY = Measure("accuracy", True, _accuracy)
SQUARED_ERROR = Measure("mean_squared_error", False, _squared_error)
_ABSOLUTE_ERROR = Measure("mean_absolute_error", False, _absolute_error)


def own_measures(kind: str) -> tuple[Measure, ...]:
    """The row-by-row metrics that apply to a kind of prediction, the default first."""
    if kind == "values":
        return SQUARED_ERROR, _ABSOLUTE_ERROR
    return (ACCURACY,) if kind == "labels" else (LOG_LOSS, ACCURACY)


def resolve(metric: Metric | None, kind: str) -> Measure:
    """The measure that a user's ``metric`` stands for."""
    own = own_measures(kind)
    if metric is None:
        return own[0]
    if isinstance(metric, str):
        for measure in own:
            if metric.removeprefix("neg_") == measure.name:
                return measure
        if kind in ("labels", "values") and metric.removeprefix("neg_") == LOG_LOSS.name:
            raise InputError(f"Log loss needs probabilities, not {kind}.", "Choose another metric.")
    from seedwise.measure.scorers import from_scikit_learn

    return from_scikit_learn(metric, kind)
