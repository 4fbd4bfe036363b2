"""The result of ``combine``, which is also a fitted scikit-learn predictor."""

from collections.abc import Sequence
from dataclasses import field
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.metaestimators import available_if

from seedwise.core.decisions import DecisionRule
from seedwise.core.errors import InputError
from seedwise.core.labels import sort_labels
from seedwise.core.offsets import check_offset_given, has_offset, with_offset
from seedwise.core.pool import Pool
from seedwise.core.results import UNEXPORTED, Plotted, Record, Table
from seedwise.core.types import Array, Features, Label, Model
from seedwise.display.plots import Axes
from seedwise.display.text import humanise, number, percent
from seedwise.learners.base.fitted import with_threshold
from seedwise.learners.common.outputs import is_module, predict
from seedwise.ship.ensembles.aggregation import Aggregator
from seedwise.ship.ensembles.plots import plot_weights
from seedwise.ship.ensembles.teacher import Teacher, models_of
from seedwise.ship.ensembles.voting_model import build_voting_model


class Weighting(Record, Plotted):
    """The frozen fields of a ``Combination``, which documents them.

    They are in a base class because scikit-learn may set attributes of its own on an estimator.
    A frozen dataclass forbids that, but its subclass protects only the fields.
    """

    weights: Array
    members: tuple[str, ...]
    n_counted: int
    method: str
    effective_members: float
    metric: str | None = None
    unseen_score: float | None = None
    table: Table | None = None
    predictions: Array = field(metadata=UNEXPORTED)
    pool: Pool = field(metadata=UNEXPORTED)
    aggregator: Aggregator = field(metadata=UNEXPORTED)

    @property
    def verdict(self) -> list[str]:
        top, ensemble = self.weights.argmax(), "vote" if self.aggregator.decision_rule else "mean"
        used = self.weights[self.weights > 0]
        summary = f"This is the {ensemble} of {len(used)} members, with equal weights."
        if np.ptp(used) > 0 or len(used) < self.n_counted:
            summary = (
                f"This is a weighted {ensemble} of {self.n_counted} members, with an effective "
                f"size of {self.effective_members:.1f}. The largest weight, "
                f"{percent(self.weights[top])}, is on {self.members[top]}."
            )
        if self.table is None:
            return [summary, "Its score was not checked: the truth is not known."]
        own, *others = self.table
        beside = " and ".join(f"{number(row['score'])} for {row['model']}" for row in others)
        score = f"Its cross-validated {humanise(str(self.metric))} is {number(own['score'])}"
        return [summary, f"{score}, against {beside.replace('for best', 'for the best')}."]

    def _draw(self, ax: Axes) -> None:
        plot_weights(ax, self.weights, self.members, 1 / self.n_counted)


