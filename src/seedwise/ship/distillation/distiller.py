"""The rules of distillation, which are the same for estimators and for PyTorch modules.

Whatever depends on the kind of model is left to a ``Backend``.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from seedwise.core.confidence import margin, standard_error
from seedwise.core.decisions import DecisionRule
from seedwise.core.results import Finding, Table
from seedwise.core.types import Array, Model
from seedwise.display.text import percent
from seedwise.learners.base.students import SHIP_ANOTHER
from seedwise.measure.scores import Scorer
from seedwise.ship.distillation.anchor import WEIGHTS, Anchor, AnchorBlend, Rows
from seedwise.ship.distillation.anchoring import Anchoring
from seedwise.ship.distillation.backend import Backend, Start
from seedwise.ship.distillation.budget import LossBudget
from seedwise.ship.distillation.serving import serving_cost
from seedwise.ship.distillation.shifts import PairedOutputs, squared_distance
from seedwise.ship.distillation.student import ANCHOR, PLAIN, Student, fidelity
from seedwise.ship.ensembles.teacher import MeanVariance

OVER_BUDGET = "over_budget"

_SIZE_TOLERANCE = 1.5
_REGROWN = 0.3  # The fraction of an anchor's trees to grow anew, where they cannot all be kept.
_FITS_FOR_A_START = 3

_NOT_CLOSER = Finding(
    "not_closer", "The student is no closer to the pool than a single fit is.", SHIP_ANOTHER
)
_SCORES_WORSE = Finding(
    "scores_worse",
    "On the hold-out, the student scores measurably worse than a single fit.",
    SHIP_ANOTHER,
)
_LARGER = Finding(
    "larger", "The student came out larger than was allowed.", "Allow a larger size, if you can."
)
_OTHER_RECIPE = Finding(
    "other_recipe",
    "The old model has another class, or other steps, layers, settings or column order, or is "
    "larger than the new one may be, so the student learnt from it but could not start from it.",
    "More decisions change than with an unchanged recipe.",
)


class _FittedStudent(NamedTuple):
    """A student, the rule that made its targets, and with an anchor, its excess loss."""

    start: Start
    blend: AnchorBlend | None
    model: Model
    excess: float


class Distiller:
    """Sets the targets, chooses where a student starts, and checks the student for faults.

    Attributes:
        anchor: The old model, if there is one and it can be used.
        findings: What was found out about the old model.
    """

    def __init__(self, backend: Backend, old: Model | None, loss_budget: float) -> None:
        self._backend, self._on_probe, pool = (
            backend,
            backend.predict_pool(backend.probe),
            backend.pool,
        )
        self._predicted: dict[tuple[int, int], tuple[Model, Rows, Array]] = {}
        self._loss_budget = loss_budget
        positive = pool.positive if pool.positive in backend.classes else None
        self._decide = DecisionRule(pool.kind, backend.classes, pool.threshold, positive)
        anchor = None if old is None else backend.read_anchor(old)
        self.anchor = anchor if isinstance(anchor, Anchor) else None
        self.findings: tuple[Finding, ...] = (anchor,) if isinstance(anchor, Finding) else ()
        self._blend = None
        if self.anchor is not None:
            self._blend = self._fit_blend()
            self.findings = (*self.anchor.findings, *self._blend.findings)
        self._shifted = np.zeros(0, int) if self._blend is None else self._blend.shifts.rows

    def distill(self) -> Student:
        """Fit the student, and measure it beside the back end's member."""
        backend, size_limit = self._backend, self._backend.size_limit()
        trial = self._fit_student() if self._blend is None else self._fit_within_budget(self._blend)
        model, self._blend = trial.model, trial.blend
        rows = backend.probe if backend.holdout is None else backend.holdout
        teacher = self._on_probe if backend.holdout is None else self._on_holdout
        own, member = self._predict(model, rows), self._predict(backend.member, rows)
        own_fidelity, interval = fidelity(self._decide, own, teacher.mean)
        cost = serving_cost(model, backend.member, lambda m: backend.predict(m, backend.probe))
        distances = self.target_distances(model) - self.target_distances(backend.member)
        checks = {
            _NOT_CLOSER: _not_closer(distances, size_limit is not None),
            _SCORES_WORSE: backend.can_score() and self._scores_worse(own, [member]),
            _LARGER: cost.bytes_ratio > _SIZE_TOLERANCE * (size_limit or math.inf),
        }
        faults = tuple(fault for fault, failed in checks.items() if failed)
        findings, anchoring = self.findings, None
        if self.anchor is not None:
            anchoring = self._anchoring(trial, own, rows, teacher)
            if not (self.anchor.can_start or self.anchor.findings) and size_limit is None:
                findings += (_OTHER_RECIPE,)
            if trial.excess > self._budget.allowed:
                faults += (_over_budget(anchoring),)
        return Student(
            model=model,
            fidelity=own_fidelity,
            distance=float(squared_distance(own, teacher.mean).mean()),
            member_fidelity=fidelity(self._decide, member, teacher.mean)[0],
            member_distance=float(squared_distance(member, teacher.mean).mean()),
            baseline="a plain fit" if backend.name == PLAIN else "the central member",
            decides=bool(backend.classes),
            rows=len(own),
            synthetic=backend.holdout is None,
            start=trial.start.name,
            anchor_weight=None if trial.blend is None else trial.blend.weight,
            anchoring=anchoring,
            cost=cost,
            faults=faults,
            intervals={"fidelity": interval},
            findings=(*findings, *faults),
        )

    def target_distances(self, model: Model) -> Array:
        """A model's squared distance from the targets, on each of some rows that are not fitted."""
        if self._blend is None:
            rows, targets = self._backend.probe, self._on_probe.mean
        else:
            rows, targets = self._validation[0], self._blend.targets(self._validation[1])
        return squared_distance(self._predict(model, rows), targets)

    def excess_loss(self, model: Model) -> float:
        """The fraction by which a student's loss is expected to exceed a plain retrain's."""
        return self._budget.excess(self._predict(model, self._backend.probe))

    def _fit_student(self) -> _FittedStudent:
        backend = self._backend
        start, rows = (
            Start(backend.name, backend.member),
            backend.transfer_rows(None, self._shifted),
        )
        model = backend.fit_student(start, rows, backend.predict_pool(rows, mean_only=True).mean)
        return _FittedStudent(start, None, model, math.nan)

    def _fit_within_budget(self, blend: AnchorBlend) -> _FittedStudent:
        """Keep as much of the old model as the budget allows: all its trees, most, or none."""
        backend, budget, trials = self._backend, self._budget, list[_FittedStudent]()
        rows = backend.transfer_rows(self.anchor, self._shifted)
        transfer, probe = self._compare(rows), self._paired_probe
        for start, least_share in self._starts():
            own = blend
            for _ in range(_FITS_FOR_A_START):
                model = backend.fit_student(start, rows, own.targets(transfer))
                excess = self.excess_loss(model)
                trials.append(_FittedStudent(start, own, model, excess))
                if excess <= budget.allowed:
                    return trials[-1]
                # A student cannot follow its targets exactly, so they must cost less than they do.
                wanted = budget.excess(own.targets(probe)) - 1.5 * (excess - budget.allowed)
                lower = own.within(budget, probe, wanted)
                if not least_share * blend.weight <= lower.weight < own.weight:
                    break
                own = lower
        return min(trials, key=lambda trial: trial.excess)

    def _starts(self) -> list[tuple[Start, float]]:
        """Each start in turn, with the share of the old model's weight that it must allow."""
        backend, starts = self._backend, []
        if self.anchor is not None and self.anchor.can_start:
            whole, in_part = (
                Start(ANCHOR, self.anchor.model, True, share) for share in (0, _REGROWN)
            )
            # After a shift, the old splits may not separate the rows that have changed.
            if backend.can_regrow() and not len(self._shifted):
                starts.append((whole, 0.85))
            starts.append((in_part if backend.can_regrow() else whole, 0.25))
        return [*starts, (Start(backend.name, backend.member, backend.member_teaches), 0.0)]

    def _anchoring(
        self, trial: _FittedStudent, own: Array, rows: Rows, teacher: MeanVariance
    ) -> Anchoring:
        assert trial.blend is not None
        shown, typical, decide = self._compare(rows, teacher), self._paired_probe, self._decide

        def change(outputs: Array) -> float:
            if not decide.decides:
                return float(np.abs(outputs - shown.old).mean())
            return float((decide(outputs) != decide(shown.old)).reshape(len(own), -1).any(1).mean())

        plain = float(np.mean([*map(change, self._backend.predict_plain_fits(rows))]))
        paid = [self._budget.excess(targets) for targets in trial.blend.curve(typical)]
        changes = [*map(change, trial.blend.curve(shown))]
        return Anchoring(
            loss_budget=self._budget.allowed,
            loss_paid=trial.excess,
            flips_saved=1 - change(own) / plain if plain else 0.0,
            change=change(own),
            plain_change=plain,
            decides=decide.decides,
            synthetic=self._backend.holdout is None,
            weight=trial.blend.weight,
            curve=Table({"weight": WEIGHTS, "change": changes, "loss_paid": paid}),
        )

    def _fit_blend(self) -> AnchorBlend:
        backend = self._backend
        training = self._compare(backend.training_rows())
        blend = AnchorBlend.fit(training, self._paired_probe, self._budget, self._decide)
        if not backend.can_score():
            return blend
        holdout = self._compare(backend.holdout, self._on_holdout)
        # The central member is no fair baseline, since it was often selected on this hold-out.
        plain = backend.predict_plain_fits(backend.holdout)
        return blend.back_off(holdout, lambda targets: self._scores_worse(targets, plain))

    def _predict(self, model: Model, rows: Rows) -> Array:
        """Each model predicts each set of rows only once. Holding them keeps their ids unique."""
        if (key := (id(model), id(rows))) not in self._predicted:
            self._predicted[key] = model, rows, self._backend.predict(model, rows)
        return self._predicted[key][2]

    def _compare(self, rows: Rows, pool: MeanVariance | None = None) -> PairedOutputs:
        assert self.anchor is not None
        mean, variance = pool or self._backend.predict_pool(rows)
        old = self.anchor.predict(rows, mean)
        paired = PairedOutputs(partial(self._backend.tables, rows), old, mean, variance)
        if self._blend is None or not self._blend.shifts.found or self._backend.name != PLAIN:
            return paired
        # A regularised teacher is slow to learn a small region, so a shift follows the plain fit.
        shifted = 1 - self._blend.shifts.row_weights(paired)[:, None]
        plain = self._predict(self._backend.member, rows)
        return paired._replace(mean=mean + shifted * (plain - mean))

    @cached_property
    def _budget(self) -> LossBudget:
        backend, mean = self._backend, self._on_probe.mean
        allowed, kind, probe = self._loss_budget, backend.pool.kind, backend.probe
        if (losses := backend.measured_loss) is not None:
            plain = self._predict(backend.member, probe)
            return LossBudget.measured(allowed, kind, losses, mean, plain)
        error = backend.squared_error() if kind == "values" else 0.0
        return LossBudget.implied(allowed, kind, mean, backend.predict_plain_fits(probe), error)

    @cached_property
    def _paired_probe(self) -> PairedOutputs:
        return self._compare(self._backend.probe, self._on_probe)

    @cached_property
    def _validation(self) -> tuple[Rows, PairedOutputs]:
        """The probe, with more rows in any shifted regions."""
        if not len(self._shifted):
            return self._backend.probe, self._paired_probe
        rows = self._backend.extend_probe(self._shifted)
        return rows, self._compare(rows)

    @cached_property
    def _on_holdout(self) -> MeanVariance:
        return self._backend.predict_pool(self._backend.holdout)

    def _scores_worse(self, outputs: Array, others: Sequence[Array]) -> bool:
        """Whether hold-out outputs score measurably worse than the others, beyond any budget."""
        scores = Scorer(self._backend.holdout_pool([outputs, *others])).overall
        values, parts = (np.array([a[0], a[1:].mean(0)]) for a in (scores.values, scores.parts))
        test = replace(scores, values=values, parts=parts).against(1)
        allowed = 0 if self.anchor is None else self._budget.allowed * abs(values[1])
        return bool(test.shortfall[0] > test.margin[0] + allowed)


def _over_budget(anchoring: Anchoring) -> Finding:
    paid, budget = percent(anchoring.loss_paid), percent(anchoring.loss_budget)
    message = f"No student keeps within the budget of {budget}: the best one costs {paid} in loss."
    return Finding(OVER_BUDGET, message, "Allow a larger size or a larger budget.")


def _not_closer(excess: Array, from_scratch: bool) -> bool:
    """Whether the student is no closer to its targets than the central member is.

    A student that is fitted from scratch is less reliable, so its gain must be significant.
    """
    uncertainty = margin(float(standard_error(excess)), len(excess)) if from_scratch else 0
    return not excess.mean() + uncertainty < 0
