"""The rules of distillation, which are the same for estimators and for PyTorch modules.

Whatever depends on the kind of model is left to a ``Backend``. Throughout, a model's outputs are
an array of rows x classes of probabilities, or of rows x 1 of regression values.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

from seedwise.core.confidence import margin, standard_error
from seedwise.core.pool import Pool
from seedwise.core.results import Finding
from seedwise.core.types import Array, Label, Model
from seedwise.measure.scores import Scorer
from seedwise.ship.distillation.anchor import Anchor, AnchorBlend, Rows
from seedwise.ship.distillation.serving import serving_cost
from seedwise.ship.distillation.shifts import PairedOutputs, squared_distance
from seedwise.ship.distillation.student import Student, fidelity
from seedwise.ship.ensembles.teacher import MeanVariance

PROBE_ROWS = 2000
SHIFT_FRACTION = 0.25  # The extra synthetic rows in shifted regions, as a fraction of the others.
SHIP_CENTRAL = "Ship the central member, or the ensemble."

# A student that starts from the old model is accepted outright if its distance from the targets is
# at most this fraction of the central member's.
_NEAR_ENOUGH = 0.25
_SIZE_TOLERANCE = 1.5

_NOT_CLOSER = Finding(
    "not_closer", "The student is no closer to the pool than the central member.", SHIP_CENTRAL
)
_SCORES_WORSE = Finding(
    "scores_worse", "The student scores measurably worse than the central member.", SHIP_CENTRAL
)
_LARGER = Finding(
    "larger", "The student came out larger than was allowed.", "Allow a larger size, if you can."
)
_OTHER_RECIPE = Finding(
    "other_recipe",
    "The old model has other steps, layers, settings or column order, so the student learnt from "
    "it but could not start from it.",
    "More decisions change than with an unchanged recipe.",
)


class Backend(Protocol):
    """A pool of one kind of model, with the rows to distil it on.

    Attributes:
        pool: The members, and their predictions for their own hold-out.
        name: The central member's name.
        member: The central member, which a student starts from and is compared with.
        classes: The label of each column of the outputs. Empty for regression.
        probe: Typical synthetic rows, to which no student is fitted.
        holdout: Real rows that no model was trained on, or None.
    """

    pool: Pool
    name: str
    member: Model
    classes: Sequence[Label]
    probe: Rows
    holdout: Rows | None

    def predict(self, model: Model, rows: Rows) -> Array:
        """One model's outputs."""

    def predict_members(self, rows: Rows) -> list[Array]:
        """The outputs of each member of the teacher."""

    def predict_pool(self, rows: Rows, *, mean_only: bool = False) -> MeanVariance:
        """The teacher's outputs. With ``mean_only``, each row may use only some members."""

    def read_anchor(self, old: Model) -> Anchor | Finding:
        """The old model as an anchor, or a finding that says why it cannot be one."""

    def training_rows(self) -> Rows:
        """The real training rows among which shifts are sought."""

    def tables(self, rows: Rows) -> Iterable[Any]:
        """The rows in one or more blocks, with the columns by which a segment may be defined."""

    def extend_probe(self, shifted: Array) -> Rows:
        """The probe, and more synthetic rows near the training rows with these indices."""

    def fit_student(
        self, start: Model, targets: Callable[[Rows], Array], anchor: Anchor | None, shifted: Array
    ) -> Model:
        """Fit a copy of ``start`` on real and synthetic rows, with more of them near shifts."""

    def size_limit(self) -> float | None:
        """The size allowed, relative to the member, for a student that is fitted from scratch.

        None if the student's structure is fixed by its start.
        """

    def can_score(self) -> bool:
        """Whether predictions for the hold-out can be scored against its labels."""

    def holdout_pool(self, outputs: Sequence[Array]) -> Pool:
        """Outputs for the hold-out as a labelled pool, which is scored as ``pool`` is."""

    def squared_error(self) -> float:
        """For regression, the pool's mean squared error. Zero if it is not known."""


