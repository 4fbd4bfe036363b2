"""Evaluate trees on many rows at once, with a few array operations for each split.

LightGBM walks a tree one row at a time, and spends its time on mispredicted branches. On the tens
of thousands of rows in a transfer set this evaluator is faster, and about halves the time that
distillation takes (``benchmarks/training.py``).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse

from seedwise.core.types import Array, Model
from seedwise.learners.base.fitted import call_errors
from seedwise.learners.base.links import LINKS, infer_link

_MIN_ROWS = 1000
_TRIAL_ROWS = 32


@dataclass(frozen=True)
class Tree:
    """A tree of numeric splits, each listed before its children. Child ``~k`` is leaf ``k``."""

    features: Sequence[int]
    thresholds: Array
    missing_goes_left: Sequence[bool]
    left: Sequence[int]
    right: Sequence[int]
    values: Array

    def leaves(self, columns: Array, has_missing: Array) -> Array:
        """The leaf of each row, given columns x rows and which columns have missing values."""
        dtype = np.min_scalar_type(len(self.values))
        with np.errstate(over="ignore"):
            cuts = self.thresholds.astype(columns.dtype)
        # Rounding each threshold down keeps every comparison the same in a narrower type.
        cuts = np.where(cuts > self.thresholds, np.nextafter(cuts, -np.inf), cuts)
        below: dict[int, Any] = {~k: np.array(k, dtype) for k in range(len(self.values))}
        for node in reversed(range(len(self.features))):
            feature = self.features[node]
            if has_missing[feature] and self.missing_goes_left[node]:
                goes_left = ~(columns[feature] > cuts[node])
            else:
                goes_left = columns[feature] <= cuts[node]
            left, right = below.pop(self.left[node]), below.pop(self.right[node])
            # This is np.where without branches. Any unsigned overflow is undone by the addition.
            below[node] = goes_left.view(np.uint8) * (left - right)
            below[node] += right
        return np.asarray(below[0] if self.features else np.zeros(columns.shape[1], dtype))


def find_leaves(trees: Sequence[Tree] | None, X: Any) -> list[Array] | None:
    """For each tree, the leaf of each row. None if the library should find them instead."""
    if trees is None or issparse(X) or X.shape[0] < _MIN_ROWS:
        return None
    if (array := np.asarray(X)).dtype not in (np.float32, np.float64):
        return None
    columns = np.ascontiguousarray(array.T)
    has_missing = np.isnan(columns).any(axis=1)
    return [tree.leaves(columns, has_missing) for tree in trees]


class FastPredictor:
    """A stand-in for a fitted model, checked against it on the first rows of each call."""

    def __init__(self, model: Model, trees: Sequence[Tree], margins: int) -> None:
        self.model, self.trees, self.margins = model, trees, margins
        self.predict: Callable[[Any], Array] = partial(self._call_model, "predict")
        if hasattr(model, "predict_proba"):
            self.classes_, self.predict_proba = model.classes_, self._outputs
        else:
            self.predict = self._outputs

    def _outputs(self, X: Any) -> Array:
        own = partial(self._call_model, "predict_proba" if hasattr(self, "classes_") else "predict")
        trial = own(X[:_TRIAL_ROWS])  # This comes first so that the model validates the rows.
        if leaves := find_leaves(self.trees, X if hasattr(X, "shape") else np.asarray(X)):
            margins = np.zeros((self.margins, len(leaves[0])))
            for t, (tree, where) in enumerate(zip(self.trees, leaves, strict=True)):
                margins[t % self.margins] += tree.values.take(where)
            if link := infer_link(margins.T[:_TRIAL_ROWS], trial):
                return LINKS[link](margins.T)
        return own(X)

    def _call_model(self, method: str, X: Any) -> Array:
        with call_errors(self.model, method):
            return np.asarray(getattr(self.model, method)(X))
