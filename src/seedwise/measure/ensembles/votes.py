"""Count weighted votes row by row, exactly, at a cost that does not grow with the classes."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np

from seedwise.core.errors import InputError, check_choice
from seedwise.core.kinds import row_blocks
from seedwise.core.pool import Pool
from seedwise.core.types import Array
from seedwise.measure.metrics import true_decisions

_FINEST = 2**40  # Weights in no simple ratio are rounded to this many parts of the largest.
_SIMPLE = 10_000


def normalise_weights(pool: Pool, weights: Any) -> Array:
    """Shares that sum to 1, from one number a member, a mapping by name, or None for equal ones."""
    if isinstance(weights, Mapping) or hasattr(weights, "items"):
        for name in (named := dict(weights.items())):
            check_choice("member", name, pool.members)
        weights = [named.get(name, 0) for name in pool.members]
    try:
        given = np.ones(len(pool)) if weights is None else np.asarray(weights)
    except ValueError:  # Ragged.
        given = np.zeros(0)
    usable = given.shape == (len(pool),) and given.dtype.kind in "biuf"
    if not (usable and np.isfinite(given).all() and given.min() >= 0 and given.any()):
        raise InputError(
            "The weights are negative, all zero, or not one number a member.",
            f"Give {len(pool)} numbers of 0 or more.",
        )
    return np.asarray(given / given.sum(dtype=float), float)


def integer_weights(weights: Array) -> Array:
    """Integers in the same ratio, so that a tied vote is seen to be tied.

    >>> integer_weights(np.array([0.1, 0.2, 0.3, 0.0])).tolist()
    [1, 2, 3, 0]
    """
    shares = (weights / weights.max()).tolist()
    ratios = [Fraction(share).limit_denominator(_SIMPLE) for share in shares]
    scale = math.lcm(*(ratio.denominator for ratio in ratios))
    simple = scale <= _FINEST and np.allclose([*map(float, ratios)], shares, rtol=1e-6, atol=0)
    return np.array(
        [
            round(r * scale) if simple else round(s * _FINEST)
            for r, s in zip(ratios, shares, strict=True)
        ]
    )


@dataclass(frozen=True)
class Votes:
    """What the members decide. Each label of a multi-label row is a question of its own.

    Attributes:
        votes: Members x questions, as class numbers.
        truth: The right answer to each question, if known.
        units: Each question's independent unit, where several share one.
    """

    votes: Array
    truth: Array | None
    units: Array | None

    @classmethod
    def of(cls, pool: Pool) -> Self:
        votes, truth, units = pool.decisions(), true_decisions(pool), pool.group_codes()
        if pool.kind == "multilabel":
            units = np.repeat(np.arange(pool.n_rows) if units is None else units, votes.shape[2])
        return cls(votes.reshape(len(pool), -1), None if truth is None else truth.ravel(), units)

    @property
    def n_units(self) -> int:
        return self.votes.shape[1] if self.units is None else int(self.units.max()) + 1

    @property
    def n_classes(self) -> int:
        """In the votes and the truth together, and at least two."""
        seen = np.zeros(
            int(max(self.votes.max(), 0 if self.truth is None else self.truth.max())) + 1
        )
        for answers in (*self.votes, *(() if self.truth is None else [self.truth])):
            seen[answers.astype(np.intp)] = 1
        return max(2, int(seen.sum()))


class Blocs(NamedTuple):
    """For a run of questions, one entry for each class that got a vote, question by question.

    Attributes:
        first: Each question's first entry.
        right: Whether the class is the true one.
    """

    question: Array
    weight: Array
    right: Array
    first: Array


def blocs(ballots: Votes, weights: Array) -> Iterator[Blocs]:
    count, questions = ballots.votes.shape
    for part in row_blocks(count, questions, 4):
        votes = np.ascontiguousarray(ballots.votes[:, part].T)
        order = np.argsort(votes, axis=1, kind="stable")  # A radix sort, for small integers.
        ranked = np.take_along_axis(votes, order, axis=1)
        starts = np.flatnonzero(np.c_[np.ones(len(votes), bool), ranked[:, 1:] != ranked[:, :-1]])
        question = starts // count
        right = np.zeros(len(starts), bool)
        if ballots.truth is not None:
            right = ranked.ravel()[starts] == ballots.truth[part][question]
        weight = np.add.reduceat(weights[order].ravel(), starts)
        yield Blocs(question, weight, right, np.flatnonzero(starts % count == 0))


@dataclass(frozen=True)
class Tally:
    """For each question, the whole weight out of ``total`` on the true class and its best rival.

    Attributes:
        lost: The chance that the plurality is wrong, with a tie split evenly.
        split: The chance that two members, drawn with replacement, disagree.
        brier: Half the squared distance of the vote shares from the truth.
        entropy: Of the vote shares.
    """

    total: int
    true: Array
    rival: Array
    lost: Array
    split: Array
    brier: Array
    entropy: Array

    @classmethod
    def of(cls, ballots: Votes, weights: Array) -> Self:
        whole = integer_weights(weights)
        total = int(whole.sum())
        parts = zip(*(_tallied(part, total) for part in blocs(ballots, whole)), strict=True)
        return cls(total, *map(np.concatenate, parts))

    @property
    def wrong(self) -> Array:
        """The share of the weight that is on a wrong class."""
        return np.asarray((self.total - self.true) / self.total)

    @property
    def margin(self) -> Array:
        return np.asarray((self.true - self.rival) / self.total)


def _tallied(blocs: Blocs, total: int) -> tuple[Array, ...]:
    def summed(values: Array) -> Array:
        return np.add.reduceat(values, blocs.first)

    true = summed(blocs.weight * blocs.right)
    rival = np.maximum.reduceat(blocs.weight * ~blocs.right, blocs.first)
    level = summed((blocs.weight == true[blocs.question]).astype(int))
    lost = np.where(true < rival, 1, 1 - 1 / np.maximum(level, 1))
    share = blocs.weight / total
    brier = (np.square((total - true) / total) + summed(np.square(share * ~blocs.right))) / 2
    entropy = summed(-share * np.log(np.where(share > 0, share, 1))) + 0.0
    return true, rival, lost, summed(share * (1 - share)), brier, entropy
