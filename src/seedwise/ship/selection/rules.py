"""The rules for choosing one member. Each ranks the members on any subset of the rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.pool import Pool
from seedwise.core.types import Array
from seedwise.measure.confidence import calibration_error, calibration_gaps, confidence, entropy
from seedwise.measure.distances import distances
from seedwise.measure.labels import decide_block, narrow_blocks
from seedwise.measure.metrics import ACCURACY, LOG_LOSS
from seedwise.measure.scores import Scorer, Scores
from seedwise.measure.spread import differences

_RUN = 2048  # Rows summed in the matrix's own precision before the sum moves to float64.


@dataclass(frozen=True)
class Round:
    """One act of choosing: on which rows, among which members, and their scores there."""

    rows: slice | Array
    shortlist: Array
    scores: Scores | None


@dataclass
class SelectionInputs:
    """What the rules look at: members x rows matrices, each computed once if it is asked for."""

    pool: Pool
    healthy: Array
    l2: Array
    divergence: str
    seed: int

    @cached_property
    def distance(self) -> Array:
        if self.divergence == "l2":
            return self.l2
        return distances(self.pool, self.divergence, self.healthy)

    @cached_property
    def log_loss(self) -> Array:
        return Scorer(self.pool, LOG_LOSS).by_row

    @cached_property
    def entropy(self) -> Array:
        return self._by_row(lambda p: entropy(self.pool, p))

    @cached_property
    def disagreement(self) -> Array:
        pool, blocks = self.pool, narrow_blocks(self.pool, in_pairs=True)
        opponents = [
            differences(decide_block(pool, *b))[:, self.healthy].sum(axis=1) for b in blocks
        ]
        others = np.maximum(self.healthy.sum() - self.healthy[:, None], 1)
        return np.ascontiguousarray(np.concatenate(opponents, axis=1) / others)

    @cached_property
    def confidence(self) -> tuple[Array, Array]:
        """The probability given to each decision, and whether the decision was right."""
        sure = self._by_row(lambda p: confidence(self.pool, p, self.pool.decision_rule(p)))
        return sure, Scorer(self.pool, ACCURACY).by_row

    def _by_row(self, compute: Callable[[Array], Array]) -> Array:
        blocks = self.pool.blocks(in_pairs=True)
        return np.concatenate([compute(block) for _, block in blocks], axis=1)


Criterion: TypeAlias = Callable[[SelectionInputs, Round], Array]


@dataclass(frozen=True)
class Rule:
    """A criterion to minimise, or where ``sign`` is negative, to maximise."""

    criterion: Criterion
    reason: str
    sign: int = 1
    needs: tuple[str, ...] = ()

    def check(self, name: str, pool: Pool) -> None:
        has = {
            "the truth": pool.y is not None,
            "probabilities": pool.has_probabilities,
            "decisions": pool.decision_rule.decides,
        }
        if missing := [need for need in self.needs if not has[need]]:
            raise InputError(
                f"The rule {name!r} needs {' and '.join(missing)}, which this pool lacks.",
                "The rule 'central' works on any pool.",
            )


def mean_over(matrix: Array, rows: slice | Array) -> Array:
    """Each member's mean over some rows, without copying them."""
    chosen = np.zeros(matrix.shape[1], matrix.dtype)
    chosen[rows] = 1
    runs = range(0, len(chosen), _RUN)
    sums = [matrix[:, i : i + _RUN] @ chosen[i : i + _RUN] for i in runs]
    return np.asarray(np.sum(sums, axis=0, dtype=float) / np.count_nonzero(chosen))


def _score(evidence: SelectionInputs, this: Round) -> Array:
    assert this.scores is not None
    return this.scores.values


def _random(evidence: SelectionInputs, this: Round) -> Array:
    names = evidence.pool.members
    return np.random.default_rng(evidence.seed).random(len(names))[np.argsort(np.argsort(names))]


def _calibration_error(evidence: SelectionInputs, this: Round) -> Array:
    sure, right = (matrix[:, this.rows] for matrix in evidence.confidence)
    return calibration_error(calibration_gaps(sure, right), sure.shape[1])


def _from_median(evidence: SelectionInputs, this: Round) -> Array:
    rates = mean_over(evidence.disagreement, this.rows)
    return np.asarray(np.abs(rates - np.sort(rates[this.shortlist])[this.shortlist.sum() // 2]))


RULES = {
    "central": Rule(
        lambda evidence, this: mean_over(evidence.distance, this.rows),
        "is closest to the pool's mean",
    ),
    "best": Rule(_score, "has the best score", needs=("the truth",)),
    "log_loss": Rule(
        lambda evidence, this: mean_over(evidence.log_loss, this.rows),
        "has the least log loss",
        needs=("the truth", "probabilities"),
    ),
    "random": Rule(_random, "was drawn at random"),
    "calibration": Rule(
        _calibration_error,
        "has the least calibration error",
        needs=("the truth", "probabilities"),
    ),
    "entropy": Rule(
        lambda evidence, this: mean_over(evidence.entropy, this.rows),
        "has the most entropy",
        sign=-1,
        needs=("probabilities",),
    ),
    "median": Rule(_from_median, "has the median disagreement", needs=("decisions",)),
}
