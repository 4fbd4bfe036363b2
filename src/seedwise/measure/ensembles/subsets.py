"""The error and flips of a vote among k of the members, averaged over all ways to choose them.

On one row that average depends only on how the votes fall into blocs. So rows are reduced to that
pattern, and each pattern is shuffled by itself, many times. One pass along a shuffle gives every k,
and a pass from its other end gives a second ensemble that shares no member. The class that first
reaches the top count wins, which splits a tie evenly.
"""

import math

import numpy as np

from seedwise.core.kinds import row_blocks
from seedwise.core.types import Array
from seedwise.measure.ensembles.votes import Blocs, Votes, blocs

_SHUFFLES = 100_000  # A standard error of at most 0.16% of the share of rows that are disputed.
_TRUE = 0


def by_size(ballots: Votes) -> tuple[Array, Array]:
    """The error for k from 1 to N, and the flips between two ensembles for k up to N/2."""
    count, questions = ballots.votes.shape
    patterns = np.concatenate(
        [_patterns(part, count) for part in blocs(ballots, np.ones(count, int))]
    )
    disputed = patterns[:, 0] != patterns[:, -1]
    errors, flips = np.zeros(count), np.zeros(count // 2)
    errors += np.count_nonzero(patterns[~disputed, 0] != _TRUE)

    patterns = patterns[disputed]
    patterns = patterns[np.argsort(patterns.view(f"V{patterns.itemsize * count}").ravel())]
    each, rng = math.ceil(_SHUFFLES / max(1, len(patterns))), np.random.default_rng(0)
    for part in row_blocks(count, len(patterns) * each, 1):
        shuffled = rng.permuted(patterns[np.arange(part.start, part.stop) // each], axis=1).T
        leaders, others = _leaders(shuffled), _leaders(shuffled[::-1][: len(flips)])
        errors += np.count_nonzero(leaders != _TRUE, axis=1) / each
        flips += np.count_nonzero(leaders[: len(flips)] != others, axis=1) / each
    return errors / questions, flips / questions


def _patterns(part: Blocs, count: int) -> Array:
    """Questions x members: the true class as 0, and the others from 1 up by their size."""
    order = np.lexsort((-part.weight, ~part.right, part.question))
    has_true = part.right[order][part.first]
    rank = np.arange(len(order)) - (part.first - ~has_true)[part.question]
    return np.repeat(rank.astype(np.min_scalar_type(count)), part.weight[order]).reshape(-1, count)


def _leaders(votes: Array) -> Array:
    """From votes x shuffles, who leads after each vote."""
    width, shuffles = int(votes.max()) + 1, votes.shape[1]
    counts, offsets = np.zeros(shuffles * width, np.int16), np.arange(shuffles) * width
    leaders, most = np.array(votes, order="C"), np.zeros(shuffles, np.int16)
    for k, vote in enumerate(leaders):
        places = offsets + vote
        counts[places] = now = counts[places] + 1
        np.copyto(vote, leaders[k - 1], where=now <= most)
        np.maximum(most, now, out=most)
    return leaders
