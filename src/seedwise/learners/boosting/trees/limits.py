"""Read off a booster's trees how they keep to the limits in its settings."""

from collections import Counter
from typing import Any

import numpy as np

from seedwise.core.types import Array
from seedwise.learners.base.parameters import Role
from seedwise.learners.boosting.trees.booster import Booster, Growing

_SMALL_LEAVES = 0.1  # On other rows than it was grown on, no tree obeys a minimum exactly.


def leaf_sizes(booster: Booster, X: Any) -> Array:
    """How many rows are in each leaf that any row reaches."""
    counts = np.concatenate([np.bincount(leaves) for leaves in booster.leaves(X)])
    return np.asarray(counts[counts > 0])


def unused(booster: Growing) -> set[int]:
    """The columns that the settings discourage, and that the trees do avoid."""
    discouraged = {*booster.discouraged().tolist()}
    return discouraged and discouraged - {column for column, _ in booster.splits()}


def obeys(old: Booster, seen: Any, member: Booster, X: Any) -> bool:
    """Whether an old model's splits keep to the settings about as well as a member's do."""
    if old.columns != member.columns:
        return False
    if member.chosen(Role.LEAF_SIZE):
        small = leaf_sizes(old, seen) < leaf_sizes(member, X).min() / 2
        if small.mean() > _SMALL_LEAVES:
            return False
    bins, banned = member.chosen(Role.BINS).get("max_bin"), set[int]()
    if isinstance(member, Growing):
        banned = unused(member)
    if not isinstance(old, Growing) or not (bins or banned):
        return True
    thresholds = Counter(column for column, _ in old.splits())
    return banned.isdisjoint(thresholds) and max(thresholds.values(), default=0) <= (bins or np.inf)
