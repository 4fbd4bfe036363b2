"""``fit_stable`` as a scikit-learn classifier and regressor."""

import warnings
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from seedwise.core.decisions import Scoring
from seedwise.core.errors import InputError
from seedwise.core.frames import to_cpu
from seedwise.core.offsets import check_offset_given, offset_parameter, with_offset
from seedwise.core.order import ORDER_KEPT
from seedwise.core.samples import Samples, Split
from seedwise.core.types import (
    Array,
    Features,
    Holdout,
    Label,
    Location,
    Metric,
    Model,
    Predictor,
    Recipe,
    Splitter,
)
from seedwise.learners import registry
from seedwise.learners.base.cloning import clone_unfitted
from seedwise.learners.base.fitted import with_threshold
from seedwise.learners.common.default_metric import objective_of
from seedwise.learners.common.outputs import predict
from seedwise.learners.common.positions import has_splitter, needs_row_order
from seedwise.ship.distillation.budget import DEFAULT_BUDGET
from seedwise.ship.result import Strategy
from seedwise.ship.stable import StableOptions, fit_stable
from seedwise.training.fitting import TrainingError
from seedwise.training.holdouts import ignores_order, is_splitter, make_split, training_samples
from seedwise.training.variation import Vary

_WARNINGS = ("anchor_unused", "distilling_failed", "member_failed")


def _split_rows(train: Samples, holdout: Any, model: Model, seed: int, canonical: bool) -> Split:
    """Make the split, where ``groups`` among the fit parameters may be meant for the hold-out."""
    if holdout is None:
        return Split(train)
    if is_splitter(holdout):
        if canonical and ignores_order(holdout):
            train = train.in_canonical_order()
        for_holdout, for_model = True, has_splitter(model)
    else:
        for_holdout = isinstance(holdout, tuple) and objective_of(model).ranks
        for_model = not for_holdout
    groups = train.fit_params.get("groups") if for_holdout else None
    params = {n: value for n, value in train.fit_params.items() if n != "groups" or for_model}
    return make_split(replace(train, fit_params=params), holdout, seed, groups=groups)


def _has_probabilities(stable: "_Stable") -> bool:
    model = stable.model_ if hasattr(stable, "model_") else stable._example()
    return hasattr(model, "predict_proba")