class Distiller:
    """Sets the targets, chooses where a student starts, and checks the student for faults.

    Attributes:
        anchor: The old model, if there is one and it can be used.
        findings: What was found out about the old model.
    """

    def __init__(self, backend: Backend, old: Model | None) -> None:
        self._backend, self._on_probe = backend, backend.predict_pool(backend.probe)
        anchor = None if old is None else backend.read_anchor(old)
        self.anchor = anchor if isinstance(anchor, Anchor) else None
        self.findings: tuple[Finding, ...] = (anchor,) if isinstance(anchor, Finding) else ()
        self._blend = None
        if self.anchor is not None:
            self._blend = self._fit_blend()
            self.findings = (*self.anchor.findings, *self._blend.findings)
        self._shifted = np.zeros(0, int) if self._blend is None else self._blend.shifts.rows
        self._validation, self._validation_targets = self._validation_set()

    def distill(self) -> Student:
        """Fit the student, and measure it beside the central member."""
        backend, size_limit = self._backend, self._backend.size_limit()
        baseline = self.target_distances(backend.member)
        start, model, distances = self._fit_from_best_start(baseline.mean())
        rows = backend.probe if backend.holdout is None else backend.holdout
        mean = (self._on_probe if backend.holdout is None else self._on_holdout).mean
        own, member = backend.predict(model, rows), backend.predict(backend.member, rows)
        own_fidelity, interval = fidelity(backend.pool, backend.classes, own, mean)
        cost = serving_cost(model, backend.member, lambda m: backend.predict(m, backend.probe))
        checks = {
            _NOT_CLOSER: _not_closer(distances - baseline, size_limit is not None),
            _SCORES_WORSE: backend.can_score() and self._scores_worse(own, [member]),
            _LARGER: cost.bytes_ratio > _SIZE_TOLERANCE * (size_limit or math.inf),
        }
        faults = tuple(fault for fault, failed in checks.items() if failed)
        findings = self.findings
        if self.anchor and not self.anchor.can_start and size_limit is None:
            findings = findings or (_OTHER_RECIPE,)
        return Student(
            model=model,
            fidelity=own_fidelity,
            distance=float(squared_distance(own, mean).mean()),
            member_fidelity=fidelity(backend.pool, backend.classes, member, mean)[0],
            member_distance=float(squared_distance(member, mean).mean()),
            decides=bool(backend.classes),
            rows=len(mean),
            synthetic=backend.holdout is None,
            start=start,
            anchor_weight=None if self._blend is None else self._blend.weight,
            cost=cost,
            faults=faults,
            intervals={"fidelity": interval},
            findings=(*findings, *faults),
        )

    def target_distances(self, model: Model) -> Array:
        """A model's squared distance from the targets, on each of some rows that are not fitted."""
        outputs = self._backend.predict(model, self._validation)
        return squared_distance(outputs, self._validation_targets)

    def _fit_from_best_start(self, baseline: float) -> tuple[str, Model, Array]:
        """Start from the old model where possible, unless the central member does better."""
        backend, students = self._backend, []
        starts = [(backend.name, backend.member)]
        if self.anchor is not None and self.anchor.can_start:
            starts.insert(0, ("anchor", self.anchor.model))
        for name, start in starts:
            model = backend.fit_student(start, self._targets, self.anchor, self._shifted)
            students.append((name, model, distances := self.target_distances(model)))
            if distances.mean() <= _NEAR_ENOUGH * baseline:
                break
        return min(students, key=lambda student: student[2].mean())

    def _targets(self, rows: Rows) -> Array:
        if self._blend is None:
            return self._backend.predict_pool(rows, mean_only=True).mean
        return self._blend.targets(self._compare(rows))

    def _validation_set(self) -> tuple[Rows, Array]:
        """The probe, with more rows in any shifted regions, and the targets on those rows."""
        backend = self._backend
        if self._blend is None:
            return backend.probe, self._on_probe.mean
        if not len(self._shifted):
            return backend.probe, self._blend.targets(self._compare(backend.probe, self._on_probe))
        rows = backend.extend_probe(self._shifted)
        return rows, self._targets(rows)

    def _fit_blend(self) -> AnchorBlend:
        backend = self._backend
        training = self._compare(backend.training_rows())
        probe = self._compare(backend.probe, self._on_probe)
        blend = AnchorBlend.fit(training, probe, self._pool_loss(), backend.classes)
        if not backend.can_score():
            return blend
        holdout = self._compare(backend.holdout, self._on_holdout)
        # The central member is no fair baseline, since it was often selected on this hold-out.
        members = backend.predict_members(backend.holdout)
        return blend.back_off(holdout, lambda targets: self._scores_worse(targets, members))

    def _compare(self, rows: Rows, pool: MeanVariance | None = None) -> PairedOutputs:
        assert self.anchor is not None
        mean, variance = pool or self._backend.predict_pool(rows)
        old = self.anchor.predict(rows, mean)
        return PairedOutputs(partial(self._backend.tables, rows), old, mean, variance)

    def _pool_loss(self) -> float:
        """The pool's squared loss. A classifier's is what its own probabilities imply."""
        kind, mean = self._backend.pool.kind, self._on_probe.mean
        if kind == "values":
            return self._backend.squared_error()
        if kind == "multilabel":
            return float((mean * (1 - mean)).sum(axis=1).mean())
        return float(1 - np.square(mean).sum(axis=1).mean())

    @cached_property
    def _on_holdout(self) -> MeanVariance:
        return self._backend.predict_pool(self._backend.holdout)

    def _scores_worse(self, outputs: Array, others: Sequence[Array]) -> bool:
        """Whether hold-out outputs score measurably worse than the others do on average."""
        scores = Scorer(self._backend.holdout_pool([outputs, *others])).overall
        values, parts = (np.array([a[0], a[1:].mean(0)]) for a in (scores.values, scores.parts))
        return not replace(scores, values=values, parts=parts).against(1).tied[0]


def _not_closer(excess: Array, from_scratch: bool) -> bool:
    """Whether the student is no closer to its targets than the central member is.

    A student that is fitted from scratch is less reliable, so its gain must be significant.
    """
    uncertainty = margin(float(standard_error(excess)), len(excess)) if from_scratch else 0
    return not excess.mean() + uncertainty < 0


def holdout_squared_error(pool: Pool) -> float:
    """The mean squared error of a regression pool's mean. Zero if its hold-out has no labels."""
    if pool.target is None:
        return 0.0
    errors = pool.predictions.mean(axis=0) - pool.target
    return math.fsum(np.square(errors)) / len(errors)  # An exact sum ignores the rows' order.
