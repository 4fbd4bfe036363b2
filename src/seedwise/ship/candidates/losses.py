"""Compare a candidate's cross-validated loss with the plain fit's, on the same rows."""

from typing import NamedTuple

import numpy as np

from seedwise.core.confidence import standard_error
from seedwise.core.decisions import Scoring
from seedwise.core.errors import InputError
from seedwise.core.labels import unique_labels
from seedwise.core.pool import Pool
from seedwise.core.types import Array, Kind, Model
from seedwise.learners.common.default_metric import objective_of, weighs_classes
from seedwise.measure.intervals import cluster_values
from seedwise.measure.metrics import ACCURACY, LOG_LOSS, Measure, resolve_metric
from seedwise.measure.scores import Scorer
from seedwise.ship.candidates.validation import CrossValidation
from seedwise.training.fitting import TrainingError

_MEASURABLY = 2  # In standard errors.


class Excess(NamedTuple):
    """A candidate's score, and by what fraction of the plain fit's it is worse."""

    score: float
    value: float
    error: float


def _squared_error(pool: Pool, outputs: Array, truth: Array) -> Array:
    wanted = truth[:, None] == np.arange(outputs.shape[2]) if pool.classes else truth[:, None]
    return np.asarray(np.square(outputs - wanted).sum(axis=2))


_SUMMED_SQUARES = Measure("squared_error", False, _squared_error)


class LossComparison:
    """Scores outputs of fits x rows x columns. Two fits stand for a teacher of ``n`` members.

    The loss of a mean of m members is a + b / m, exactly so for squared error. Two members give it
    for one and for two, and so for any number.

    Attributes:
        loss: The loss that the model minimises, or else the user's metric.
        metric: The user's metric, or else that loss.
        pool: The plain fit's outputs as a labelled pool, with the user's threshold.
    """

    def __init__(
        self, validation: CrossValidation, plain: Array, model: Model, scoring: Scoring, n: int
    ) -> None:
        rows, self._classes, self._scoring = validation.rows, validation.classes, scoring
        groups = rows.groups if rows.queries is None else rows.queries.of_row
        self._y, self._groups = np.ravel(rows.y), groups
        self._plain, self._n, self.pool = plain, n, self._pool_of(plain)
        self._jackknives: dict[tuple[str, bytes], Array] = {}
        weights = np.ones(len(self._y)) if rows.sample_weight is None else rows.sample_weight
        self._weights = weights / weights.mean()
        objective, kind = objective_of(model), self.pool.kind
        self.metric = resolve_metric(scoring.metric, kind)
        self.loss = resolve_metric(objective.metric, kind) if objective.known else self.metric
        self._has_probabilities = hasattr(model, "predict_proba")
        if self._classes and not self._has_probabilities:
            self.loss = self.metric = ACCURACY
            self._n = 1  # Its student is no vote, so no more is expected of it than of a member.
        # Log loss alone would let a candidate be less accurate, where the plain fit is too sure.
        self._required = [(self.loss, self._weights)]
        if self._classes:
            self._required.append((_SUMMED_SQUARES, self._weights))
        if self._classes and weighs_classes(model):
            codes = unique_labels(self._y)[1]
            balanced = self._weights / np.maximum(np.bincount(codes, self._weights), 1e-300)[codes]
            self._required.append((self.loss, balanced / balanced.mean()))

    def excess(
        self, outputs: Array, measure: Measure | None = None, n: int | None = None
    ) -> Excess:
        """By default in ``loss``, and for the whole teacher."""
        return self._excess(outputs, measure or self.loss, self._weights, n)

    def worst_excess(self, outputs: Array) -> Excess:
        """The largest excess in any loss that must not rise, with the error of that in ``loss``."""
        return self.excess(outputs)._replace(value=self.bound(outputs, 0))

    def bound(self, outputs: Array, errors: float, n: int | None = None) -> float:
        """The largest excess in any loss that must not rise, plus this many standard errors."""
        found = (self._excess(outputs, measure, weights, n) for measure, weights in self._required)
        return max(excess.value + errors * excess.error for excess in found)

    def is_measurably_worse(self, outputs: Array, n: int | None = None) -> bool:
        """Whether the user's metric is. Without one, a classifier is judged by its accuracy."""
        measure = ACCURACY if self._classes and self.metric == self.loss else self.metric
        excess = self.excess(outputs, measure, n)
        return excess.value > _MEASURABLY * excess.error

    @property
    def plain_losses(self) -> tuple[float, float]:
        """The plain fit's log loss, or without probabilities its squared error; and the latter."""
        first = LOG_LOSS if self._has_probabilities else _SUMMED_SQUARES
        return self.excess(self._plain, first).score, self.excess(
            self._plain, _SUMMED_SQUARES
        ).score

    def _excess(self, outputs: Array, measure: Measure, weights: Array, n: int | None) -> Excess:
        fits = [self._plain[0], *outputs]
        if len(outputs) > 1:
            fits.append(outputs.mean(axis=0))
        scores = self._scores(np.array(fits), measure, weights)
        plain, own = scores[0], scores[-1]
        if len(outputs) > 1:
            own = own - (1 - 2 / min(n or self._n, self._n)) * (scores[1:-1].mean(axis=0) - own)
        difference = -measure.sign * (own - plain) / (abs(plain[0]) or 1.0)
        return Excess(float(own[0]), float(difference[0]), float(standard_error(difference[1:])))

    def _scores(self, outputs: Array, measure: Measure, weights: Array) -> Array:
        """For each fit its score, followed by independent parts whose mean varies as it does."""
        assert self.pool.target is not None
        if measure.by_row is None:
            scores = self._jackknife(outputs, measure)
        else:
            rows = measure.by_row(self.pool, outputs, self.pool.target) * weights
            parts = cluster_values(rows, self.pool.group_codes())
            scores = np.column_stack([rows.mean(axis=1), parts])
        if not np.isfinite(scores[:, 0]).all():
            raise TrainingError(f"The {measure.name} of a fit is not finite.", "")
        return scores

    def _jackknife(self, outputs: Array, measure: Measure) -> Array:
        """The same for a metric such as AUC. That is slow, so each result is kept."""
        if (key := (measure.name, outputs.tobytes())) not in self._jackknives:
            try:
                overall = Scorer(self._pool_of(outputs), measure).overall
            except InputError as error:  # For example, the AUC of a fold with one class.
                raise TrainingError(error.cause, error.remedy) from error
            self._jackknives[key] = np.column_stack([overall.values, overall.parts])
        return self._jackknives[key]

    def _pool_of(self, outputs: Array) -> Pool:
        kind: Kind = "probabilities" if self._classes else "values"
        members = outputs if len(outputs) > 1 else np.concatenate([outputs, outputs])
        pool = Pool(members, self._y, kind, self._classes or None, groups=self._groups)
        return pool.using(self._scoring.threshold, self._scoring.positive)
