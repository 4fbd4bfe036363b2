"""A pool made ready to teach: who teaches, on which rows, and what they say there."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import issparse

from seedwise.core.containers import concat, row_count, take_rows
from seedwise.core.labels import label_positions, sort_labels
from seedwise.core.offsets import OffsetRows
from seedwise.core.pool import Pool
from seedwise.core.results import Finding
from seedwise.core.types import Array, Label, Model
from seedwise.learners.base.fitted import Unwrapped
from seedwise.learners.base.students import StudentFitter, TransferSet
from seedwise.learners.common.default_metric import metric_for, objective_of, why_unscored
from seedwise.learners.common.obstacles import settings_to_unset
from seedwise.learners.common.outputs import predict_outputs
from seedwise.learners.registry import family_of, student_fitter_of
from seedwise.measure.scores import Scorer
from seedwise.ship.distillation.anchor import COSTS_SCORE, EASINGS, Anchor, Predicted
from seedwise.ship.distillation.fidelity import squared_distance
from seedwise.ship.distillation.inputs import DistillationInputs
from seedwise.ship.distillation.synthetic import MOST_CELLS
from seedwise.ship.ensembles.combination import Combination
from seedwise.ship.ensembles.teacher import Teacher
from seedwise.ship.selection.select import Selection

PROBE_ROWS = 2000

_CURIOSITY = 0.01  # The interest of a row on which the model is sure.
_TRIAL_ROWS = 50
_FOR_SHIFTS = 0.25  # Further rows where the data has changed, as a share of the other new ones.


class Distiller:
    """Everything that students of one pool share.

    Attributes:
        member: The member that a student starts from, and is measured against.
        probe: Typical new rows, to which no student is fitted.
        mean: The pool's answers on the probe.
        trial: The probe, and more rows wherever the data has changed since the anchor was trained.
        wanted: The pool's answers on those, after the anchor's pull.
    """

    def __init__(
        self,
        pool: Pool,
        selection: Selection,
        materials: DistillationInputs,
        combination: Combination | None = None,
    ) -> None:
        self.pool, self.materials = pool, materials
        healthy = selection.healthy_models(pool) if combination is None else combination.models
        self.classes: Sequence[Label] = ()
        self.name = selection.name
        if pool.kind != "values":  # A member may have missed a rare class.
            seen = {name: getattr(m, "classes_", pool.classes) for name, m in healthy.items()}
            self.name = max([selection.name, *healthy], key=lambda name: len(seen[name]))
            self.classes = sort_labels(label for labels in seen.values() for label in labels)
        self.member = healthy[self.name]
        mix = None if combination is None else combination.used(self.classes)
        self.teacher = Teacher(list(healthy.values()), self.classes, mix)
        self._alone = Teacher([self.member], self.classes)
        self.synthesiser = materials.synthesiser
        self.sample = take_rows(self.synthesiser.real, np.arange(min(_TRIAL_ROWS, self.real_rows)))
        self.probe = self.synthesiser.draw(PROBE_ROWS)
        self.mean, spread = self.teacher.predict(self.probe)
        self.anchor: Anchor | None = None
        self.findings: tuple[Finding, ...] = ()
        self.trial, self.wanted = self.probe, self.mean
        if materials.anchor is not None:
            self._anchor_to(materials.anchor, Predicted(self.probe, self.mean, spread))

    def _anchor_to(self, old: Model, typical: Predicted) -> None:
        found = Anchor.of(old, self.member, self.synthesiser.real, self.classes)
        if isinstance(found, Finding):
            self.findings = (found,)
            return
        found = replace(found, matches=found.matches and self._can_start_from(found.model))
        training = Predicted(self._training, *self.teacher.predict(self._training))
        self.anchor = self._checked(found.weighed(training, typical, self._loss))
        self.findings = self.anchor.findings
        if focus := self._where_changed(len(self.mean)):
            self.trial = concat([self.probe, *focus])
            typical = Predicted(self.trial, *self.teacher.predict(self.trial))
        self.wanted = self.anchor.blend(*typical)

    @property
    def real_rows(self) -> int:
        return row_count(self.synthesiser.real)

    @property
    def _training_rows(self) -> int:
        """How many of the real rows are training rows. They come before the unlabelled ones."""
        return int((self.synthesiser.rows < row_count(self.materials.X)).sum())

    @cached_property
    def _training(self) -> Any:
        return take_rows(self.synthesiser.real, np.arange(self._training_rows))

    def _where_changed(self, beside: int) -> list[Any]:
        """More new rows for the anchor's shifts, which may be too small to be learnt otherwise."""
        shifts = None if self.anchor is None else self.anchor.shifts
        if shifts is None or not shifts.found:
            return []
        return [self.synthesiser.near(shifts.rows, max(1, round(_FOR_SHIFTS * beside)))]

    def teaching(self, start: Model) -> StudentFitter | None:
        opened = Unwrapped.of(start)
        return student_fitter_of(opened.learner, opened.features(self.sample))

    def fit_student(
        self, start: Model, teaching: StudentFitter, teacher: Teacher, seed: int
    ) -> Model:
        """A model like ``start``, fitted to the teacher's answers on real and new rows."""
        opened = Unwrapped.of(start)
        seen = opened.features(self.sample)  # Encoding can make rows far wider.
        affordable = MOST_CELLS // max(1, math.prod(seen.shape[1:]) * (not issparse(seen)))
        count = min(teaching.rows(self.real_rows, len(self.classes)), affordable)
        made = self.synthesiser.draw(count, self._interest if self.classes else None)
        focus = self._where_changed(count)
        X = concat([self.synthesiser.real, made, *focus])
        mean, spread = teacher.predict(X, None if self.anchor else teaching.teachers_per_row)
        targets = self.anchor.blend(X, mean, spread) if self.anchor else mean
        if self.classes:
            targets = targets[:, label_positions(np.asarray(start.classes_), self.classes)]
        anchored = self.anchor is not None and start is self.anchor.model
        size = 1.0 if anchored else self.materials.size
        features, targets = opened.features(X), opened.targets(targets)
        lesson = TransferSet(
            opened.learner,
            features,
            targets,
            self.real_rows,
            seed,
            size,
            anchored,
            shifted=bool(focus),
            training=self._training_rows,
            offset=X.offset if isinstance(X, OffsetRows) else None,
            removals=settings_to_unset(opened.learner),
        )
        student = teaching.fit_student(lesson)
        if anchored and (names := family_of(student).for_rare_classes):  # These may have changed.
            own = Unwrapped.of(self.member).learner.get_params()
            student.set_params(**{name: own[name] for name in names})
        return opened.with_estimator(student)

    def _can_start_from(self, old: Model) -> bool:
        """Whether a model of the member's recipe really keeps to the limits in its settings."""
        opened, own, teaching = (
            Unwrapped.of(old),
            Unwrapped.of(self.member),
            self.teaching(self.member),
        )
        if teaching is None or self.teaching(old) is not teaching:
            return False
        X = self._training
        return teaching.obeys(opened.learner, opened.features(X), own.learner, own.features(X))

    def misses(self, model: Model) -> Array:
        """A model's squared distance from what is wanted, on each row of the trial."""
        return squared_distance(predict_outputs(model, self.trial, self.classes), self.wanted)

    def as_pool(self, outputs: Sequence[Array], y: Any = None) -> Pool:
        """Answers for the same rows as a pool, which decides and scores as the teachers' does."""
        kind, pool = "probabilities" if self.classes else "values", self.pool
        classes = (
            pool.classes if y is None else sort_labels([*pool.classes, *np.unique(y).tolist()])
        )
        wide = np.zeros((len(outputs), len(outputs[0]), len(classes) if self.classes else 1))
        columns = label_positions(np.array(self.classes, object), classes) if self.classes else [0]
        wide[..., columns] = outputs
        metric = metric_for(self.member, pool.metric) or (
            "accuracy" if pool.kind == "labels" else None
        )
        truth, groups = (None, None) if y is None else (np.asarray(y), self._holdout_groups)
        made = Pool(wide, truth, kind, classes or None, groups=groups)
        return made.using(pool.threshold, pool.positive, metric)

    def worse(self, first: Array, second: Array) -> bool:
        """Whether the first of two answers for the labelled hold-out scores measurably worse."""
        assert self.materials.holdout is not None
        scores = Scorer(self.as_pool([first, second], self.materials.holdout[1])).overall
        return not scores.against(1).tied[0]

    @property
    def labelled(self) -> bool:
        """Whether there is a hold-out on which predictions can be scored."""
        if self.materials.holdout is None or self.materials.holdout[1] is None:
            return False
        return not why_unscored(self.member, self.pool.metric, self._holdout_groups is not None)

    @property
    def _holdout_groups(self) -> Array | None:
        """The pool's own, where the hold-out has the same true answers and so is the pool's."""
        holdout, pool = self.materials.holdout, self.pool
        same = holdout is not None and pool.y is not None and np.array_equal(pool.y, holdout[1])
        return pool.groups if same else None

    @property
    def _loss(self) -> float:
        """The pool's squared loss: by its own account, or for regression where it is known."""
        if self.classes:
            return float(1 - np.square(self.mean).sum(axis=1).mean())
        if not objective_of(self.member).predicts_target:
            return 0.0
        if self.pool.target is not None:
            errors = self.pool.predictions.mean(axis=0) - self.pool.target
            return math.fsum(np.square(errors)) / len(errors)  # Exact, and so in any order.
        X, y = self.materials.X, self.materials.y
        return (
            0.0
            if y is None
            else float(np.square(predict_outputs(self.member, X, ())[:, 0] - y).mean())
        )

    def _checked(self, anchor: Anchor) -> Anchor:
        """The anchor, with less weight for as long as labelled rows show that it costs."""
        if not self.labelled:
            return anchor
        assert self.materials.holdout is not None
        X = self.materials.holdout[0]
        (mean, spread), plain = (
            self.teacher.predict(X),
            predict_outputs(self.member, X, self.classes),
        )
        for share in EASINGS:
            eased = replace(anchor, weight=share * anchor.weight)
            if not self.worse(eased.blend(X, mean, spread), plain):
                break
        if share == 1 or any(finding.code == "shift" for finding in anchor.findings):
            return eased
        return replace(eased, findings=(*eased.findings, COSTS_SCORE))

    def _interest(self, X: Any) -> Array:
        """The chance that two draws of a row's class differ: one of them the anchor's, if any."""
        own = self._alone.predict(X)[0]
        other = self.anchor.said(X) if self.anchor else own
        return np.asarray(np.maximum(1 - (own * other).sum(axis=1), 0) + _CURIOSITY)
