"""Fold several boosters into one, whose margins are exactly the mean of theirs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from seedwise.core.types import Model
from seedwise.learners.boosting.trees.booster import Booster


def merge_boosters(
    adapter: type[Booster], plain: Model, members: Sequence[Model], X: Any
) -> Model | None:
    """A copy of ``plain`` with the members' trees, if it proves exact on the rows ``X``."""
    try:
        merged, boosters = adapter(plain), [*map(adapter, members)]
        merged.merge(boosters, X)
    except NotImplementedError:
        return None
    margins = [booster.margins(X) for booster in boosters]
    error = np.abs(merged.margins(X) - np.mean(margins, axis=0)).max()
    return merged.model if error <= 1e-4 * np.abs(margins).max() else None
