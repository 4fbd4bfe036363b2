"""Find members that are copies of one another, as when a file is given twice."""

import math

import numpy as np

from seedwise.core.kinds import row_blocks
from seedwise.core.labels import natural_sort_key
from seedwise.core.pool import Pool
from seedwise.core.types import Array

_ROUNDING = 1e-3  # Saving with fewer digits may change a run by this fraction of its spread.
_NEARNESS = 1e-2  # Copies also lie within this fraction of their distance to the farthest run.
_CHANCE = 1e-3  # Agreement that is more probable than this may be a coincidence.
_SAMPLE_ROWS = 1000


def find_originals(pool: Pool, covariance: Array) -> Array:
    """For each member, the index of the member that it is a copy of, or else its own index.

    Of several copies, the one whose name sorts first is the original. ``covariance`` is that of the
    members' outputs on a sample of rows. It rules out most pairs; the rest are compared in full.
    """
    variance = covariance.diagonal()
    squared_distance = np.maximum(variance + variance[:, None] - 2 * covariance, 0)
    allowed = np.minimum(_ROUNDING**2 * variance, _NEARNESS**2 * squared_distance.max(axis=1))
    if pool.kind == "labels":
        allowed = np.zeros(len(pool))
    suspected = squared_distance <= 2 * allowed + 1e-12 * variance
    original, unique = np.arange(len(pool)), np.zeros(len(pool), bool)
    for member in sorted(range(len(pool)), key=lambda m: natural_sort_key(pool.members[m])):
        suspects = np.flatnonzero(unique & suspected[member]).tolist()
        matches = (m for m in suspects if _matches(pool, m, member, allowed[m]))
        original[member] = next(matches, member)
        unique[member] = original[member] == member
    for repeated in np.flatnonzero(np.bincount(original) > 1):
        group = np.flatnonzero(original == repeated)
        if _may_be_chance(pool, group):
            original[group] = group
    return original


def _matches(pool: Pool, first: int, second: int, allowed: float) -> bool:
    """Whether the mean over rows of two members' squared distance is at most ``allowed``."""
    if pool.kind == "labels":
        return np.array_equal(pool.decisions()[first], pool.decisions()[second])
    total = 0.0
    for rows in row_blocks(2, pool.n_rows, max(1, len(pool.classes))):
        total += np.square(_outputs(pool, first, rows) - _outputs(pool, second, rows)).sum()
        if total > allowed * pool.n_rows:
            return False
    return True


def _may_be_chance(pool: Pool, group: Array) -> bool:
    """Whether separate runs could be identical by chance, as labels and other coarse outputs can.

    Suppose that the nearest other member differs from the c identical ones on m rows. If all c + 1
    are separate runs, each is equally likely to be the odd one out on each of those rows. So the
    probability of what was observed is (c + 1)^-m for each way to choose c of the members.
    """
    if len(group) == len(pool):
        return True
    if pool.kind == "labels":
        labels = pool.decisions()
        differing = np.array([np.count_nonzero(other != labels[group[0]]) for other in labels])
    else:
        sample = _outputs(pool, group[0], slice(_SAMPLE_ROWS))
        if len(np.unique(sample, axis=0)) > len(sample) / 2:
            return False
        differing = np.zeros(len(pool), int)
        for _, block in pool.blocks():
            differing += (block != block[group[0]]).any(axis=2).sum(axis=1)
    nearest = int(np.delete(differing, group).min())
    log_chance = math.log(math.comb(len(pool), len(group))) - nearest * math.log(len(group) + 1)
    return log_chance > math.log(_CHANCE)


def _outputs(pool: Pool, member: int, rows: slice) -> Array:
    return np.asarray(pool.outputs(rows, slice(member, member + 1))[0], float)
