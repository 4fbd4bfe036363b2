"""The streamed sums behind the stability measures, each with its leave-one-member-out twin."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from seedwise.core.kinds import row_blocks
from seedwise.core.pool import Pool
from seedwise.core.types import Array
from seedwise.measure.intervals import Estimate
from seedwise.measure.labels import decide_block, narrow_blocks


@dataclass(frozen=True)
class Spread:
    """How the members differ.

    Attributes:
        estimates: Whichever of variance, rmse, flip_rate, disagreement, positive_rate and
            positive_flips apply to the pool.
        pairwise: Members x members: the share of rows decided differently, or where nothing is
            decided, the root mean squared difference.
    """

    estimates: dict[str, Estimate]
    pairwise: Array


def spread_of(pool: Pool) -> Spread:
    count, decision_rule = pool.n_members, pool.decision_rule
    rows: dict[str, Array] = {}
    without: dict[str, Array] = {}
    pairwise = np.zeros((count, count))
    for part, block in narrow_blocks(pool, in_pairs=True):
        deviation = np.subtract(block, block[0], dtype=float)  # Equal members give an exact zero.
        deviation -= deviation.mean(axis=0)
        figures = _output_figures(deviation, max(1, len(pool.classes)))
        if decision_rule.decides:
            decisions = decide_block(pool, part, block)
            differ = differences(decisions)
            pairwise += np.count_nonzero(differ, axis=2)
            figures |= _decision_figures(np.ascontiguousarray(differ.sum(axis=1, dtype=np.int32)))
            if (positive := decision_rule.positives(decisions)) is not None:
                figures |= _positive_figures(positive)
        else:
            pairwise += deviation[..., 0] @ deviation[..., 0].T
        for name, (whole, left_out) in figures.items():
            rows.setdefault(name, np.empty(pool.n_rows))[part] = whole
            without[name] = without.get(name, 0) + left_out.sum(axis=1) / pool.n_rows
    pairwise /= pool.n_rows
    if not decision_rule.decides:
        own = pairwise.diagonal()
        pairwise = np.sqrt(np.maximum(own + own[:, None] - 2 * pairwise, 0))
    return Spread({name: Estimate(rows[name], without[name]) for name in rows}, pairwise)


def differences(decisions: Array) -> Array:
    """Members x members x rows: whether two members decide a row differently, on any label."""
    count, rows = decisions.shape[:2]
    if decisions.ndim == 2:
        order: Literal["C", "F"] = "F" if count > rows else "C"  # A long inner axis is far faster.
        decisions = decisions.astype(np.min_scalar_type(int(decisions.max())), order=order)
        return np.asarray(decisions != decisions[:, None])
    packed = np.packbits(decisions, axis=2)
    differ = np.empty((count, count, rows), bool)
    for some in row_blocks(count, count, packed[0].size):
        differ[some] = (packed != packed[some, None]).any(axis=3)
    return differ


def _output_figures(deviation: Array, width: int) -> dict[str, tuple[Array, Array]]:
    count = len(deviation)
    squares = np.einsum("mic,mic->mi", deviation, deviation) / width
    total = squares.sum(axis=0)
    variance = total / (count - 1)
    left_out = np.maximum(total - squares * count / (count - 1), 0) / max(count - 2, 1)
    return {
        "variance": (variance, left_out),
        "rmse": (np.sqrt(2 * variance), np.sqrt(2 * left_out)),
    }


def _decision_figures(opponents: Array) -> dict[str, tuple[Array, Array]]:
    """From members x rows: how many others decide the row differently."""
    count = len(opponents)
    pairs = opponents.sum(axis=0)
    left_out = pairs - 2 * opponents
    return {
        "flip_rate": (pairs / (count * (count - 1)), left_out / max((count - 1) * (count - 2), 1)),
        "disagreement": (pairs > 0, left_out > 0),
    }


def _positive_figures(positive: Array) -> dict[str, tuple[Array, Array]]:
    """From members x rows x labels: how often a label is positive, and how often that flips."""
    count = len(positive)
    votes = positive.sum(axis=0)

    def figures(votes: Array, voters: int) -> tuple[Array, Array]:
        flips = 2 * votes * (voters - votes) / max(voters * (voters - 1), 1)
        return votes.mean(axis=-1) / voters, flips.mean(axis=-1)

    pairs = zip(figures(votes, count), figures(votes - positive, count - 1), strict=True)
    return dict(zip(("positive_rate", "positive_flips"), pairs, strict=True))


def shortlist_turnover(scores: Array, k: int) -> Estimate:
    """The share of one member's top ``k`` rows that another's top ``k`` leaves out.

    Rows tied at the cut-off share the remaining places, so their order never matters.
    """
    count, rows = scores.shape
    cut = np.array([np.partition(member, rows - k)[rows - k] for member in scores])[:, None]
    near = np.flatnonzero((scores >= cut).any(axis=0))
    above, at = scores[:, near] > cut, scores[:, near] == cut
    share = (k - above.sum(axis=1, keepdims=True)) / at.sum(axis=1, keepdims=True)
    places = (above + at * share).astype(np.float32)
    totals, by_row = np.empty(count), np.zeros(rows)
    for m in range(count):
        gaps = np.abs(places - places[m]).sum(axis=0, dtype=float) / (2 * k)
        totals[m] = gaps.sum()
        by_row[near] += gaps
    left_out = (totals.sum() - 2 * totals) / max((count - 1) * (count - 2), 1)
    return Estimate(by_row * rows / (count * (count - 1)), left_out)
