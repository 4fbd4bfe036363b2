"""An ensemble's error and flip rate by its size: measured within the pool, extrapolated beyond."""

import math

import numpy as np

from seedwise.core.kinds import row_blocks
from seedwise.core.results import Table
from seedwise.core.types import Array
from seedwise.measure.ensembles.averages import Averages
from seedwise.measure.ensembles.votes import Tally, VoteCounts, Votes

_LARGER_SIZES = (3, 5, 7, 10, 15, 20, 30, 50, 100, 200, 500, 1000, 2000, 4000)
_ENOUGH_GAIN = 0.8  # The recommended size achieves this fraction of the largest gain.
_MIN_MEMBERS_TO_SCALE = 10
_HARMFUL = 1.05  # A vote does harm if its error is this many times the average member's.
_TOO_DIVERSE = 1.2  # From this ratio of flip rate to error, 4/3 G is far above the vote's error.
_SHUFFLES = 100_000  # The standard error is then at most 0.16% of the fraction of disputed rows.
_TRUE_CLASS = 0


def vote_curve(tally: Tally, averages: Averages | None) -> Table:
    """The curve of an equally weighted vote. A value that cannot be given is NaN."""
    count = len(tally.votes.decisions)
    sizes, (errors, flips) = _sizes(count), _subset_means(tally.votes)
    flips[0] = tally.disagreement.mean() * count / (count - 1)
    error = np.full(len(sizes), np.nan)
    if tally.votes.truth is not None:
        errors[:2], errors[-1] = tally.error.mean(), tally.vote_error.mean()  # These are exact.
        error = np.append(errors, _extrapolate_error(tally, sizes[count:], count, flips[0]))
    # Flips fall as 1 / sqrt(size). They are extrapolated from an odd size, which has fewer ties.
    odd = len(flips) - 1 + len(flips) % 2
    extrapolated = flips[odd - 1] * np.sqrt(odd / sizes[len(flips) :])
    columns = {"size": sizes, "error": error, "error_estimated": sizes > count}
    columns |= {"flip_rate": np.append(flips, extrapolated), "flips_estimated": 2 * sizes > count}
    return Table(columns | ({"loss": _mean_loss(averages, sizes, count)} if averages else {}))


def mean_curve(averages: Averages, count: int) -> Table:
    """The curve of the mean of regression values, whose error is the squared error."""
    sizes = _sizes(count)
    error = _mean_loss(averages, sizes, count)
    rmse = np.sqrt(2 * averages.rows["diversity"] * count / (count - 1)).mean()
    columns = {"size": sizes, "error": error, "error_estimated": sizes > count}
    return Table(columns | {"rmse": rmse / np.sqrt(sizes), "flips_estimated": sizes > 1})


def recommend_size(curve: Table) -> int:
    """The smallest size that achieves most of the largest fall in error on the curve."""
    fall = curve["error"][0] - curve["error"]
    return int(curve["size"][np.argmax(fall >= _ENOUGH_GAIN * np.nanmax(fall) * (1 - 1e-9))])


def _sizes(count: int) -> Array:
    larger = [size for size in _LARGER_SIZES if count < size <= max(100, 2 * count)]
    return np.array([*range(1, count + 1), *larger])


def _mean_loss(averages: Averages, sizes: Array, count: int) -> Array:
    loss = np.mean(averages.rows.get("member_loss", np.nan))
    return _squared_loss(float(loss), float(averages.rows["diversity"].mean()), sizes, count)


def _squared_loss(loss: float, diversity: float, sizes: Array, count: int) -> Array:
    """An unbiased estimate of the squared loss of a mean of each size, from ``count`` members."""
    return np.asarray(np.maximum(loss - (1 - 1 / sizes) * count / (count - 1) * diversity, 0))


def _extrapolate_error(tally: Tally, sizes: Array, count: int, flip_rate: float) -> Array:
    """Estimate the error of larger votes, or give NaN where the estimate would be unreliable.

    A vote's error is roughly proportional to G, half the Brier score of the vote shares, and G can
    be extrapolated exactly. The proportion breaks down if the vote does harm.
    """
    error, measured = float(tally.error.mean()), float(tally.vote_error.mean())
    brier = _squared_loss(error, float(tally.disagreement.mean()) / 2, sizes, count)
    scaled = measured * brier / (tally.brier.mean() or 1)
    if measured <= _HARMFUL * error:
        if count >= _MIN_MEMBERS_TO_SCALE or not flip_rate:
            return np.asarray(scaled)
        if count >= 3 and flip_rate < _TOO_DIVERSE * error:
            return np.asarray(np.clip(4 / 3 * brier, scaled, measured))
    return np.full(len(sizes), np.nan)


def _subset_means(votes: Votes) -> tuple[Array, Array]:
    """The error of a vote among k of the N members, and the flip rate between two such votes.

    Both are Monte Carlo means over the ways to choose the members, for k up to N and up to N / 2.
    On one row they depend only on how many votes each class got. So each row is reduced to that
    pattern, which is shuffled many times. One pass along a shuffle gives the winner for every k,
    and a pass from its other end gives a second ensemble that shares no member with the first.
    """
    count, items = votes.decisions.shape
    patterns = np.concatenate([_patterns(c, count) for c in votes.count(np.ones(count, int))])
    disputed = patterns[:, 0] != patterns[:, -1]
    errors, flips = np.zeros(count), np.zeros(count // 2)
    errors += np.count_nonzero(patterns[~disputed, 0] != _TRUE_CLASS)

    patterns = patterns[disputed]
    # Sorting the patterns makes the result independent of the order of the rows.
    patterns = patterns[np.argsort(patterns.view(f"V{patterns.itemsize * count}").ravel())]
    each, rng = math.ceil(_SHUFFLES / max(1, len(patterns))), np.random.default_rng(0)
    for part in row_blocks(count, len(patterns) * each, 1):
        shuffled = rng.permuted(patterns[np.arange(part.start, part.stop) // each], axis=1).T
        leaders, others = _leaders(shuffled), _leaders(shuffled[::-1][: len(flips)])
        errors += np.count_nonzero(leaders != _TRUE_CLASS, axis=1) / each
        flips += np.count_nonzero(leaders[: len(flips)] != others, axis=1) / each
    return errors / items, flips / items


def _patterns(counts: VoteCounts, members: int) -> Array:
    """Items x members of sorted votes: the true class is 0, and the others go by popularity."""
    order = np.lexsort((-counts.weight, ~counts.is_true, counts.item))
    has_true = counts.is_true[order][counts.first]
    rank = np.arange(len(order)) - np.where(has_true, counts.first, counts.first - 1)[counts.item]
    votes = np.repeat(rank.astype(np.min_scalar_type(members)), counts.weight[order])
    return votes.reshape(-1, members)


def _leaders(votes: Array) -> Array:
    """From votes x shuffles, the class that leads after each vote.

    In a tie, the class that reached the top count first keeps the lead, which splits ties evenly.
    """
    width, shuffles = int(votes.max()) + 1, votes.shape[1]
    counts, offsets = np.zeros(shuffles * width, np.int16), np.arange(shuffles) * width
    leaders, top = np.array(votes, order="C"), np.zeros(shuffles, np.int16)
    for k, vote in enumerate(leaders):
        cells = offsets + vote
        counts[cells] = now = counts[cells] + 1
        np.copyto(vote, leaders[k - 1], where=now <= top)
        np.maximum(top, now, out=top)
    return leaders
