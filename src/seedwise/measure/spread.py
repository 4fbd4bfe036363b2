"""The statistics behind ``stability``, computed block by block, with their jackknife values."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from seedwise.core.kinds import row_blocks
from seedwise.core.pool import Pool
from seedwise.core.types import Array
from seedwise.measure.intervals import Estimate, Statistic, pairwise_jackknife
from seedwise.measure.labels import decide_block, narrow_blocks

_BlockStatistics: TypeAlias = dict[str, tuple[Array, Array]]
"""By name: each row's value, and members x rows of its values with each member left out."""


@dataclass(frozen=True)
class Spread:
    """How much the members differ.

    Attributes:
        estimates: Whichever of variance, rmse, flip_rate, disagreement, positive_rate and
            positive_flips apply to the pool.
        pairwise: Members x members: the fraction of rows that two members decide differently, or
            for regression without a threshold, their root mean squared difference.
    """

    estimates: dict[str, Estimate]
    pairwise: Array

    def statistics(self, groups: Array | None) -> dict[str, Statistic]:
        """The variance, the rmse and whichever rates apply, each with its interval."""
        intervals = {
            "variance": self.estimates["variance"].log_interval(groups, spread=True),
            "rmse": self.estimates["rmse"].root_interval(groups),
        }
        for name in ("flip_rate", "disagreement", "positive_rate"):
            if rate := self.estimates.get(name):
                intervals[name] = rate.proportion_interval(groups, spread=name == "disagreement")
        return {name: (self.estimates[name].value, ends) for name, ends in intervals.items()}


def spread_of(pool: Pool) -> Spread:
    count, decision_rule = pool.n_members, pool.decision_rule
    rows: dict[str, Array] = {}
    jackknife: dict[str, Array] = {}
    pairwise = np.zeros((count, count))
    for part, block in narrow_blocks(pool, in_pairs=True):
        deviation = np.subtract(block, block[0], dtype=float)  # Equal members give an exact zero.
        deviation -= deviation.mean(axis=0)
        statistics = _output_statistics(deviation, max(1, len(pool.classes)))
        if decision_rule.decides:
            decisions = decide_block(pool, part, block)
            differ = differences(decisions)
            pairwise += np.count_nonzero(differ, axis=2)
            statistics |= _flip_statistics(np.ascontiguousarray(differ.sum(axis=1, dtype=np.int32)))
            if (positive := decision_rule.positives(decisions)) is not None:
                statistics |= _positive_statistics(positive)
        else:
            pairwise += deviation[..., 0] @ deviation[..., 0].T
        for name, (whole, left_out) in statistics.items():
            rows.setdefault(name, np.empty(pool.n_rows))[part] = whole
            jackknife[name] = jackknife.get(name, 0) + left_out.sum(axis=1) / pool.n_rows
    pairwise /= pool.n_rows
    if not decision_rule.decides:
        own = pairwise.diagonal()
        pairwise = np.sqrt(np.maximum(own + own[:, None] - 2 * pairwise, 0))
    return Spread({name: Estimate(rows[name], jackknife[name]) for name in rows}, pairwise)


def differences(decisions: Array) -> Array:
    """Whether two members decide a row differently on any label, as members x members x rows."""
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


def _output_statistics(deviation: Array, width: int) -> _BlockStatistics:
    count = len(deviation)
    squares = np.einsum("mic,mic->mi", deviation, deviation) / width
    total = squares.sum(axis=0)
    variance = total / (count - 1)
    left_out = np.maximum(total - squares * count / (count - 1), 0) / max(count - 2, 1)
    return {
        "variance": (variance, left_out),
        "rmse": (np.sqrt(2 * variance), np.sqrt(2 * left_out)),
    }


def _flip_statistics(opponents: Array) -> _BlockStatistics:
    """``opponents`` is members x rows: how many other members decide the row differently."""
    count, pairs, left_out = len(opponents), opponents.sum(axis=0), pairwise_jackknife(opponents)
    return {
        "flip_rate": (pairs / (count * (count - 1)), left_out),
        "disagreement": (pairs > 0, left_out > 0),
    }


def _positive_statistics(positive: Array) -> _BlockStatistics:
    """How often a label is positive, and how often that flips, from members x rows x labels."""
    count, votes = len(positive), positive.sum(axis=0)

    def rates(votes: Array, voters: int) -> tuple[Array, Array]:
        flips = 2 * votes * (voters - votes) / max(voters * (voters - 1), 1)
        return votes.mean(axis=-1) / voters, flips.mean(axis=-1)

    pairs = zip(rates(votes, count), rates(votes - positive, count - 1), strict=True)
    return dict(zip(("positive_rate", "positive_flips"), pairs, strict=True))


def top_k_overlap(scores: Array, k: int) -> Estimate:
    """The fraction of one member's top ``k`` rows that are also in another's top ``k``.

    Rows tied at the cut-off share the remaining places, so their order never matters.
    """
    count, rows = scores.shape
    cut = np.array([np.partition(member, rows - k)[rows - k] for member in scores])[:, None]
    near = np.flatnonzero((scores >= cut).any(axis=0))
    above, at = scores[:, near] > cut, scores[:, near] == cut
    fraction = (k - above.sum(axis=1, keepdims=True)) / at.sum(axis=1, keepdims=True)
    in_top = np.where(at, fraction, above).astype(np.float32)
    totals, by_row = np.empty(count), np.zeros(rows)
    for m in range(count):
        missed = np.abs(in_top - in_top[m]).sum(axis=0, dtype=float) / (2 * k)
        totals[m] = missed.sum()
        by_row[near] += missed
    return Estimate(1 - by_row * rows / (count * (count - 1)), 1 - pairwise_jackknife(totals))