@dataclass(repr=False, eq=False)
class _Stable(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """The fields generate what scikit-learn requires: an ``__init__`` that only stores them."""

    model: Recipe | None = None
    n: int = 12
    strategy: Strategy = "auto"
    anchor: Predictor | None = None
    random_state: int | np.random.RandomState | None = 0
    _: KW_ONLY
    size: float = 1.0
    loss_budget: float = DEFAULT_BUDGET
    metric: Metric | None = None
    n_jobs: int | None = None
    vary: Vary = "auto"
    keep_order: bool = False
    checkpoint: Location | None = None

    def fit(
        self,
        X: Features,
        y: ArrayLike,
        *,
        unlabelled: Features | None = None,
        holdout: Holdout | Splitter | None = None,
        **fit_params: Any,
    ) -> Self:
        """Train the members on the rows that are not held out, and make the one model to ship.

        Args:
            X: The features of the training rows.
            y: Their targets.
            unlabelled: More rows like ``X``, for the student to learn on too.
            holdout: ``(X_val, y_val)``: other rows, which the anchor was not trained on either.
                They are optional. With them, each choice is also checked by its score. A
                scikit-learn splitter takes them from ``X``, by any ``groups`` among the fit
                parameters. With offsets among those, give ``(X_val, y_val, offset_val)``. For a
                ranker, give the queries of ``X_val`` as ``groups``.
            **fit_params: For each member's ``fit``. In a Pipeline, ``sample_weight`` is passed to
                the last step.

        Returns:
            This estimator, fitted.

        Raises:
            InputError: If the arguments do not fit together, or the strategy does not apply to the
                model. An error in the model's own ``fit`` is raised as it is.
        """
        rows, targets, unlabelled = to_cpu((X, y, unlabelled))
        if issparse(rows):
            rows = rows.tocsr()
        elif not (hasattr(rows, "shape") or isinstance(rows, list)):
            rows = np.asarray(rows)
        rows, targets = validate_data(self, rows, targets, skip_check_array=True)
        targets, example = column_or_1d(targets, warn=True), self._example()
        if isinstance(self, ClassifierMixin):
            check_classification_targets(targets)
        weights = fit_params.pop("sample_weight", None)
        train = training_samples(example, rows, targets, fit_params, weights)
        options = self._options(unlabelled)
        if offset_parameter(fit_params) and options.scoring.threshold is not None:
            raise InputError(
                "A model with a threshold built into it cannot be given offsets.",
                "Leave the threshold out, and cut predict_proba(X, offset=...) yourself.",
            )
        canonical = not (self.keep_order or needs_row_order(example))
        split = _split_rows(train, holdout, example, options.seed, canonical)
        try:
            stable = fit_stable(self._recipe(), split, options)
        except TrainingError as error:  # Callers of an estimator expect the model's own errors.
            raise error.__cause__ or error from None

        findings = [*stable.result.findings, *stable.pool.findings]
        if not canonical and not self.keep_order:
            findings.append(ORDER_KEPT)
        for finding in findings:
            if finding.code in _WARNINGS:
                warnings.warn(str(finding), stacklevel=2)
        self.pool_ = stable.pool
        self.result_ = replace(stable.result, findings=tuple(findings))
        self.strategy_ = self.result_.strategy
        self.model_: Model = with_threshold(self.result_.model, self.pool_.decision_rule)
        return self

    def predict(self, X: Features, offset: ArrayLike | None = None) -> Array:
        """Predict with the shipped model.

        Args:
            X: The rows to predict.
            offset: Each row's offset. It is needed if the model was fitted with offsets.

        Returns:
            A class or a value for each row.
        """
        check_is_fitted(self)
        check_offset_given(self.pool_.findings, offset)
        if offset is None:
            return np.ravel(self.model_.predict(X))
        if isinstance(self, StableClassifier):
            return np.asarray(self.classes_[self.predict_proba(X, offset).argmax(axis=1)])
        return np.ravel(predict(self.model_, with_offset(X, offset), "values"))

    def score(
        self,
        X: Features,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> float:
        """Score the shipped model.

        Args:
            X: The rows to predict.
            y: Their true targets.
            sample_weight: A weight for each row.
            offset: Each row's offset. It is needed if the model was fitted with offsets.

        Returns:
            The accuracy, or for regression R².
        """
        measure = accuracy_score if isinstance(self, ClassifierMixin) else r2_score
        return float(measure(y, self.predict(X, offset), sample_weight=sample_weight))

    def _options(self, unlabelled: Features | None) -> StableOptions:
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        return StableOptions(
            n=self.n,
            vary=self.vary,
            seed=int(seed),
            n_jobs=self.n_jobs,
            checkpoint=self.checkpoint,
            scoring=Scoring(*(getattr(self, name, None) for name in Scoring._fields)),
            strategy=self.strategy,
            size=self.size,
            anchor=self.anchor,
            loss_budget=self.loss_budget,
            unlabelled=unlabelled,
            keep_order=self.keep_order,
        )

    def _recipe(self) -> Any:
        if self.model is None:
            return registry.scaled_default(isinstance(self, ClassifierMixin))
        return self.model

    def _example(self) -> Model:
        recipe = self._recipe()
        return recipe if hasattr(recipe, "fit") or not callable(recipe) else recipe(0)

    def __sklearn_clone__(self) -> Self:
        """Keep the anchor as it is, since a clone of it would be unfitted."""
        params = self.get_params(deep=False)
        return type(self)(
            **{k: v if k == "anchor" else clone_unfitted(v) for k, v in params.items()}
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(example := self._example(), "__sklearn_tags__"):
            tags.input_tags = get_tags(example).input_tags
        return tags


@dataclass(repr=False, eq=False, kw_only=True)
class StableClassifier(ClassifierMixin, _Stable):  # type: ignore[misc]
    """One classifier that changes less between retrains than a plain fit, and scores no worse.

    Args:
        model: A scikit-learn classifier or Pipeline, or a function from a seed to one. The default
            is an MLP on standardised columns.
        n: The number of members in the teacher, or in the pool.
        strategy: What to ship. ``"auto"`` is the steadiest candidate that scores no worse than a
            plain fit in cross-validation, or else that plain fit. Its candidates are
            ``"regularise"``, one fit with steadier settings; ``"distill"``, the student of a
            teacher with such settings; and if ``size`` allows, ``"merge"``, that teacher as one
            native XGBoost, LightGBM or CatBoost model. ``"central"`` is the most typical of ``n``
            runs of the model as it is, and ``"ensemble"`` is all of those runs.
        anchor: The fitted model in service. Its predictions change as little as the budget allows.
        random_state: Fixes the members and the student.
        size: How many times more trees, or units in each layer, the shipped model may have. With
            ``"merge"``, the default of 1 sets no limit.
        loss_budget: With an anchor, the fraction by which the loss may exceed a plain retrain's.
        metric: A score that may not get measurably worse. The default is the model's own loss.
        n_jobs: The number of cores to use, as in ``train``. The model is the same for any value.
        vary: What differs between the members, as in ``train``. With any value but ``"auto"`` they
            keep the model's own settings, and nothing is cross-validated.
        keep_order: Train on the rows as they come. By default they are put in a canonical order,
            so that the same rows in any order give the same model.
        checkpoint: A folder that keeps each member as it finishes, as in ``train``.
        threshold: The probability from which the positive class is decided. It is built into
            ``model_``.
        positive: The positive class. Of two classes, the default is the one that sorts last.

    Attributes:
        model_ (Model): The plain model to serve. It needs no seedwise.
        strategy_ (str): The strategy that made it, or ``"plain"``.
        result_ (StrategyResult): Why it was chosen, with the candidates and any findings.
        pool_ (Pool): The members, which as a teacher may have steadier settings than the model.
            Without a hold-out, their predictions are for synthetic rows.

    Examples:
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.ensemble import RandomForestClassifier
        >>> X, y = load_iris(return_X_y=True)
        >>> stable = StableClassifier(RandomForestClassifier(5), n=3, strategy="central").fit(X, y)
        >>> type(stable.model_).__name__, stable.predict(X[:2]).tolist()
        ('RandomForestClassifier', [0, 0])
    """

    threshold: float | None = None
    positive: Label | None = None

    score = _Stable.score  # The mixin's method would take precedence, and has no offset.

    @property
    def classes_(self) -> Array:
        return np.asarray(self.model_.classes_)

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Features, offset: ArrayLike | None = None) -> Array:
        """Predict probabilities with the shipped model.

        Args:
            X: The rows to predict.
            offset: Each row's offset. It is needed if the model was fitted with offsets.

        Returns:
            An array of rows x classes, in the order of ``classes_``.
        """
        check_is_fitted(self)
        check_offset_given(self.pool_.findings, offset)
        if offset is None:
            return np.asarray(self.model_.predict_proba(X))
        return predict(self.model_, with_offset(X, offset), "probabilities")


class StableRegressor(RegressorMixin, _Stable):  # type: ignore[misc]
    """One regressor that changes less between retrains than a plain fit, and scores no worse.

    Args:
        model: A scikit-learn regressor or Pipeline, or a function from a seed to one. The default
            is an MLP on standardised columns.
        n: The number of members in the teacher, or in the pool.
        strategy: What to ship. ``"auto"`` is the steadiest candidate that scores no worse than a
            plain fit in cross-validation, or else that plain fit. Its candidates are
            ``"regularise"``, one fit with steadier settings; ``"distill"``, the student of a
            teacher with such settings; and if ``size`` allows, ``"merge"``, that teacher as one
            native XGBoost, LightGBM or CatBoost model. ``"central"`` is the most typical of ``n``
            runs of the model as it is, and ``"ensemble"`` is all of those runs.
        anchor: The fitted model in service. Its predictions change as little as the budget allows.
        random_state: Fixes the members and the student.
        size: How many times more trees, or units in each layer, the shipped model may have. With
            ``"merge"``, the default of 1 sets no limit.
        loss_budget: With an anchor, the fraction by which the loss may exceed a plain retrain's.
        metric: A score that may not get measurably worse. The default is the model's own loss.
        n_jobs: The number of cores to use, as in ``train``. The model is the same for any value.
        vary: What differs between the members, as in ``train``. With any value but ``"auto"`` they
            keep the model's own settings, and nothing is cross-validated.
        keep_order: Train on the rows as they come. By default they are put in a canonical order,
            so that the same rows in any order give the same model.
        checkpoint: A folder that keeps each member as it finishes, as in ``train``.

    Attributes:
        model_ (Model): The plain model to serve. It needs no seedwise.
        strategy_ (str): The strategy that made it, or ``"plain"``.
        result_ (StrategyResult): Why it was chosen, with the candidates and any findings.
        pool_ (Pool): The members, which as a teacher may have steadier settings than the model.
            Without a hold-out, their predictions are for synthetic rows.
    """

    score = _Stable.score  # The mixin's method would take precedence, and has no offset.
