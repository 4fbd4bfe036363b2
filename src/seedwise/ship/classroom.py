"""A pool made ready to teach: who teaches, on which rows, and what they say there."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from seedwise.core.errors import InputError, first_line
from seedwise.core.labels import ordered, positions
from seedwise.core.pool import Pool
from seedwise.core.results import Finding
from seedwise.core.types import Array, Estimator, Label
from seedwise.learners import teaching_of
from seedwise.learners.fitted import Opened
from seedwise.learners.lesson import Lesson, Teaching
from seedwise.measure.scores import Scorer
from seedwise.ship.anchor import COSTS_SCORE, EASINGS, Anchor
from seedwise.ship.combination import Combination
from seedwise.ship.fidelity import squared_distance
from seedwise.ship.materials import Materials
from seedwise.ship.select import Selection
from seedwise.ship.teacher import Teacher, answers
from seedwise.ship.transfer import MOST_CELLS
from seedwise.training.containers import joined, row_count, taken
from seedwise.training.members import contained

PROBE_ROWS = 2000

_CURIOSITY = 0.01  # The interest of a row on which the model is sure.
_TRIAL_ROWS = 50


class Classroom:
    """Everything that students of one pool share.

    Attributes:
        member: The member that a student starts from, and is measured against.
        probe: Typical new rows, to which no student is fitted.
        mean, wanted: The pool's answers on the probe, and those after the anchor's pull.
    """

    def __init__(
        self,
        pool: Pool,
        selection: Selection,
        materials: Materials,
        combination: Combination | None = None,
    ) -> None:
        self.pool, self.materials = pool, materials
        healthy = selection.healthy_models(pool) if combination is None else combination.models
        self.classes: Sequence[Label] = ()
        self.name = selection.name
        if pool.kind != "values":  # A member may have missed a rare class.
            seen = {name: getattr(m, "classes_", pool.classes) for name, m in healthy.items()}
            self.name = max([selection.name, *healthy], key=lambda name: len(seen[name]))
            self.classes = ordered(label for labels in seen.values() for label in labels)
        self.member = healthy[self.name]
        mix = None if combination is None else combination.used(self.classes)
        self.teacher = Teacher(list(healthy.values()), self.classes, mix)
        self._alone = Teacher([self.member], self.classes)
        self.synthesiser = materials.synthesiser
        self.sample = taken(self.synthesiser.real, np.arange(min(_TRIAL_ROWS, self.real_rows)))
        self.probe = self.synthesiser.draw(PROBE_ROWS)
        self.mean, spread = self.teacher.ask(self.probe)
        self.anchor: Anchor | None = None
        self.findings: tuple[Finding, ...] = ()
        if materials.anchor is not None:
            found = Anchor.of(materials.anchor, self.member, self.synthesiser.real, self.classes)
            if isinstance(found, Finding):
                self.findings = (found,)
            else:
                self.anchor = self._checked(
                    found.weighed(self.probe, self.mean, spread, self._loss, Opened.of(self.member))
                )
                self.findings = self.anchor.findings
        self.wanted = self.anchor.blend(self.probe, self.mean, spread) if self.anchor else self.mean

    @property
    def real_rows(self) -> int:
        return row_count(self.synthesiser.real)

    def teaching(self, start: Estimator) -> Teaching | None:
        opened = Opened.of(start)
        return teaching_of(opened.learner, opened.features(self.sample))

    def teach(self, start: Estimator, teaching: Teaching, teacher: Teacher, seed: int) -> Estimator:
        """A model like ``start``, fitted to the teacher's answers on real and new rows."""
        opened = Opened.of(start)
        seen = opened.features(self.sample)  # Encoding can make rows far wider.
        affordable = MOST_CELLS // max(1, math.prod(seen.shape[1:]) * (not issparse(seen)))
        count = min(teaching.rows(self.real_rows, len(self.classes)), affordable)
        made = self.synthesiser.draw(count, self._interest if self.classes else None)
        X = joined([self.synthesiser.real, made])
        mean, spread = teacher.ask(X, None if self.anchor else teaching.panel)
        targets = self.anchor.blend(X, mean, spread) if self.anchor else mean
        if self.classes:
            targets = targets[:, positions(np.asarray(start.classes_), self.classes)]
        anchored = self.anchor is not None and start is self.anchor.model
        size = 1.0 if anchored else self.materials.size
        features, targets = opened.features(X), opened.targets(targets)
        lesson = Lesson(opened.learner, features, targets, self.real_rows, seed, size, anchored)
        return opened.holding(teaching.teach(lesson))

    def misses(self, model: Estimator) -> Array:
        """A model's squared distance from what is wanted, on each row of the probe."""
        return squared_distance(answers(model, self.probe, self.classes), self.wanted)

    def as_pool(self, outputs: Sequence[Array], y: Any = None) -> Pool:
        """Answers for the same rows as a pool, which decides and scores as the teachers' does."""
        kind, pool = "probabilities" if self.classes else "values", self.pool
        classes = pool.classes if y is None else ordered([*pool.classes, *np.unique(y).tolist()])
        wide = np.zeros((len(outputs), len(outputs[0]), len(classes) if self.classes else 1))
        columns = positions(np.array(self.classes, object), classes) if self.classes else [0]
        wide[..., columns] = outputs
        metric = pool.metric or ("accuracy" if pool.kind == "labels" else None)
        made = Pool(wide, None if y is None else np.asarray(y), kind, classes or None)
        return made.using(pool.threshold, pool.positive, metric)

    def worse(self, first: Array, second: Array) -> bool:
        """Whether the first of two answers for the labelled hold-out scores measurably worse."""
        assert self.materials.holdout is not None
        scores = Scorer(self.as_pool([first, second], self.materials.holdout[1])).overall
        return not scores.against(1).tied[0]

    @property
    def labelled(self) -> bool:
        return self.materials.holdout is not None and self.materials.holdout[1] is not None

    @property
    def _loss(self) -> float:
        """The pool's squared loss: by its own account, or for regression where it is known."""
        if self.classes:
            return float(1 - np.square(self.mean).sum(axis=1).mean())
        if self.pool.target is not None:
            errors = self.pool.predictions.mean(axis=0) - self.pool.target
            return math.fsum(np.square(errors)) / len(errors)  # Exact, and so in any order.
        X, y = self.materials.X, self.materials.y
        return 0.0 if y is None else float(np.square(np.ravel(self.member.predict(X)) - y).mean())

    def _checked(self, anchor: Anchor) -> Anchor:
        """The anchor, with less weight for as long as labelled rows show that it costs."""
        if not self.labelled:
            return anchor
        assert self.materials.holdout is not None
        X = self.materials.holdout[0]
        (mean, spread), plain = self.teacher.ask(X), answers(self.member, X, self.classes)
        for share in EASINGS:
            eased = replace(anchor, weight=share * anchor.weight)
            if not self.worse(eased.blend(X, mean, spread), plain):
                break
        if share == 1 or any(finding.code == "shift" for finding in anchor.findings):
            return eased
        return replace(eased, findings=(*eased.findings, COSTS_SCORE))

    def _interest(self, X: Any) -> Array:
        """The chance that two draws of a row's class differ: one of them the anchor's, if any."""
        own = self._alone.ask(X)[0]
        other = self.anchor.said(X) if self.anchor else own
        return np.asarray(np.maximum(1 - (own * other).sum(axis=1), 0) + _CURIOSITY)


@contextmanager
def guarded(seed: int) -> Iterator[None]:
    """Run models' own code the same way on any machine, and say what failed if it does."""
    with contained(seed):
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"Distilling failed with {type(error).__name__}: {first_line(error)}.",
                "Check that the rows are like the training rows, and that the model takes rows "
                "whose cells are mixed from several of them.",
            ) from error
