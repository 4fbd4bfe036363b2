"""Find where an old model differs from a new pool by more than chance explains.

A row's *surprise* is their squared distance over the members' variance there. After a retrain on
like data it averages under 1, and stays under about 3 in any region. A changed region stands out
on average even where the members disagree too much for any single row of it to.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.tree import DecisionTreeRegressor

from seedwise.core.types import Array
from seedwise.learners.fitted import Opened
from seedwise.training.containers import columns_of

_FAR_ROW, _FAR_REGION = 36.0, 4.0  # The surprise at which a row, or a region, is half let go.
_MOST_COUNTED = 12.0  # So that a few wild rows do not make a region.
_REGIONS, _SMALLEST_REGION = 12, 0.02


@dataclass(frozen=True)
class Shifts:
    """Regions of a member's features, each with its mean surprise."""

    member: Opened
    regions: DecisionTreeRegressor

    @classmethod
    def among(cls, X: Any, surprise: Array, member: Opened) -> Self:
        tree = DecisionTreeRegressor(
            max_leaf_nodes=_REGIONS, min_samples_leaf=_SMALLEST_REGION, random_state=0
        )
        return cls(member, tree.fit(_numbers(member, X), np.minimum(surprise, _MOST_COUNTED)))

    def hold(self, X: Any, surprise: Array) -> Array:
        """How firmly to keep each row to the old model, from 1 down to 0."""
        return hold_of(surprise, self.regions.predict(_numbers(self.member, X)))


def hold_of(surprise: Array, around: Array | float = 0) -> Array:
    far = np.maximum(np.minimum(surprise / _FAR_ROW, 1e6), around / _FAR_REGION)
    return np.asarray(1 / (1 + far**6))


def _numbers(member: Opened, X: Any) -> Any:
    features = member.features(X)
    if issparse(features):
        return type(features)(
            (np.nan_to_num(features.data), features.indices, features.indptr), features.shape
        )
    columns = [
        c if c.dtype.kind == "f" else pd.util.hash_array(c) % 2**20 for c in columns_of(features)
    ]
    return np.column_stack(columns).clip(-1e38, 1e38)