class Combination(Weighting):
    """A weighted ensemble of a pool's members.

    If the pool holds models, it predicts as a frozen scikit-learn estimator does, and decides at
    the pool's threshold. ``distill`` accepts it in place of the pool.

    Attributes:
        weights: One weight a member, summing to 1. Fitted weights are fitted to all the rows.
        members: The name of each member.
        n_counted: The number of members that are neither copies nor collapsed runs.
        method: How the weights were found, or ``"given"`` if they are your own.
        effective_members: One over the sum of the squared weights.
        metric: The name of the metric. It is None without the truth, as are the next two fields.
        unseen_score: The cross-validated score: each row is scored under weights that were fitted
            to other rows.
        table: That score beside those of equal weights and of the best single member, which is
            cross-validated likewise. ``beaten`` marks those that are measurably worse.
        predictions: The ensemble's probabilities, vote shares or values for the pool's own rows.
        pool: The pool that was combined.
        aggregator: The function that aggregates the members' outputs.
        intervals: The 95% interval of ``unseen_score``.
        findings: Anything that needs attention, with advice.
    """

    @cached_property
    def models(self) -> dict[str, Model]:
        """The models of the members that have any weight, by name."""
        models = models_of(self.pool)
        if is_module(models[0]):
            raise InputError("The members are PyTorch modules.", "Use seedwise.torch.ensemble.")
        return {self.members[m]: models[m] for m in np.flatnonzero(self.weights).tolist()}

    @cached_property
    def model(self) -> Model:
        """A mean of probabilities or values, as a scikit-learn model that needs no seedwise."""
        remedy = "Serve the combination itself."
        if (
            self.aggregator.decision_rule
            or self.pool.kind == "multilabel"
            or has_offset(self.pool.findings)
        ):
            cause = "scikit-learn has no plain model for votes, multi-label scores or offsets."
            raise InputError(cause, remedy)
        mean = build_voting_model(self.models, "probabilities" if self.pool.classes else "values")
        if len(mean.estimators_) < len(self.models):
            raise InputError("Some members never saw one of the classes.", remedy)
        mean.weights = self.weights[self.weights > 0].tolist()
        return with_threshold(mean, self.pool.decision_rule) if self.pool.classes else mean

    def aggregator_for(self, classes: Sequence[Label]) -> Aggregator:
        """The aggregator of ``models``, for outputs whose columns are these classes."""
        decision_rule = (
            None if self.aggregator.decision_rule is None else self._decision_rule(classes)
        )
        return Aggregator(self.weights[self.weights > 0], decision_rule)

    def predict(self, X: Features, offset: ArrayLike | None = None) -> Array:
        """Predict labels or values.

        Args:
            X: The rows to predict.
            offset: Each row's offset, which is needed if the members were fitted with offsets.

        Returns:
            One label or value a row, or for multi-label scores, rows x labels of 0 and 1.

        Raises:
            InputError: If the pool holds no models, or if an offset is needed and missing.
        """
        outputs = self._outputs(X, offset)
        if self.pool.kind == "values":
            return outputs[:, 0]
        decided = self._decision_rule(self._classes)(outputs)
        return decided.astype(int) if self.pool.kind == "multilabel" else self.classes_[decided]

    @available_if(lambda self: self.pool.classes)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Features, offset: ArrayLike | None = None) -> Array:
        """Predict probabilities, or for a vote, each class's share of the votes.

        Args:
            X: The rows to predict.
            offset: Each row's offset, which is needed if the members were fitted with offsets.

        Returns:
            Rows x classes, in the order of ``classes_``.

        Raises:
            InputError: If the pool holds no models, or if an offset is needed and missing.
        """
        return self._outputs(X, offset)

    @property
    def classes_(self) -> Array:
        """The label of each column of ``predict_proba``."""
        if self.pool.kind == "values":
            raise AttributeError("classes_")
        return np.array(self._classes)

    def score(
        self,
        X: Features,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> float:
        """Score the predictions, as a scikit-learn estimator does.

        Args:
            X: The rows to predict.
            y: The true label or value of each row.
            sample_weight: A weight for each row.
            offset: Each row's offset, which is needed if the members were fitted with offsets.

        Returns:
            The accuracy, or R² for regression.
        """
        measure = accuracy_score if self.pool.classes else r2_score
        return float(measure(y, self.predict(X, offset), sample_weight=sample_weight))

    def fit(self, X: object = None, y: object = None, **fit_params: object) -> Self:
        """Do nothing, as a ``FrozenEstimator`` does, so that it can end a Pipeline.

        Args:
            X: Ignored.
            y: Ignored.
            **fit_params: Ignored.

        Returns:
            This combination, unchanged.
        """
        return self

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {}

    def set_params(self, **params: Any) -> Self:
        if params:
            raise InputError("A combination has no parameters to set.", "Call combine again.")
        return self

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return self.pool.models is not None

    def __sklearn_tags__(self) -> Any:
        return (DummyClassifier if self.pool.classes else DummyRegressor)().__sklearn_tags__()

    def _outputs(self, X: Features, offset: ArrayLike | None) -> Array:
        check_offset_given(self.pool.findings, offset)
        X = with_offset(X, offset)
        if self.pool.kind != "multilabel":
            return self._teacher.predict(X)[0]
        outputs = np.stack([predict(model, X, "multilabel") for model in self.models.values()])
        return self.aggregator_for(self._classes)(outputs)

    @property
    def _classes(self) -> Sequence[Label]:
        """The classes in sorted order, which scikit-learn assumes for columns of probabilities."""
        classes = self.pool.classes
        return classes if self.pool.kind == "multilabel" else sort_labels(classes)

    def _decision_rule(self, classes: Sequence[Label]) -> DecisionRule:
        return DecisionRule(self.pool.kind, classes, self.pool.threshold, self.pool.positive)

    @cached_property
    def _teacher(self) -> Teacher:
        return Teacher([*self.models.values()], self._classes, self.aggregator_for(self._classes))
