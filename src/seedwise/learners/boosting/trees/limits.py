"""Check, from a booster's trees, whether it respects the limits in its settings."""

from collections import Counter
from typing import Any

import numpy as np

from seedwise.core.types import Array
from seedwise.learners.base.parameters import Role
from seedwise.learners.boosting.trees.booster import Booster, ExtendableBooster

# A tree meets its minimum leaf size exactly only on the rows that it was grown on.
_MAX_SMALL_LEAF_FRACTION = 0.1


def leaf_sizes(booster: Booster, X: Any) -> Array:
    """How many rows are in each leaf that any row reaches."""
    counts = np.concatenate([np.bincount(leaves) for leaves in booster.leaf_indices(X)])
    return np.asarray(counts[counts > 0])


def unused_columns(booster: ExtendableBooster) -> set[int]:
    """The columns that the settings penalise, and that no tree splits on."""
    penalised = {*booster.penalised_columns().tolist()}
    return penalised - {column for column, _ in booster.splits()} if penalised else set()


def obeys(old: Booster, old_X: Any, member: Booster, X: Any) -> bool:
    """Whether an old model's splits respect the settings about as well as a member's do."""
    if old.columns != member.columns:
        return False
    if member.active(Role.LEAF_SIZE):
        small = leaf_sizes(old, old_X) < leaf_sizes(member, X).min() / 2
        if small.mean() > _MAX_SMALL_LEAF_FRACTION:
            return False
    bins, banned = member.active(Role.BINS).get("max_bin"), set[int]()
    if isinstance(member, ExtendableBooster):
        banned = unused_columns(member)
    if not isinstance(old, ExtendableBooster) or not (bins or banned):
        return True
    thresholds = Counter(column for column, _ in old.splits())
    return banned.isdisjoint(thresholds) and max(thresholds.values(), default=0) <= (bins or np.inf)
