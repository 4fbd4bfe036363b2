"""Distil a pool of estimators: the public call, and the distiller's back end for estimators."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from seedwise.core.containers import concat, is_table, row_count, take_rows
from seedwise.core.errors import InputError, NotDistillableError
from seedwise.core.labels import label_positions, sort_labels
from seedwise.core.offsets import OffsetRows, check_offset_given, without_offset
from seedwise.core.pool import Pool
from seedwise.core.results import Finding
from seedwise.core.samples import Samples, Split
from seedwise.core.seeds import derive_seed, isolate
from seedwise.core.types import Array, Features, Holdout, Kind, Label, Model, Predictor
from seedwise.learners.base.fitted import Unwrapped
from seedwise.learners.base.students import StudentFitter, TransferSet
from seedwise.learners.common.default_metric import metric_for, objective_of, unscored_finding
from seedwise.learners.common.obstacles import (
    BLOCKS_DISTILLATION,
    check_student_fitter,
    settings_to_unset,
)
from seedwise.learners.common.outputs import align_classes, is_module, predict_outputs
from seedwise.learners.registry import family_of, student_fitter_of
from seedwise.ship.distillation.anchor import Anchor
from seedwise.ship.distillation.distiller import (
    PROBE_ROWS,
    SHIFT_FRACTION,
    SHIP_CENTRAL,
    Distiller,
    holdout_squared_error,
)
from seedwise.ship.distillation.estimator_anchor import EstimatorAnchor
from seedwise.ship.distillation.inputs import DistillationInputs
from seedwise.ship.distillation.student import Student
from seedwise.ship.distillation.synthetic import MAX_CELLS
from seedwise.ship.ensembles.predictor import Combination
from seedwise.ship.ensembles.teacher import MeanVariance, Teacher, models_of
from seedwise.ship.selection.select import Selection, select
from seedwise.training.holdouts import holdout_samples

_MIN_SAMPLING_WEIGHT = 0.01  # The weight of a synthetic row whose class the model is sure of.
_SAMPLE_ROWS = 50


def distill(
    pool: Pool | Combination,
    X: Features,
    anchor: Predictor | None = None,
    *,
    unlabelled: Features | None = None,
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    holdout: Holdout | None = None,
    size: float = 1.0,
    seed: int = 0,
) -> Student:
    """Train one model, of the members' own class, to predict as their mean does.

    With an anchor, the student's targets are ``(1 - a) * mean + a * anchor``. The weight ``a`` is
    the largest, up to 0.85, at which they are expected to score about as a plain retrain does.

    Args:
        pool: Members with their models, as ``train`` returns them, or ``combine``'s weighting of
            them.
        X: The training rows. The student is fitted on these and on many synthetic rows like them.
        anchor: The fitted model in service, of any kind. The student changes as few of its
            decisions as accuracy allows.
        unlabelled: More rows like ``X``, on which the student is fitted too.
        sample_weight: One weight for each row of ``X``. The student is most faithful near the
            heavier rows.
        offset: One offset for each row of ``X``, if the members were fitted with offsets. The
            hold-out is then ``(X_val, y_val, offset_val)``.
        holdout: ``(X_val, y_val)`` or ``X_val``: rows that neither the pool nor the anchor was
            trained on. Fidelity is measured there, and with labels the scores are checked.
        size: How many times more trees, or units in each layer, the student may have.
        seed: Fixes the synthetic rows and the student's training.

    Returns:
        The student, with its fidelity to the pool. It is returned whatever its ``faults``.

    Raises:
        NotDistillableError: If the model, one of its settings or the form of the rows does not
            support distillation.
        ModelError: If a member raises an exception on the rows, or the student's ``fit`` does.
        InputError: If the pool has no models or holds PyTorch modules, if the anchor is unfitted
            or predicts other classes, or if an argument is out of range or does not match ``X``.

    Examples:
        >>> import seedwise as sw
        >>> from sklearn.datasets import make_classification
        >>> from sklearn.ensemble import GradientBoostingClassifier
        >>> X, y = make_classification(400, 5, flip_y=0.2, random_state=0)
        >>> model = GradientBoostingClassifier(n_estimators=10, subsample=0.5)
        >>> pool = sw.train(model, X[:300], y[:300], X[300:], n=4, n_jobs=1)
        >>> student = sw.distill(pool, X[:300], holdout=X[300:])
        >>> student.distance < student.member_distance
        True
    """
    pool, combination = (pool, None) if isinstance(pool, Pool) else (pool.pool, pool)
    check_distillable(pool)
    check_offset_given(pool.findings, offset)
    train = Samples(X, fit_params={"sample_weight": sample_weight, "offset": offset})
    held = None if holdout is None else holdout_samples(holdout, has_offset=offset is not None)
    if held is not None and pool.y is not None and np.array_equal(pool.y, held.y):
        held = replace(held, groups=pool.groups)  # The same labels mean the pool's own hold-out.
    inputs = DistillationInputs(Split(train, held), anchor, unlabelled, size, seed)
    with isolate(seed):
        selection = select(pool, among=None if combination is None else combination.models)
        return Distiller(EstimatorBackend(pool, selection, inputs, combination), anchor).distill()


def check_distillable(pool: Pool) -> None:
    if is_module(models_of(pool)[0]):
        raise InputError("The members are PyTorch modules.", "Use seedwise.torch.distill.")
    if pool.kind == "multilabel":
        raise NotDistillableError("Multi-label models cannot be distilled.", SHIP_CENTRAL)
    if len(pool.classes) == 1:
        raise NotDistillableError("There is one class, and so nothing to distil.", SHIP_CENTRAL)


def check_findings(findings: Iterable[Finding]) -> None:
    """Refuse members whose ``fit`` was given something that a student could not honour."""
    for finding in findings:
        if finding.code == BLOCKS_DISTILLATION:
            raise NotDistillableError(finding.message, f"{finding.advice} {SHIP_CENTRAL}")


class EstimatorBackend:
    """The ``Backend`` for fitted estimators. Its rows are in the form that they take as ``X``."""

    def __init__(
        self,
        pool: Pool,
        selection: Selection,
        inputs: DistillationInputs,
        combination: Combination | None = None,
    ) -> None:
        models = selection.healthy_models(pool) if combination is None else combination.models
        self.pool, self.name, self._inputs = pool, selection.name, inputs
        self.classes: Sequence[Label] = ()
        if pool.kind != "values":  # The central member may have missed a rare class.
            seen = {name: getattr(m, "classes_", pool.classes) for name, m in models.items()}
            self.name = max([selection.name, *models], key=lambda name: len(seen[name]))
            self.classes = sort_labels(label for labels in seen.values() for label in labels)
        self.member = models[self.name]
        aggregator = None if combination is None else combination.aggregator_for(self.classes)
        self._teacher = Teacher([*models.values()], self.classes, aggregator)
        self._member_alone = Teacher([self.member], self.classes)
        self._synthesiser = inputs.synthesiser
        # The real rows begin with the training rows, and end with any unlabelled ones.
        self._n_training = int((self._synthesiser.rows < inputs.split.train.size).sum())
        self._sample = self._first_rows(_SAMPLE_ROWS)
        self.probe = self._synthesiser.draw(PROBE_ROWS)
        self._held = inputs.split.holdout or Samples(None)
        self.holdout = self._held.inputs

    def predict(self, model: Model, rows: Any) -> Array:
        return predict_outputs(model, rows, self.classes)

    def predict_members(self, rows: Any) -> list[Array]:
        return [self.predict(model, rows) for model in self._teacher.models]

    def predict_pool(self, rows: Any, *, mean_only: bool = False) -> MeanVariance:
        return self._teacher.predict(rows, self._fitter.teachers_per_row if mean_only else None)

    def read_anchor(self, old: Model) -> Anchor | Finding:
        anchor = EstimatorAnchor.of(old, self.member, self._synthesiser.real, self.classes)
        if isinstance(anchor, Anchor) and anchor.can_start:
            return replace(anchor, can_start=self._obeys_settings(anchor.model))
        return anchor

    def training_rows(self) -> Any:
        return self._first_rows(self._n_training)

    def tables(self, rows: Any) -> list[Any]:
        """Rows without columns, such as documents, are represented by the member's features."""
        X = without_offset(rows)
        return [X if is_table(X) else Unwrapped.of(self.member).features(rows)]

    def extend_probe(self, shifted: Array) -> Any:
        return concat([self.probe, *self._rows_near(shifted, row_count(self.probe))])

    def fit_student(
        self, start: Model, targets: Callable[[Any], Array], anchor: Anchor | None, shifted: Array
    ) -> Model:
        parts = Unwrapped.of(start)
        X = self._transfer_rows(parts, anchor, shifted)
        outputs = targets(X)
        if self.classes:
            outputs = outputs[:, label_positions(np.asarray(start.classes_), self.classes)]
        anchored = anchor is not None and start is anchor.model
        transfer = TransferSet(
            start=parts.learner,
            X=parts.features(X),
            targets=parts.targets(outputs),
            real_rows=len(self._synthesiser.rows),
            seed=derive_seed(self._inputs.seed, 2),
            size=1.0 if anchored else self._inputs.size,
            anchored=anchored,
            shifted=len(shifted) > 0,
            training_rows=self._n_training,
            offset=X.offset if isinstance(X, OffsetRows) else None,
            removals=settings_to_unset(parts.learner),
            members=[Unwrapped.of(model).learner for model in self._teacher.models],
        )
        student = self._fitter.fit_student(transfer)
        if anchored and (names := family_of(student).for_rare_classes):
            # These settings follow the data, so the old model's may be out of date.
            current = Unwrapped.of(self.member).learner.get_params()
            student.set_params(**{name: current[name] for name in names})
        return parts.with_estimator(student)

    def size_limit(self) -> float | None:
        return self._inputs.size if self._fitter.refits else None

    def can_score(self) -> bool:
        labelled, has_groups = self._held.y is not None, self._held.groups is not None
        return labelled and not unscored_finding(self.member, self.pool.metric, has_groups)

    def holdout_pool(self, outputs: Sequence[Array]) -> Pool:
        pool, y = self.pool, np.asarray(self._held.y)
        kind: Kind = "probabilities" if self.classes else "values"
        predictions, classes = np.array(outputs), None
        if self.classes:  # The pool and the hold-out may have classes that no member has seen.
            classes = sort_labels([*pool.classes, *np.unique(y).tolist()])
            seen = np.array(self.classes, object)
            predictions = np.array([align_classes(p, seen, classes) for p in outputs])
        default = "accuracy" if pool.kind == "labels" else None
        metric = metric_for(self.member, pool.metric) or default
        result = Pool(predictions, y, kind, classes, groups=self._held.groups)
        return result.using(pool.threshold, pool.positive, metric)

    def squared_error(self) -> float:
        X, y = self._inputs.split.train.inputs, self._inputs.split.train.y
        if not objective_of(self.member).predicts_target:
            return 0.0
        if self.pool.target is None and y is not None:
            return float(np.square(self.predict(self.member, X)[:, 0] - y).mean())
        return holdout_squared_error(self.pool)

    @cached_property
    def _fitter(self) -> StudentFitter:
        check_findings(self.pool.findings)
        if (fitter := self._fitter_of(self.member)) is None:
            learner = type(Unwrapped.of(self.member).learner).__name__
            raise NotDistillableError(f"{learner} does not support distillation.", SHIP_CENTRAL)
        check_student_fitter(self.member, fitter, isinstance(self.probe, OffsetRows))
        return fitter

    def _fitter_of(self, model: Model) -> StudentFitter | None:
        parts = Unwrapped.of(model)
        return student_fitter_of(parts.learner, parts.features(self._sample))

    def _obeys_settings(self, old: Model) -> bool:
        """Whether a model of the member's recipe really keeps to the limits in its settings."""
        fitter = self._fitter_of(self.member)
        if fitter is None or self._fitter_of(old) is not fitter:
            return False
        X, before, now = self.training_rows(), Unwrapped.of(old), Unwrapped.of(self.member)
        return fitter.obeys(before.learner, before.features(X), now.learner, now.features(X))

    def _first_rows(self, count: int) -> Any:
        return take_rows(self._synthesiser.real, np.arange(min(count, len(self._synthesiser.rows))))

    def _transfer_rows(self, start: Unwrapped, anchor: Anchor | None, shifted: Array) -> Any:
        """The real rows, then as many synthetic ones as the family needs and memory allows."""
        count = self._fitter.synthetic_rows(len(self._synthesiser.rows), len(self.classes))
        encoded = start.features(self._sample)  # Encoding can make rows far wider.
        width = 1 if issparse(encoded) else max(1, math.prod(encoded.shape[1:]))
        count = min(count, MAX_CELLS // width)
        weigh = partial(self._sampling_weights, anchor) if self.classes else None
        synthetic = self._synthesiser.draw(count, weigh)
        return concat([self._synthesiser.real, synthetic, *self._rows_near(shifted, count)])

    def _rows_near(self, shifted: Array, other_rows: int) -> list[Any]:
        """Extra synthetic rows in shifted regions, which may be too small to learn otherwise."""
        count = max(1, round(SHIFT_FRACTION * other_rows))
        return [self._synthesiser.draw_near(shifted, count)] if len(shifted) else []

    def _sampling_weights(self, anchor: Anchor | None, X: Any) -> Array:
        """The chance that a class drawn from the member differs from another, or the anchor's."""
        own = self._member_alone.predict(X).mean
        other = anchor.own_outputs(X) if isinstance(anchor, EstimatorAnchor) else own
        return np.asarray(np.maximum(1 - (own * other).sum(axis=1), 0) + _MIN_SAMPLING_WEIGHT)
