"""The rules for choosing one member. Each can rank the members on any subset of the rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.pool import Pool
from seedwise.core.types import Array
from seedwise.measure import calibration
from seedwise.measure.distances import Divergence, distances
from seedwise.measure.labels import decide_block, narrow_blocks
from seedwise.measure.metrics import ACCURACY, LOG_LOSS
from seedwise.measure.scores import Scorer, Scores
from seedwise.measure.spread import differences

_CHUNK_ROWS = 2048  # Each chunk is summed in the matrix's own precision, and the chunks in float64.


@dataclass(frozen=True)
class Shortlist:
    """A mask of the members that a rule may choose on some rows, and all the scores there."""

    rows: slice | Array
    members: Array
    scores: Scores | None


@dataclass
class SelectionInputs:
    """The members x rows matrices that the rules read. Each is computed when first needed."""

    pool: Pool
    healthy: Array
    l2: Array
    divergence: Divergence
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
        return self._by_row(lambda p: calibration.entropy(self.pool, p))

    @cached_property
    def disagreement(self) -> Array:
        """The fraction of the other healthy members that decide the row differently."""
        blocks = (decide_block(self.pool, *b) for b in narrow_blocks(self.pool, in_pairs=True))
        opponents = [differences(decisions)[:, self.healthy].sum(axis=1) for decisions in blocks]
        others = np.maximum(self.healthy.sum() - self.healthy[:, None], 1)
        return np.ascontiguousarray(np.concatenate(opponents, axis=1) / others)

    @cached_property
    def confidence(self) -> tuple[Array, Array]:
        """The probability given to each decision, and whether the decision was correct."""
        pool = self.pool
        confidences = self._by_row(lambda p: calibration.confidence(pool, p, pool.decision_rule(p)))
        return confidences, Scorer(pool, ACCURACY).by_row

    def _by_row(self, compute: Callable[[Array], Array]) -> Array:
        return np.concatenate([compute(p) for _, p in self.pool.blocks(in_pairs=True)], axis=1)


@dataclass(frozen=True)
class Rule:
    """A criterion to minimise, or if ``sign`` is negative, to maximise.

    Attributes:
        criterion: Gives every member's value on the shortlist's rows.
        reason: Why a member was chosen, as the end of a sentence that starts with "it".
        needs: What the pool must have: "the truth", "probabilities" or "decisions".
    """

    criterion: Callable[[SelectionInputs, Shortlist], Array]
    reason: str
    needs: tuple[str, ...] = ()
    sign: int = 1

    def check(self, name: str, pool: Pool) -> None:
        has = {
            "the truth": pool.y is not None,
            "probabilities": pool.has_probabilities,
            "decisions": pool.decision_rule.decides,
        }
        if missing := [need for need in self.needs if not has[need]]:
            cause = f"The rule {name!r} needs {' and '.join(missing)}, which this pool lacks."
            raise InputError(cause, "The rule 'central' works on any pool.")


def mean_over(matrix: Array, rows: slice | Array) -> Array:
    """Each member's mean over some rows, without copying them."""
    mask = np.zeros(matrix.shape[1], matrix.dtype)
    mask[rows] = 1
    starts = range(0, len(mask), _CHUNK_ROWS)
    sums = [matrix[:, i : i + _CHUNK_ROWS] @ mask[i : i + _CHUNK_ROWS] for i in starts]
    return np.asarray(np.sum(sums, axis=0, dtype=float) / np.count_nonzero(mask))


def _mean_of(matrix: str) -> Callable[[SelectionInputs, Shortlist], Array]:
    """The criterion that averages one of the matrices of ``SelectionInputs``."""
    return lambda inputs, shortlist: mean_over(getattr(inputs, matrix), shortlist.rows)


def _score(inputs: SelectionInputs, shortlist: Shortlist) -> Array:
    assert shortlist.scores is not None
    return shortlist.scores.values


def _random(inputs: SelectionInputs, shortlist: Shortlist) -> Array:
    """Random numbers, assigned in order of name so that the members' order does not matter."""
    names = inputs.pool.members
    return np.random.default_rng(inputs.seed).random(len(names))[np.argsort(np.argsort(names))]


def _calibration(inputs: SelectionInputs, shortlist: Shortlist) -> Array:
    confidences, correct = (matrix[:, shortlist.rows] for matrix in inputs.confidence)
    residuals = calibration.calibration_residuals(confidences, correct)
    return calibration.calibration_error(residuals, correct.shape[1])


def _from_median(inputs: SelectionInputs, shortlist: Shortlist) -> Array:
    rates = mean_over(inputs.disagreement, shortlist.rows)
    median = np.sort(rates[shortlist.members])[shortlist.members.sum() // 2]
    return np.asarray(np.abs(rates - median))


RuleName: TypeAlias = Literal[
    "central", "best", "log_loss", "random", "calibration", "entropy", "median"
]
_TRUTH_AND_PROBA = ("the truth", "probabilities")
RULES: dict[RuleName, Rule] = {
    "central": Rule(_mean_of("distance"), "is closest to the pool's mean"),
    "best": Rule(_score, "has the best score", ("the truth",)),
    "log_loss": Rule(_mean_of("log_loss"), "has the lowest log loss", _TRUTH_AND_PROBA),
    "random": Rule(_random, "was drawn at random"),
    "calibration": Rule(_calibration, "has the lowest calibration error", _TRUTH_AND_PROBA),
    "entropy": Rule(_mean_of("entropy"), "has the highest entropy", ("probabilities",), sign=-1),
    "median": Rule(_from_median, "has the median disagreement", ("decisions",)),
}
