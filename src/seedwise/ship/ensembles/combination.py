"""Weighted members as a result, and as a fitted scikit-learn predictor."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.metaestimators import available_if

from seedwise.core.decisions import DecisionRule
from seedwise.core.errors import InputError
from seedwise.core.labels import sort_labels
from seedwise.core.offsets import check_offset_given, has_offset, with_offset
from seedwise.core.pool import Pool
from seedwise.core.results import UNEXPORTED, Plotted, Record, Table
from seedwise.core.types import Array, Label, Model
from seedwise.display.text import humanise, number, percent
from seedwise.learners.base.fitted import with_threshold
from seedwise.learners.common.outputs import is_module, predict
from seedwise.ship.ensembles.aggregation import Aggregator
from seedwise.ship.ensembles.teacher import Teacher, models_of
from seedwise.ship.ensembles.voting_model import ensemble_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Weighting(Record, Plotted):
    """The members with their weights.

    Attributes:
        weights: One a member, summing to 1. Fitted ones are fitted to all the rows.
        n_counted: How many members count: all but copies and collapsed runs.
        effective_members: One over the sum of the squared weights.
        unseen_score: With the truth, the score of each row under weights fitted to other rows.
        table: The same beside the best single member, chosen likewise, and equal weights.
        predictions: For the pool's own rows: probabilities, vote shares or values.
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
    mix: Aggregator = field(metadata=UNEXPORTED)

    @property
    def verdict(self) -> list[str]:
        top, whole = (
            int(self.weights.argmax()),
            "mean" if self.mix.decision_rule is None else "vote",
        )
        used = self.weights[self.weights > 0]
        shape = f"The {whole} of {len(used)} members, with equal weights."
        if np.ptp(used) > 0 or len(used) < self.n_counted:
            shape = (
                f"A weighted {whole}, worth {self.effective_members:.1f} equal members of "
                f"{self.n_counted}; {self.members[top]} has most, {percent(self.weights[top])}."
            )
        if self.table is None:
            return [shape, "Its score was not checked: the truth is not known."]
        own, *others = self.table
        beside = " and ".join(f"{number(row['score'])} for {row['model']}" for row in others)
        return [
            shape,
            f"On rows that fitted no weights, its {humanise(str(self.metric))} is "
            f"{number(own['score'])}, beside {beside.replace('for best', 'for the best')}.",
        ]

    def _draw(self, ax: "Axes") -> None:
        from seedwise.ship.ensembles.plots import weights

        weights(self, ax)


class Combination(Weighting):
    """A weighting that predicts, if the pool has models, as a frozen scikit-learn estimator does.

    It decides at the pool's threshold, and ``distill`` takes it in place of the pool.
    """

    @cached_property
    def models(self) -> dict[str, Model]:
        """Those that have any weight, by name."""
        models = models_of(self.pool)
        if is_module(models[0]):
            raise InputError("The members are PyTorch modules.", "Use seedwise.torch.ensemble.")
        return {self.members[m]: models[m] for m in np.flatnonzero(self.weights).tolist()}

    @cached_property
    def model(self) -> Model:
        """For a mean of probabilities or values: a scikit-learn model that needs no seedwise."""
        if (
            self.mix.decision_rule is not None
            or self.pool.kind == "multilabel"
            or has_offset(self.pool.findings)
        ):
            raise InputError(
                "scikit-learn has no plain model for this.", "Serve the combination itself."
            )
        mean = ensemble_of(self.models, "probabilities" if self.pool.classes else "values")
        if len(mean.estimators_) < len(self.models):
            raise InputError("Some members never saw a class.", "Serve the combination itself.")
        mean.weights = self.weights[self.weights > 0].tolist()
        return with_threshold(mean, self.pool.decision_rule) if self.pool.classes else mean

    def used(self, classes: Sequence[Label]) -> Aggregator:
        """The mix of ``models``, for answers in these columns."""
        decision_rule = None if self.mix.decision_rule is None else self._decider(classes)
        return Aggregator(self.weights[self.weights > 0], decision_rule)

    def predict(self, X: Any, offset: Any = None) -> Array:
        """``offset`` is needed if the members were fitted with offsets."""
        outputs = self._outputs(X, offset)
        if self.pool.kind == "values":
            return outputs[:, 0]
        decided = self._decider(self._classes)(outputs)
        return decided.astype(int) if self.pool.kind == "multilabel" else self.classes_[decided]

    @available_if(lambda self: self.pool.classes)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any, offset: Any = None) -> Array:
        """Probabilities or vote shares, in the order of ``classes_``."""
        return self._outputs(X, offset)

    @property
    def classes_(self) -> Array:
        if self.pool.kind == "values":
            raise AttributeError("classes_")
        return np.array(self._classes)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """Accuracy, or R² for regression."""
        measure = accuracy_score if self.pool.classes else r2_score
        return float(measure(y, self.predict(X, offset), sample_weight=sample_weight))

    def fit(self, X: Any = None, y: Any = None, **ignored: Any) -> Self:
        """Changes nothing, as in a ``FrozenEstimator``."""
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

    def _outputs(self, X: Any, offset: Any) -> Array:
        check_offset_given(self.pool.findings, offset)
        X = with_offset(X, offset)
        if self.pool.kind != "multilabel":
            return self._teacher.predict(X)[0]
        return self.used(self._classes)(
            np.stack([predict(m, X, "multilabel") for m in self.models.values()])
        )

    @property
    def _classes(self) -> Sequence[Label]:
        """Sorted, as scikit-learn takes the columns of probabilities to be."""
        return (
            self.pool.classes if self.pool.kind == "multilabel" else sort_labels(self.pool.classes)
        )

    def _decider(self, classes: Sequence[Label]) -> DecisionRule:
        return DecisionRule(self.pool.kind, classes, self.pool.threshold, self.pool.positive)

    @cached_property
    def _teacher(self) -> Teacher:
        return Teacher([*self.models.values()], self._classes, self.used(self._classes))
