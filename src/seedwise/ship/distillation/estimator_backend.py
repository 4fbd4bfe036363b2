"""The distiller's back end for estimators."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from seedwise.core.containers import concat, is_table, row_count, take_rows
from seedwise.core.errors import NotDistillableError
from seedwise.core.labels import label_positions, sort_labels
from seedwise.core.offsets import OffsetRows, without_offset
from seedwise.core.pool import Pool
from seedwise.core.results import Finding
from seedwise.core.samples import Samples
from seedwise.core.seeds import derive_seed
from seedwise.core.types import Array, Kind, Label, Model
from seedwise.learners.base.fitted import Unwrapped, split_head
from seedwise.learners.base.identity import fingerprint
from seedwise.learners.base.students import SHIP_ANOTHER, StudentFitter, TransferSet
from seedwise.learners.common.default_metric import metric_for, objective_of, unscored_finding
from seedwise.learners.common.history import History
from seedwise.learners.common.obstacles import (
    BLOCKS_DISTILLATION,
    check_student_fitter,
    settings_to_unset,
)
from seedwise.learners.common.outputs import align_classes, predict_outputs
from seedwise.learners.registry import family_of, student_fitter_of
from seedwise.ship.distillation.anchor import Anchor
from seedwise.ship.distillation.backend import (
    PROBE_ROWS,
    SHIFT_FRACTION,
    Start,
    holdout_squared_error,
)
from seedwise.ship.distillation.budget import MeasuredLoss
from seedwise.ship.distillation.estimator_anchor import EstimatorAnchor
from seedwise.ship.distillation.inputs import DistillationInputs
from seedwise.ship.distillation.shifts import squared_distance
from seedwise.ship.distillation.student import ANCHOR, PLAIN
from seedwise.ship.distillation.synthetic import MAX_CELLS
from seedwise.ship.ensembles.predictor import Combination
from seedwise.ship.ensembles.teacher import Encoded, MeanVariance, Teacher
from seedwise.ship.selection.select import Selection

_MIN_SAMPLING_WEIGHT = 0.01  # The weight of a synthetic row whose class the model is sure of.


def check_findings(findings: Iterable[Finding]) -> None:
    """Refuse members whose ``fit`` was given something that a student could not honour."""
    for finding in findings:
        if finding.code == BLOCKS_DISTILLATION:
            raise NotDistillableError(finding.message, f"{finding.advice} {SHIP_ANOTHER}")


class Baseline(NamedTuple):
    """A plain fit, for a pool whose members have other settings than the user's.

    A student gets its settings, starts from it and is compared with it.

    Attributes:
        model: The plain fit.
        losses: Its cross-validated losses, and the teacher's.
        slack: The fraction of its loss that a student may safely lose against the teacher.
        teaches: Whether it is the teacher too, in place of the pool.
    """

    model: Model
    losses: MeasuredLoss
    slack: float = 0.0
    teaches: bool = False


def student_fitter_for(model: Model, rows: Any) -> StudentFitter:
    """How to fit a student of a fitted model, given a few rows. Raises if there is no way."""
    parts = Unwrapped.of(model)
    if (fitter := student_fitter_of(parts.learner, parts.features(rows))) is None:
        learner = type(parts.learner).__name__
        raise NotDistillableError(f"{learner} does not support distillation.", SHIP_ANOTHER)
    check_student_fitter(model, fitter, isinstance(rows, OffsetRows))
    return fitter


class EstimatorBackend:
    """The ``Backend`` for fitted estimators. Its rows are in the form that they take as ``X``."""

    def __init__(
        self,
        pool: Pool,
        selection: Selection,
        inputs: DistillationInputs,
        combination: Combination | None = None,
        baseline: Baseline | None = None,
    ) -> None:
        models = selection.healthy_models(pool) if combination is None else combination.models
        self.pool, self.name, self._inputs = pool, selection.name, inputs
        self.classes: Sequence[Label] = ()
        if pool.kind != "values":  # The central member may have missed a rare class.
            seen = {name: getattr(m, "classes_", pool.classes) for name, m in models.items()}
            self.name = max([selection.name, *models], key=lambda name: len(seen[name]))
            self.classes = sort_labels(label for labels in seen.values() for label in labels)
        self.member, self._baseline = models[self.name], baseline
        self._typical_member, self.measured_loss = Teacher([self.member], self.classes), None
        self.member_teaches = baseline is not None and baseline.teaches
        if baseline is not None:
            self.name, self.member, self.measured_loss = PLAIN, baseline.model, baseline.losses
        teachers = [self.member] if self.member_teaches else [*models.values()]
        aggregator = None if combination is None else combination.aggregator_for(self.classes)
        self._teacher = Teacher(teachers, self.classes, aggregator)
        self._member_alone = Teacher([self.member], self.classes)
        self._transfer: tuple[Any, Encoded] | None = None
        self._synthesiser = inputs.synthesiser
        # The real rows begin with the training rows, and end with any unlabelled ones.
        self._n_training = int((self._synthesiser.rows < inputs.split.train.size).sum())
        self._sample = inputs.first_rows
        self.probe = self._synthesiser.draw(PROBE_ROWS)
        self._held = inputs.split.holdout or Samples(None)
        self.holdout = self._held.inputs

    def predict(self, model: Model, rows: Any) -> Array:
        return predict_outputs(model, rows, self.classes)

    def predict_plain_fits(self, rows: Any) -> list[Array]:
        models = self._teacher.models if self._baseline is None else [self.member]
        return [self.predict(model, rows) for model in models]

    def predict_pool(self, rows: Any, *, mean_only: bool = False) -> MeanVariance:
        encoded = self._transfer[1] if self._transfer and rows is self._transfer[0] else None
        limit = self._fitter.teachers_per_row if mean_only else None
        mean, variance = self._teacher.predict(rows, limit, encoded)
        if self._baseline is not None and self._inputs.anchor is not None:
            # Plain retrains differ by about as much as the plain fit and the members do.
            other = self._typical_member if self.member_teaches else self._member_alone
            distance = squared_distance(other.predict(rows, None, encoded).mean, mean)
            variance = np.maximum(variance, distance)
        return MeanVariance(mean, variance)

    def read_anchor(self, old: Model) -> Anchor | Finding:
        anchor = EstimatorAnchor.of(
            old, self.member, self._synthesiser.real, self.classes, self._inputs.size
        )
        if isinstance(anchor, Anchor) and anchor.can_start:
            small_enough = History.of(anchor.model).size <= self._inputs.size
            return replace(anchor, can_start=small_enough and self._obeys_settings(anchor.model))
        return anchor

    def training_rows(self) -> Any:
        return take_rows(self._synthesiser.real, np.arange(self._n_training))

    def tables(self, rows: Any) -> list[Any]:
        """Rows without columns, such as documents, are represented by the member's features."""
        X = without_offset(rows)
        return [X if is_table(X) else Unwrapped.of(self.member).features(rows)]

    def extend_probe(self, shifted: Array) -> Any:
        return concat([self.probe, *self._rows_near(shifted, row_count(self.probe))])

    def transfer_rows(self, anchor: Anchor | None, shifted: Array) -> Any:
        """The real rows, then as many synthetic ones as the family needs and memory allows."""
        count = self._fitter.synthetic_rows(len(self._synthesiser.rows), len(self.classes))
        encoded = Unwrapped.of(self.member).features(self._sample)  # This can be far wider.
        width = 1 if issparse(encoded) else max(1, math.prod(encoded.shape[1:]))
        count = min(count, MAX_CELLS // width)
        weigh = partial(self._sampling_weights, anchor) if self.classes else None
        synthetic = self._synthesiser.draw(count, weigh)
        rows = concat([self._synthesiser.real, synthetic, *self._rows_near(shifted, count)])
        self._transfer = rows, Encoded.of(self.member, rows)
        return rows

    def fit_student(self, start: Start, X: Any, outputs: Array) -> Model:
        parts, anchored = Unwrapped.of(start.model), start.stays_near
        if self.classes:
            outputs = outputs[:, label_positions(np.asarray(start.model.classes_), self.classes)]
        transfer = TransferSet(
            start=parts.learner,
            X=self._features(start.model, X),
            targets=parts.targets(outputs),
            real_rows=len(self._synthesiser.rows),
            seed=derive_seed(self._inputs.seed, 2),
            size=1.0 if anchored else self._inputs.size,
            anchored=anchored,
            regrown=start.regrown,
            slack=self._baseline.slack if self._baseline else 0.0,
            training_rows=self._n_training,
            offset=X.offset if isinstance(X, OffsetRows) else None,
            removals=settings_to_unset(parts.learner),
            members=[Unwrapped.of(model).learner for model in self._teacher.models],
        )
        student = self._fitter.fit_student(transfer)
        if start.name == ANCHOR and (names := family_of(student).for_rare_classes):
            # These settings follow the data, so the old model's may be out of date.
            current = Unwrapped.of(self.member).learner.get_params()
            student.set_params(**{name: current[name] for name in names})
        return parts.with_estimator(student)

    def can_regrow(self) -> bool:
        return self._fitter.can_regrow(Unwrapped.of(self.member).learner)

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
        return student_fitter_for(self.member, self._sample)

    def _features(self, model: Model, X: Any) -> Any:
        """The transfer rows as this model's learner gets them. They are encoded only once."""
        head, last = split_head(model)
        if self._transfer is not None and fingerprint(head) == self._transfer[1].key:
            return Unwrapped.of(last).features(self._transfer[1].rows)
        return Unwrapped.of(model).features(X)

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

    def _rows_near(self, shifted: Array, other_rows: int) -> list[Any]:
        """Extra synthetic rows in shifted regions, which may be too small to learn otherwise."""
        count = max(1, round(SHIFT_FRACTION * other_rows))
        return [self._synthesiser.draw_near(shifted, count)] if len(shifted) else []

    def _sampling_weights(self, anchor: Anchor | None, X: Any) -> Array:
        """The chance that a class drawn from the member differs from another, or the anchor's."""
        own = self._typical_member.predict(X).mean
        other = anchor.own_outputs(X) if isinstance(anchor, EstimatorAnchor) else own
        return np.asarray(np.maximum(1 - (own * other).sum(axis=1), 0) + _MIN_SAMPLING_WEIGHT)
