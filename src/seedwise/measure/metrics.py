"""Any scikit-learn metric, applied to saved predictions."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.pool import Pool
from seedwise.core.types import Array, Metric
from seedwise.measure import losses

_OFF_CENTRE = ("pinball", "expectile", "ndcg", "query", "cox", "_of_logits", "_of_intensities")
_WITH_NUMBERS = re.compile(r"(\w+)(?:\(([-+.,\de ]*)\))?")


@dataclass(frozen=True)
class Measure:
    """A metric in its natural sign. Exactly one of the three ways to compute it is set.

    Attributes:
        by_row: For a mean over rows: from a pool, a block of outputs and its encoded truth to
            members x rows.
        on_rows: For any other metric of ours: from a pool, one member's regression values and some
            of its rows, to the score on those.
        scorer: A scikit-learn scorer, whose sign is such that greater is better.
        named: Whether the scorer was given by name. It then sees classes as 0, 1, 2, with the
            positive one of two as 1, so that ``"f1"`` works for any labels.
    """

    name: str
    greater_is_better: bool
    by_row: Callable[[Pool, Array, Array], Array] | None = None
    scorer: Callable[..., Any] | None = None
    named: bool = True
    on_rows: Callable[[Pool, Array, Array], float] | None = None

    @property
    def off_centre(self) -> bool:
        """Whether good predictions lie away from the truth, so that a squared error misleads."""
        return any(word in self.name for word in _OFF_CENTRE)

    @property
    def sign(self) -> int:
        return 1 if self.greater_is_better else -1


def off_centre_measure(pool: Pool) -> Measure | None:
    """The metric of a regression pool with a truth, if the squared error cannot stand in for it."""
    if pool.kind != "values" or pool.y is None:
        return None
    measure = resolve_metric(pool.metric, pool.kind)
    return measure if measure.off_centre else None


def true_decisions(pool: Pool) -> Array | None:
    """The right decision on each row, if known. Regression values are cut at the threshold."""
    if pool.target is not None and pool.kind == "values":
        return pool.decision_rule(pool.target[:, None])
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
    right = pool.decision_rule(outputs) == truth
    return np.asarray(right.all(axis=2) if pool.kind == "multilabel" else right)


def _squared_error(pool: Pool, outputs: Array, truth: Array) -> Array:
    return np.asarray(np.square(outputs[..., 0] - truth))


def _absolute_error(pool: Pool, outputs: Array, truth: Array) -> Array:
    return np.asarray(np.abs(outputs[..., 0] - truth))


LOG_LOSS = Measure("log_loss", False, _log_loss)
ACCURACY = Measure("accuracy", True, _accuracy)
SQUARED_ERROR = Measure("mean_squared_error", False, _squared_error)
_ABSOLUTE_ERROR = Measure("mean_absolute_error", False, _absolute_error)


def _focal_loss(numbers: list[float], pool: Pool, outputs: Array, truth: Array) -> Array:
    chance = chance_of_truth(pool.kind, outputs, truth)
    return losses.focal_loss(truth == pool.decision_rule.positive_column, chance, *numbers)


def _queries(pool: Pool) -> Array:
    if (queries := pool.group_codes()) is None:
        raise InputError("This metric needs each row's query.", "Give those as the pool's groups.")
    return queries


def _ndcg(exponential: bool, pool: Pool, values: Array, rows: Array) -> float:
    assert pool.target is not None
    relevance = pool.target[rows] - min(0.0, pool.target.min())  # A gain cannot be negative.
    gains = np.exp2(relevance) - 1 if exponential else relevance
    return losses.ndcg(gains, values[rows], _queries(pool)[rows])


def _query_squared_error(pool: Pool, values: Array, rows: Array) -> float:
    assert pool.target is not None
    return losses.query_squared_error(pool.target[rows], values[rows], _queries(pool)[rows])


def _cox_loss(logs: bool, pool: Pool, values: Array, rows: Array) -> float:
    assert pool.target is not None
    hazards = values[rows] if logs else np.log(np.maximum(values[rows], 1e-300))
    return losses.cox_loss(pool.target[rows], hazards)


_ON_ROWS: dict[str, Callable[[Pool, Array, Array], float]] = {
    "ndcg": partial(_ndcg, False),
    "ndcg_exponential": partial(_ndcg, True),
    "query_squared_error": _query_squared_error,
    "cox_loss": partial(_cox_loss, False),
    "cox_loss_of_log_hazards": partial(_cox_loss, True),
}


def _model_loss(metric: str, kind: str) -> Measure | None:
    """One of the losses that models minimise, from a name such as ``"pinball_loss(0.9)"``."""
    if kind == "values" and metric in _ON_ROWS:
        return Measure(metric, metric.startswith("ndcg"), on_rows=_ON_ROWS[metric])
    parts = _WITH_NUMBERS.fullmatch(metric)
    known = losses.BY_ROW if kind == "values" else {"focal_loss": losses.focal_loss}
    if parts is None or parts[1] not in known:
        return None
    loss, names = known[parts[1]], [*signature(known[parts[1]]).parameters][2:]
    try:
        numbers = [float(text) for text in parts[2].split(",")] if parts[2] else []
    except ValueError:
        numbers = []
    if len(numbers) != len(names):
        form = f"{parts[1]}({', '.join(names)})" if names else parts[1]
        raise InputError(f"The metric {metric!r} has the wrong parameters.", f"Write it as {form}.")
    if kind != "values":
        return Measure(metric, False, partial(_focal_loss, numbers))
    return Measure(
        metric, False, lambda pool, outputs, y: loss(y, outputs[..., 0].astype(float), *numbers)
    )


def own_measures(kind: str) -> tuple[Measure, ...]:
    """The row-by-row metrics that apply to a kind of prediction, the default first."""
    if kind == "values":
        return SQUARED_ERROR, _ABSOLUTE_ERROR
    return (ACCURACY,) if kind == "labels" else (LOG_LOSS, ACCURACY)


def resolve_metric(metric: Metric | None, kind: str) -> Measure:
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
        if found := _model_loss(metric.removeprefix("neg_"), kind):
            return found
    from seedwise.measure.scorers import from_scikit_learn

    return from_scikit_learn(metric, kind)
