"""Turn a user's ``metric`` into a measure that can score saved predictions."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from inspect import signature

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.pool import Pool
from seedwise.core.types import Array, Kind, Metric
from seedwise.measure import losses

_OFF_CENTRE = ("pinball", "expectile", "ndcg", "query", "cox", "_of_logits", "_of_intensities")
_NAME_AND_PARAMETERS = re.compile(r"(\w+)(?:\(([-+.,\de ]*)\))?")


@dataclass(frozen=True)
class Measure:
    """A metric in its natural sign, with exactly one of two ways to compute it.

    Attributes:
        by_row: For a metric that is a mean over rows. It takes a pool, a block of outputs and the
            block's encoded truth, and returns members x rows.
        on_subsets: For any other metric. It takes a pool, a member's index and some subsets of the
            rows, and returns that member's score on each subset.
    """

    name: str
    greater_is_better: bool
    by_row: Callable[[Pool, Array, Array], Array] | None = None
    on_subsets: Callable[[Pool, int, Iterable[Array]], Array] | None = None

    @property
    def off_centre(self) -> bool:
        """Whether the best prediction is not the target's mean, so that squared error misleads."""
        return any(word in self.name for word in _OFF_CENTRE)

    @property
    def sign(self) -> int:
        return 1 if self.greater_is_better else -1


def resolve_metric(metric: Metric | None, kind: Kind) -> Measure:
    """Find the measure that ``metric`` stands for. None gives the default for this kind."""
    built_in = (ACCURACY,) if kind == "labels" else (LOG_LOSS, ACCURACY)
    built_in = (_SQUARED_ERROR, _ABSOLUTE_ERROR) if kind == "values" else built_in
    if metric is None:
        return built_in[0]
    if isinstance(metric, str):
        name = metric.removeprefix("neg_")
        if found := {m.name: m for m in built_in}.get(name) or _training_loss(name, kind):
            return found
        if name == LOG_LOSS.name:
            raise InputError(f"Log loss needs probabilities, not {kind}.", "Choose another metric.")
    from seedwise.measure.scorers import ScikitLearnMetric, scorer_name  # Loads scikit-learn.

    if callable(metric) and (standard_name := scorer_name(metric)):
        return resolve_metric(standard_name, kind)
    wrapped = ScikitLearnMetric.of(metric)
    return Measure(wrapped.name, wrapped.greater_is_better, on_subsets=wrapped.score)


def off_centre_measure(pool: Pool) -> Measure | None:
    """The metric of a labelled regression pool, if squared error cannot stand in for it."""
    if pool.kind != "values" or pool.y is None:
        return None
    measure = resolve_metric(pool.metric, pool.kind)
    return measure if measure.off_centre else None


def true_decisions(pool: Pool) -> Array | None:
    """The correct decision for each row, if known. Regression targets are cut at the threshold."""
    if pool.target is not None and pool.kind == "values":
        return pool.decision_rule(pool.target[:, None])
    return pool.target


def true_class_probability(kind: Kind, outputs: Array, truth: Array) -> Array:
    """The probability of the truth, as members x rows (x labels, for multi-label scores)."""
    if kind == "multilabel":
        return np.where(truth, outputs, 1 - outputs)
    return np.asarray(outputs[:, np.arange(len(truth)), truth])


def _log_loss(pool: Pool, outputs: Array, truth: Array) -> Array:
    eps = np.finfo(outputs.dtype).eps
    loss = -np.log(np.clip(true_class_probability(pool.kind, outputs, truth), eps, 1 - eps))
    return np.asarray(loss.mean(axis=2) if pool.kind == "multilabel" else loss)


def _accuracy(pool: Pool, outputs: Array, truth: Array) -> Array:
    correct = pool.decision_rule(outputs) == truth
    return np.asarray(correct.all(axis=2) if pool.kind == "multilabel" else correct)


LOG_LOSS = Measure("log_loss", False, _log_loss)
ACCURACY = Measure("accuracy", True, _accuracy)
_SQUARED_ERROR = Measure("mean_squared_error", False, lambda _, p, y: np.square(p[..., 0] - y))
_ABSOLUTE_ERROR = Measure("mean_absolute_error", False, lambda _, p, y: np.abs(p[..., 0] - y))


def _training_loss(metric: str, kind: Kind) -> Measure | None:
    """One of the losses that models minimise, from a name such as ``"pinball_loss(0.9)"``."""
    if kind == "values" and metric in losses.LISTWISE:
        return Measure(metric, metric.startswith("ndcg"), on_subsets=partial(_listwise, metric))
    match = _NAME_AND_PARAMETERS.fullmatch(metric)
    known = losses.POINTWISE if kind == "values" else {"focal_loss": losses.focal_loss}
    if match is None or match[1] not in known:
        return None
    loss, names = known[match[1]], [*signature(known[match[1]]).parameters][2:]
    try:
        numbers = [float(text) for text in match[2].split(",")] if match[2] else []
    except ValueError:
        numbers = []
    if len(numbers) != len(names):
        form = f"{match[1]}({', '.join(names)})" if names else match[1]
        raise InputError(f"The metric {metric!r} has the wrong parameters.", f"Write it as {form}.")

    def by_row(pool: Pool, outputs: Array, y: Array) -> Array:
        if kind == "values":
            return loss(y, outputs[..., 0].astype(float), *numbers)
        is_positive = y == pool.decision_rule.positive_column
        return loss(is_positive, true_class_probability(pool.kind, outputs, y), *numbers)

    return Measure(metric, False, by_row)


def _listwise(name: str, pool: Pool, member: int, subsets: list[Array]) -> Array:
    """One member's score on each subset of the rows, by a ranking or survival metric."""
    assert pool.target is not None
    y, predicted = pool.target, pool.outputs(members=slice(member, member + 1))[0, :, 0]
    if name.startswith("ndcg"):
        y = y - min(0.0, y.min())  # A gain cannot be negative.
    columns = [y, predicted]
    if not name.startswith("cox"):
        if (queries := pool.group_codes()) is None:
            raise InputError(
                "This metric needs each row's query.", "Give those as the pool's groups."
            )
        columns.append(queries)
    return np.array([losses.LISTWISE[name](*(c[rows] for c in columns)) for rows in subsets])
