"""Count weighted votes exactly, at a cost that does not grow with the number of classes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from seedwise.core.errors import InputError, check_choice
from seedwise.core.kinds import row_blocks
from seedwise.core.pool import Pool
from seedwise.core.types import Array, Shaped
from seedwise.measure.metrics import true_decisions

Weights: TypeAlias = Sequence[float] | Shaped | Mapping[str, float]
"""One number a member, or a mapping (or pandas Series) from the members' names to numbers."""

_MAX_DENOMINATOR = 10_000  # A ratio of weights is treated as exact up to this denominator.
_RESOLUTION = 2**40  # Other weights are rounded to this many parts of the largest.


def normalise_weights(pool: Pool, weights: Weights | None) -> Array:
    """Check the weights and scale them to sum to 1. None gives equal weights."""
    if weights is not None and hasattr(weights, "items"):
        for name in (named := dict(weights.items())):
            check_choice("member", name, pool.members)
        weights = [named.get(name, 0) for name in pool.members]
    try:
        given = np.ones(len(pool)) if weights is None else np.asarray(weights)
    except ValueError:  # The sequence is ragged.
        given = np.zeros(0)
    usable = given.shape == (len(pool),) and given.dtype.kind in "biuf"
    if not (usable and np.isfinite(given).all() and given.min() >= 0 and given.any()):
        cause = "The weights are negative, all zero, or not one number per member."
        raise InputError(cause, f"Give {len(pool)} numbers of 0 or more.")
    return np.asarray(given / given.sum(dtype=float), float)


def integer_weights(weights: Array) -> Array:
    """Integers in the same ratio as the weights, so that rounding cannot break a tied vote.

    >>> integer_weights(np.array([0.1, 0.2, 0.3, 0.0])).tolist()
    [1, 2, 3, 0]
    """
    relative = (weights / weights.max()).tolist()
    ratios = [Fraction(weight).limit_denominator(_MAX_DENOMINATOR) for weight in relative]
    scale = math.lcm(*(ratio.denominator for ratio in ratios))
    if scale <= _RESOLUTION and np.allclose([*map(float, ratios)], relative, rtol=1e-6, atol=0):
        return np.array([round(ratio * scale) for ratio in ratios])
    return np.array([round(weight * _RESOLUTION) for weight in relative])


class VoteCounts(NamedTuple):
    """For a block of items, one entry for each class that got a vote, in order of item.

    Attributes:
        item: The item that the entry belongs to.
        weight: The total weight of the votes for the class.
        is_true: Whether the class is the true one.
        first: For each item, the index of its first entry.
    """

    item: Array
    weight: Array
    is_true: Array
    first: Array


@dataclass(frozen=True)
class Votes:
    """The members' decisions on each item: a row, or one label of a multi-label row.

    Attributes:
        decisions: Members x items, as class numbers.
        truth: The true class of each item, if known.
        groups: Each item's group, or None if the items are independent.
    """

    decisions: Array
    truth: Array | None
    groups: Array | None

    @classmethod
    def of(cls, pool: Pool) -> Self:
        votes, truth, groups = pool.decisions(), true_decisions(pool), pool.group_codes()
        if pool.kind == "multilabel":
            groups = np.repeat(np.arange(pool.n_rows) if groups is None else groups, votes.shape[2])
        return cls(votes.reshape(len(pool), -1), None if truth is None else truth.ravel(), groups)

    @property
    def n_groups(self) -> int:
        return self.decisions.shape[1] if self.groups is None else int(self.groups.max()) + 1

    @property
    def n_classes(self) -> int:
        """The number of classes that occur in the votes or the truth, and at least two."""
        vectors = [*self.decisions] if self.truth is None else [*self.decisions, self.truth]
        seen = np.zeros(int(max(vector.max() for vector in vectors)) + 1, bool)
        for vector in vectors:
            seen[vector.astype(np.intp)] = True
        return max(2, int(seen.sum()))

    def count(self, weights: Array) -> Iterator[VoteCounts]:
        """Add up the members' integer weights by item and class, one block of items at a time."""
        count, items = self.decisions.shape
        for part in row_blocks(count, items, 4):
            votes = np.ascontiguousarray(self.decisions[:, part].T)
            order = np.argsort(votes, axis=1, kind="stable")  # A radix sort, for small integers.
            votes = np.take_along_axis(votes, order, axis=1)
            starts = np.flatnonzero(np.c_[np.ones(len(votes), bool), votes[:, 1:] != votes[:, :-1]])
            item, is_true = starts // count, np.zeros(len(starts), bool)
            if self.truth is not None:
                is_true = votes.ravel()[starts] == self.truth[part][item]
            weight = np.add.reduceat(weights[order].ravel(), starts)
            yield VoteCounts(item, weight, is_true, np.flatnonzero(starts % count == 0))


@dataclass(frozen=True)
class Tally:
    """The outcome of a weighted plurality vote. Each array has one value an item.

    Attributes:
        total: The sum of the members' weights, which are scaled to integers.
        true: The weight on the true class.
        rival: The most weight on any one wrong class.
        vote_error: The probability that the plurality is wrong, if a tie is broken at random.
        disagreement: The probability that two members, drawn with replacement, disagree.
        brier: Half the Brier score of the vote shares.
        entropy: The entropy of the vote shares.
    """

    votes: Votes
    total: int
    true: Array
    rival: Array
    vote_error: Array
    disagreement: Array
    brier: Array
    entropy: Array

    @classmethod
    def of(cls, votes: Votes, weights: Array) -> Self:
        integers = integer_weights(weights)
        total = int(integers.sum())
        parts = zip(*(_tally_block(counts, total) for counts in votes.count(integers)), strict=True)
        return cls(votes, total, *map(np.concatenate, parts))

    @property
    def error(self) -> Array:
        """The fraction of the weight that is on a wrong class: the average member's error."""
        return np.asarray((self.total - self.true) / self.total)


def _tally_block(counts: VoteCounts, total: int) -> tuple[Array, ...]:
    def sum_by_item(values: Array) -> Array:
        return np.add.reduceat(values, counts.first)

    true = sum_by_item(np.where(counts.is_true, counts.weight, 0))
    rival = np.maximum.reduceat(np.where(counts.is_true, 0, counts.weight), counts.first)
    n_tied = sum_by_item((counts.weight == true[counts.item]).astype(int))
    vote_error = np.where(true < rival, 1, 1 - 1 / np.maximum(n_tied, 1))
    share = counts.weight / total
    wrong_squares = sum_by_item(np.where(counts.is_true, 0, np.square(share)))
    brier = (np.square((total - true) / total) + wrong_squares) / 2
    entropy = sum_by_item(-share * np.log(np.where(share > 0, share, 1))) + 0.0  # Never -0.0.
    return true, rival, vote_error, sum_by_item(share * (1 - share)), brier, entropy
