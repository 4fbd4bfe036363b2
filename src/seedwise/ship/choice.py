"""Try the candidates, and ship the steadiest one that scores no worse than the plain fit."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from seedwise.core.errors import InputError
from seedwise.core.pool import Pool
from seedwise.core.results import Finding
from seedwise.core.types import Model
from seedwise.display.text import pluralise
from seedwise.learners.common.history import History, own_values
from seedwise.learners.common.settings import format_settings
from seedwise.ship.candidates.evidence import Evidence, Forecast
from seedwise.ship.candidates.fits import SteadyFits
from seedwise.ship.candidates.level import TOLERANCE
from seedwise.ship.candidates.table import Candidate, candidate_table
from seedwise.ship.distillation.budget import MeasuredLoss
from seedwise.ship.distillation.distiller import OVER_BUDGET
from seedwise.ship.distillation.estimator_backend import Baseline
from seedwise.ship.distillation.inputs import DistillationInputs
from seedwise.ship.distillation.student import ANCHOR
from seedwise.ship.ensembles.merging import members_within
from seedwise.ship.result import StrategyResult
from seedwise.ship.selection.select import Selection, select
from seedwise.ship.strategy import Attempt, ship_merged, ship_plain, ship_student, try_student

# Candidates are listed from the one that is usually steadiest. A later one takes the place of an
# earlier one only if that clearly has this many times its variance, so a near tie has one answer.
_CLEARLY_NOISIER = 2
# A candidate must have under this fraction of the plain fit's variance. The estimates are rough, so
# where averaging is known to help, a teacher and its student are dropped only if clearly noisier.
_WORTH_SHIPPING, _WORTH_AVERAGING = 0.9, 1.1
# A student adds about this share of its squared distance from its targets, on synthetic rows, to
# its teacher's variance. The rest is the same at every retrain, or is peculiar to those rows.
_STUDENT_NOISE = 0.3
_STUDENT_TOLERANCE = 3 * TOLERANCE  # The estimate of a student's own loss is rough.

_NOTHING_STEADIER = Finding(
    "nothing_steadier",
    "No candidate is both steadier than the plain fit and as accurate.",
    "The plain fit is shipped. An anchor can still keep the next retrain near it.",
)
_NO_CLEAR_GAIN = Finding(
    "no_clear_gain",
    "The shipped model is not estimated to be clearly steadier than the plain fit. It is shipped "
    "because that estimate is rough, and averaging usually helps a model of this family.",
    "An audit measures the gain in real retrains.",
)
_PLAIN_FIT_TEACHES = Finding(
    "plain_fit_teaches",
    "No student of the teacher keeps within the loss budget, so the plain fit is the teacher.",
    "A larger budget may save many more flips.",
)
_ANCHOR_NOT_FOLLOWED = Finding(
    "anchor_not_followed",
    "Only a student can follow the old model's predictions, and none is shipped.",
    "The new model follows the data alone. The strategies 'auto' and 'distill' make students.",
)
_EXPECTED_WORSE = Finding(
    "scores_worse",
    "In cross-validation, the shipped model is expected to score worse than the plain fit.",
    "Use the strategy 'auto', or allow a larger size.",
)


class Choice:
    """One run of the strategy ``"auto"``, ``"regularise"``, ``"distill"`` or ``"merge"``."""

    def __init__(
        self, fits: SteadyFits, evidence: Evidence, inputs: DistillationInputs, strategy: str
    ) -> None:
        self._fits, self._evidence, self._inputs, self._strategy = fits, evidence, inputs, strategy
        self._history, self._attempt = History.of(inputs.anchor), Attempt()
        self._plain = Candidate("plain", len(fits.levels) - 1, format_settings({}), evidence.plain)
        self._tried, self._plain_teaches = [self._plain], False

    def ship(self) -> tuple[Pool, Selection, StrategyResult]:
        """The members that were trained, the central one of them, and the model to ship."""
        if self._strategy == "regularise":
            chosen = self._regularise(range(len(self._fits.levels) - 1)) or self._plain
            levels = -1, int(self._tried[-1].level)
            pool = self._fits.pool_of([*map(self._fits.single, levels)])
            selection = select(pool)
        else:
            pool, selection = self._teacher
            make = {"auto": self._steadiest, "distill": self._distill, "merge": self._merge}
            chosen = make[self._strategy]() or self._plain
        result, losses = self._result_of(chosen), self._evidence.losses
        self._history_of(chosen).write_to(result.model)
        decide = losses.pool.decision_rule
        result = replace(
            result,
            candidates=candidate_table(self._tried, chosen, decide),
            metric=losses.metric.name,
            noise=chosen.estimate.change.noise(decide, f"retrains of {result.name}"),
            plain_noise=self._plain.estimate.change.noise(decide, "plain fits"),
            findings=(*result.findings, *self._findings(chosen)),
        )
        return pool, selection, result

    def _findings(self, chosen: Candidate) -> Iterator[Finding]:
        if chosen.estimate.scores_worse:
            yield _EXPECTED_WORSE
        if self._inputs.anchor is None:
            if chosen is self._plain:
                yield _NOTHING_STEADIER
            elif self._strategy == "auto" and not self._beats_plain(chosen.estimate):
                yield _NO_CLEAR_GAIN
        elif chosen.strategy == "distill":
            if self._plain_teaches:
                yield _PLAIN_FIT_TEACHES
        elif self._attempt.distiller is None or self._attempt.anchor is not None:
            yield _ANCHOR_NOT_FOLLOWED  # Otherwise the distiller has given a reason already.

    def _steadiest(self) -> Candidate | None:
        """A student costs the most to make, and is not made if its teacher rules it out."""
        anchored, size = self._inputs.anchor is not None, self._inputs.size
        promising = self._averaging_pays(self._teacher_forecast)
        student = merged = None
        if anchored or (promising and not (size >= len(self._members) and self._merged)):
            student = self._distill()
        if student is not None and self._attempt.anchor is not None:
            return student
        if size >= 2 and self._merged:
            merged = self._merge()
        if merged is None and not (promising or anchored):
            self._add("distill", self._teacher_forecast, size)
        passed = [one for one in (student, merged) if one and self._averaging_pays(one.estimate)]
        # Beside a good student, the one regularised fit that is most like its teacher is tried.
        levels = range(len(self._fits.levels) - 1)
        nearest = min(round(self._level), len(levels) - 1)
        single = self._regularise(levels[nearest : nearest + 1] if passed else levels)
        if single is not None and self._beats_plain(single.estimate):
            passed.append(single)
        best = next(iter(passed), None)
        for other in passed:
            if best and best.estimate.change.clearly_exceeds(
                other.estimate.change, _CLEARLY_NOISIER
            ):
                best = other
        return best

    def _beats_plain(self, estimate: Forecast) -> bool:
        steadier = estimate.change.variance < _WORTH_SHIPPING * self._plain.variance
        return steadier and not estimate.scores_worse

    def _averaging_pays(self, estimate: Forecast) -> bool:
        if not self._fits.is_noisy:
            return self._beats_plain(estimate)
        noisier = estimate.change.clearly_exceeds(self._plain.estimate.change, _WORTH_AVERAGING)
        return not (noisier or estimate.scores_worse)

    def _regularise(self, levels: range) -> Candidate | None:
        """The strongest of these levels that scores no worse. An anchor's level is tried first."""
        kept = self._history.single_level
        for level in sorted(levels, key=lambda level: level != kept):
            estimate = self._evidence.single(level, kept=level == kept)
            words = format_settings(self._fits.levels[level].single)
            self._tried.append(Candidate("regularise", level, words, estimate))
            if not estimate.scores_worse:
                return self._tried[-1]
        return None

    def _distill(self) -> Candidate | None:
        """The student. Under ``"auto"``, None if it cannot be made or has a fault."""
        teacher, losses = self._teacher_forecast, self._evidence.losses
        self._try_student(teacher)
        if OVER_BUDGET in (fault.code for fault in self._attempt.faults):
            # A student of the plain fit can stay as near to that as any budget demands.
            self._plain_teaches = True
            self._try_student(teacher := self._evidence.plain)
        student, distiller = self._attempt.student, self._attempt.distiller
        if student is None or distiller is None:
            return None
        excess = distiller.excess_loss(student.model)
        distance = float(distiller.target_distances(student.model).mean())
        followed = 1 - (student.anchor_weight or 0)
        variance = followed**2 * teacher.change.variance + _STUDENT_NOISE * distance
        estimate = teacher.with_excess(excess, losses.metric == losses.loss)
        worse = student.anchoring is None and (
            teacher.scores_worse or excess > max(_STUDENT_TOLERANCE, teacher.loss.error)
        )
        change = replace(teacher.change, variance=variance)
        estimate = replace(estimate, change=change, scores_worse=worse)
        size = 1.0 if self._plain_teaches else self._inputs.size
        candidate = self._add(
            "distill", estimate, self._history.size if student.start == ANCHOR else size
        )
        return None if student.faults and self._strategy == "auto" else candidate

    def _try_student(self, teacher: Forecast) -> None:
        excess = teacher.loss.value
        if self._inputs.anchor is not None and excess < 0:  # An uncertain gain is not spent.
            excess = min(excess + teacher.loss.error, 0)
        measured = MeasuredLoss(*self._evidence.losses.plain_losses, excess)
        slack = -teacher.loss.value - self._evidence.room_for_copies / 2
        baseline = Baseline(self._fits.plain, measured, slack, self._plain_teaches)
        self._attempt = try_student(*self._teacher, self._strategy, self._inputs, baseline)

    def _merge(self) -> Candidate:
        count = len(members_within(self._members, self._inputs.size))
        return self._add("merge", self._evidence.teacher(self._level, count), count)

    def _add(self, strategy: str, estimate: Forecast, size: float) -> Candidate:
        """Note a candidate that is made from the teacher."""
        words = "the plain fit as its teacher"
        if not self._plain_teaches or strategy == "merge":
            levels = self._fits.member_levels(self._level)
            levels = members_within(levels, size) if strategy == "merge" else levels
            words = "; ".join(
                f"{pluralise(count, 'member')} with {format_settings(self._fits.levels[k].member)}"
                for k, count in Counter(levels).items()
            )
        self._tried.append(Candidate(strategy, self._level, words, estimate, size))
        return self._tried[-1]

    def _result_of(self, chosen: Candidate) -> StrategyResult:
        if chosen.strategy == "distill":
            members = pluralise(len(self._members), "member")
            return ship_student(self._attempt, "the plain fit" if self._plain_teaches else members)
        if chosen.strategy == "merge":
            return self._merged or self._ship_merged()
        if chosen.strategy == "plain":
            reason = "nothing that was tried is both steadier and as accurate"
            return ship_plain(self._fits.plain, self._attempt, reason)
        return StrategyResult(
            model=self._fits.fit_single(int(chosen.level)),
            strategy="regularise",
            name="the regularised fit",
            reason=f"one plain fit, with {chosen.settings}",
            student=self._attempt.student,
            anchor=self._attempt.anchor,
            findings=self._attempt.findings("The regularised fit is shipped instead."),
        )

    def _history_of(self, chosen: Candidate) -> History:
        level = None if self._strategy == "regularise" else self._level
        if chosen.strategy == "regularise":
            replaced = own_values(self._fits.plain, self._fits.levels[int(chosen.level)].single)
            return History(level, int(chosen.level), replaced)
        student = self._attempt.student
        if chosen.strategy == "distill" and student is not None and student.start == ANCHOR:
            return replace(self._history, teacher_level=level)  # It has the old model's settings.
        return History(level, size=chosen.size)

    @cached_property
    def _level(self) -> float:
        budget = None if self._inputs.anchor is None else self._inputs.loss_budget
        return self._evidence.teacher_level(self._history.teacher_level, budget)

    @cached_property
    def _teacher_forecast(self) -> Forecast:
        return self._evidence.teacher(self._level)

    @cached_property
    def _teacher(self) -> tuple[Pool, Selection]:
        pool = self._fits.fit_teacher(self._level, self._evidence.keys)
        return pool, select(pool)

    @cached_property
    def _members(self) -> list[Model]:
        pool, selection = self._teacher
        return [*selection.healthy_models(pool).values()]

    @cached_property
    def _merged(self) -> StrategyResult | None:
        """The merged model, or None if these members cannot be merged."""
        try:
            return self._ship_merged()
        except InputError:
            return None

    def _ship_merged(self) -> StrategyResult:
        members = members_within(self._members, self._inputs.size)
        return ship_merged(members, self._fits.plain, self._inputs)
