"""Pool, selection and distillation behind scikit-learn's ``fit``."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from seedwise.core.errors import InputError, ModelError
from seedwise.core.frames import to_cpu
from seedwise.core.offsets import OffsetRows, check_offset_given, offset_parameter
from seedwise.core.order import ORDER_KEPT, in_canonical_order
from seedwise.core.types import Array, Label, Location, Metric, Model
from seedwise.learners import registry
from seedwise.learners.base.cloning import clone_unfitted
from seedwise.learners.base.fitted import with_threshold
from seedwise.learners.common.default_metric import objective_of
from seedwise.learners.common.outputs import predict
from seedwise.learners.common.positions import needs_row_order, splits_rows
from seedwise.ship.distillation.inputs import DistillationInputs, holdout_pair
from seedwise.ship.selection.select import select
from seedwise.ship.stable import train_on_all
from seedwise.ship.strategy import check_strategy, check_strategy_fits, ship
from seedwise.training.data import Data, is_splitter
from seedwise.training.holdouts import Split, ignores_order, split_of

_PASSED_ON = ("n_jobs", "vary", "checkpoint", "threshold", "positive", "metric")


def _arranged(whole: Data, model: Model, seed: int, canonical: bool) -> Split:
    """The training rows in their order, after a splitter has taken the hold-out from them."""
    split = Split(whole)
    if is_splitter(whole.holdout):
        whole = whole.in_canonical_order() if canonical and ignores_order(whole.holdout) else whole
        params = dict(whole.fit_params)
        groups = params.get("groups") if splits_rows(model) else params.pop("groups", None)
        split = split_of(replace(whole, fit_params=params), seed, groups=groups)
        split = replace(split, data=replace(split.data, holdout=(split.data.holdout, split.y)))
    return replace(split, data=split.data.in_canonical_order()) if canonical else split


def _has_probabilities(stable: "_Stable") -> bool:
    return hasattr(
        stable.model_ if hasattr(stable, "model_") else stable._example(), "predict_proba"
    )


class _Stable(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        model: Model | Callable[[int], Model] | None = None,
        n: int = 12,
        strategy: str = "auto",
        anchor: Model | None = None,
        random_state: Any = 0,
        *,
        size: float = 1.0,
        metric: Metric | None = None,
        n_jobs: int | None = None,
        vary: str = "auto",
        keep_order: bool = False,
        checkpoint: Location | None = None,
    ) -> None:
        self.model = model
        self.n = n
        self.strategy = strategy
        self.anchor = anchor
        self.random_state = random_state
        self.size = size
        self.metric = metric
        self.n_jobs = n_jobs
        self.vary = vary
        self.keep_order = keep_order
        self.checkpoint = checkpoint

    def fit(
        self, X: Any, y: Any, *, unlabelled: Any = None, holdout: Any = None, **fit_params: Any
    ) -> Self:
        """Train the members on all the rows, and make the one model to ship.

        Args:
            unlabelled: More rows like ``X``, for the student to learn on too.
            holdout: ``(X_val, y_val)``: other rows, which the anchor was not trained on either.
                With them, the choices are also checked by score. None are needed. A scikit-learn
                splitter takes them from ``X``, by any ``groups`` among the fit parameters. With
                offsets among those, give ``(X_val, y_val, offset_val)``. For a ranker, give the
                queries of ``X_val`` as ``groups``.
            fit_params: For each member's ``fit``. ``sample_weight`` finds its way into a Pipeline.
        """
        check_strategy(self.strategy, self.anchor is not None)
        X, y, unlabelled, holdout = to_cpu((X, y, unlabelled, holdout))
        X = X if hasattr(X, "shape") or isinstance(X, list) else np.asarray(X)
        X = X.tocsr() if issparse(X) else X
        X, y = validate_data(self, X, y, skip_check_array=True)
        y, example = self._checked(column_or_1d(y, warn=True)), self._example()
        weights = fit_params.pop("sample_weight", None)
        ranks_a_holdout = isinstance(holdout, tuple) and objective_of(example).ranks
        queries = fit_params.pop("groups", None) if ranks_a_holdout else None
        data = Data.checked(example, X, y, holdout, fit_params, weights)
        check_strategy_fits(self.strategy, example, data.fit_params)
        if offset_parameter(data.fit_params) and getattr(self, "threshold", None) is not None:
            raise InputError(
                "A model with a threshold built into it cannot be given offsets.",
                "Leave the threshold out, and cut predict_proba(X, offset=...) yourself.",
            )
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        canonical = not (self.keep_order or needs_row_order(example))
        split = _arranged(data, example, int(seed), canonical)
        data = split.data
        materials = DistillationInputs(
            data.inputs,
            self.anchor,
            in_canonical_order(unlabelled) if canonical else unlabelled,
            data.row_weights(example),
            holdout_pair(data.holdout),
            self.size,
            int(seed),
            data.y,
        )
        options = {name: getattr(self, name, None) for name in _PASSED_ON}
        groups = queries if ranks_a_holdout else split.groups
        try:
            self.pool_ = train_on_all(self._recipe(), data, materials, self.n, groups, **options)
        except ModelError as error:  # Callers of an estimator expect the model's own errors.
            raise error.__cause__ or error from None
        self.result_ = ship(self.pool_, select(self.pool_), self.strategy, materials)[0]
        kept = [ORDER_KEPT] * (not canonical and not self.keep_order)
        self.result_ = replace(
            self.result_, findings=(*self.result_.findings, *self.pool_.findings, *kept)
        )
        for finding in self.result_.findings:
            if finding.code in ("anchor_unused", "distilling_failed", "member_failed"):
                warnings.warn(str(finding), stacklevel=2)
        self.strategy_ = self.result_.strategy
        self.model_: Model = with_threshold(self.result_.model, self.pool_.decision_rule)
        return self

    def predict(self, X: Any, offset: Any = None) -> Array:
        """``offset`` is needed if the model was fitted with offsets, under any library's name."""
        check_is_fitted(self)
        check_offset_given(self.pool_.findings, offset)
        if offset is None:
            return np.ravel(self.model_.predict(X))
        if isinstance(self, StableClassifier):
            return np.asarray(self.classes_[self.predict_proba(X, offset).argmax(axis=1)])
        return np.ravel(predict(self.model_, OffsetRows.checked(X, offset), "values"))

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """Accuracy, or R² for regression. A model that was fitted with offsets needs them here."""
        measure = accuracy_score if isinstance(self, ClassifierMixin) else r2_score
        return float(measure(y, self.predict(X, offset), sample_weight=sample_weight))

    def _checked(self, y: Array) -> Array:
        return y

    def _recipe(self) -> Any:
        if self.model is None:
            return registry.scaled_default(isinstance(self, ClassifierMixin))
        return self.model

    def _example(self) -> Model:
        recipe = self._recipe()
        return recipe if hasattr(recipe, "fit") or not callable(recipe) else recipe(0)

    def __sklearn_clone__(self) -> Self:
        """The anchor is a fitted model, which cloning would make forget what it learnt."""
        params = self.get_params(deep=False)
        return type(self)(
            **{k: v if k == "anchor" else clone_unfitted(v) for k, v in params.items()}
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(example := self._example(), "__sklearn_tags__"):
            tags.input_tags = get_tags(example).input_tags
        return tags


class StableClassifier(ClassifierMixin, _Stable):  # type: ignore[misc]
    """One classifier, distilled from ``n`` runs, that changes less between retrains than they do.

    Args:
        model: A scikit-learn classifier or Pipeline, or a function from a seed to one. By default,
            an MLP on standardised columns.
        strategy: ``"distill"``, ``"central"`` (no further training), ``"ensemble"``, or ``"auto"``:
            the student, unless it is measurably worse than the central member.
        anchor: The fitted model in service. As few of its decisions change as accuracy allows.
        size: How many times more trees, or units in each layer, the student may have.
        threshold, positive: Decide for the positive class from this probability up.
        n_jobs, vary, checkpoint: As in ``train``.
        keep_order: Train on the rows as they come. By default they are put in a canonical order,
            so that the same rows in any order give the same model.

    Attributes:
        model_: The plain model to serve. It needs no seedwise.
        strategy_: The strategy that made it.
        result_: Why, with the student's fidelity and any findings.
        pool_: The members. Without a hold-out, their predictions are for synthetic rows.
    """

    def __init__(
        self,
        model: Model | Callable[[int], Model] | None = None,
        n: int = 12,
        strategy: str = "auto",
        anchor: Model | None = None,
        random_state: Any = 0,
        *,
        size: float = 1.0,
        threshold: float | None = None,
        positive: Label | None = None,
        metric: Metric | None = None,
        n_jobs: int | None = None,
        vary: str = "auto",
        keep_order: bool = False,
        checkpoint: Location | None = None,
    ) -> None:
        super().__init__(
            model,
            n,
            strategy,
            anchor,
            random_state,
            size=size,
            metric=metric,
            n_jobs=n_jobs,
            vary=vary,
            keep_order=keep_order,
            checkpoint=checkpoint,
        )
        self.threshold = threshold
        self.positive = positive

    score = _Stable.score

    @property
    def classes_(self) -> Array:
        return np.asarray(self.model_.classes_)

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any, offset: Any = None) -> Array:
        check_is_fitted(self)
        check_offset_given(self.pool_.findings, offset)
        if offset is None:
            return np.asarray(self.model_.predict_proba(X))
        return predict(self.model_, OffsetRows.checked(X, offset), "probabilities")

    def _checked(self, y: Array) -> Array:
        check_classification_targets(y)
        return y


class StableRegressor(RegressorMixin, _Stable):  # type: ignore[misc]
    """One regressor, distilled from ``n`` runs, that changes less between retrains than they do.

    The arguments and attributes are those of ``StableClassifier``.
    """

    score = _Stable.score
