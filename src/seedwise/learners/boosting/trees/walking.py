"""Send many rows through a tree at once, with a few array operations for each split.

A library that walks one row at a time spends its time on mispredicted branches. On tens of
thousands of rows this is several times faster, which pays for a larger lesson.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse

from seedwise.core.types import Array, Model
from seedwise.learners.base.fitted import call_errors
from seedwise.learners.boosting.trees.margins import LINKS, link_between

_FEWEST_ROWS = 1000
_TRIAL_ROWS = 32


@dataclass(frozen=True)
class Tree:
    """Numeric splits, each listed before its children. A child ``~k`` is leaf ``k``."""

    features: Sequence[int]
    thresholds: Array
    gaps_go_left: Sequence[bool]
    left: Sequence[int]
    right: Sequence[int]
    values: Array

    def leaves(self, columns: Array, has_gaps: Array) -> Array:
        kind = np.min_scalar_type(len(self.values))
        with np.errstate(over="ignore"):
            cuts = self.thresholds.astype(columns.dtype)
        cuts = np.where(cuts > self.thresholds, np.nextafter(cuts, -np.inf), cuts)
        below: dict[int, Any] = {~k: np.array(k, kind) for k in range(len(self.values))}
        for node in reversed(range(len(self.features))):
            feature = self.features[node]
            if has_gaps[feature] and self.gaps_go_left[node]:
                goes_left = ~(columns[feature] > cuts[node])
            else:
                goes_left = columns[feature] <= cuts[node]
            left, right = below.pop(self.left[node]), below.pop(self.right[node])
            below[node] = goes_left.view(np.uint8) * (left - right)  # It wraps, and wraps back.
            below[node] += right
        return np.asarray(below[0] if self.features else np.zeros(columns.shape[1], kind))


def walked(trees: Sequence[Tree] | None, X: Any) -> list[Array] | None:
    """Each tree's leaf for each row, or None where the library should find them itself."""
    if trees is None or issparse(X) or X.shape[0] < _FEWEST_ROWS:
        return None
    if (array := np.asarray(X)).dtype not in (np.float32, np.float64):
        return None
    columns = np.ascontiguousarray(array.T)
    has_gaps = np.isnan(columns).any(axis=1)
    return [tree.leaves(columns, has_gaps) for tree in trees]


class Walker:
    """Stands in for a fitted model, and is checked against it on the first rows of every call."""

    def __init__(self, model: Model, trees: Sequence[Tree], margins: int) -> None:
        self.model, self.trees, self.margins = model, trees, margins
        self.predict: Callable[[Any], Array] = partial(self._own, "predict")
        if hasattr(model, "predict_proba"):
            self.classes_, self.predict_proba = model.classes_, self._outputs
        else:
            self.predict = self._outputs

    def _outputs(self, X: Any) -> Array:
        own = partial(self._own, "predict_proba" if hasattr(self, "classes_") else "predict")
        trial = own(X[:_TRIAL_ROWS])  # First, so that the model itself refuses unsuitable rows.
        if (leaves := walked(self.trees, X if hasattr(X, "shape") else np.asarray(X))) is not None:
            margins = np.zeros((self.margins, len(leaves[0])))
            for t, (tree, where) in enumerate(zip(self.trees, leaves, strict=True)):
                margins[t % self.margins] += tree.values.take(where)
            if link := link_between(margins.T[:_TRIAL_ROWS], trial):
                return LINKS[link](margins.T)
        return own(X)

    def _own(self, method: str, X: Any) -> Array:
        with call_errors(self.model, method):
            return np.asarray(getattr(self.model, method)(X))
