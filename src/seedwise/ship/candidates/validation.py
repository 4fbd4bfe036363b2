"""Cross-validate a way to fit a model, and retrain it on changed rows to see how far it moves.

The folds are keyed by row and ignore the seed, so the next retrain has nearly the same evidence.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from seedwise.core.labels import label_positions, unique_labels
from seedwise.core.types import Array
from seedwise.learners.common.outputs import align_classes
from seedwise.ship.candidates.fits import SteadyFits
from seedwise.training.fitting import Failure, Fitted
from seedwise.training.keys import RowKeys
from seedwise.training.members import Member, RowMask
from seedwise.training.pooling import classes_of

MIN_ROWS = 60
"""With fewer training rows, or queries, nothing is cross-validated."""

MIN_CLASS_ROWS = 5
"""Nor is it with a smaller class, which regularisation could wipe out unnoticed."""

_FOLDS = 4
# Folds are used until they hold this many rows, and this many outside the most common class.
_ROWS_TO_SCORE, _RARE_ROWS_TO_SCORE = 1500, 200
_SHARE_TO_RETRAIN = 1 / 3  # Of those numbers, for the folds that are also retrained.
_MAX_RETRAINED = 2
_MAX_FOLD_ROWS = 20_000
_CHANGE_BLOCKS = 20  # Each of two retrains lacks its own block of rows.
_FOLD_SALT, _CHANGE_SALT = 2**40, 2**40 + 1  # These are above any seed.

Plan: TypeAlias = Callable[[Array], Sequence[Member]]
"""From a mask of the rows that may be trained on, to the members that stand for a candidate."""


class Retrained(NamedTuple):
    """Outputs for unseen rows, and how they change when another 5% of the rows is left out."""

    outputs: Array
    changes: Array


class CrossValidation:
    """Fits on keyed folds. Outputs are fits x rows x columns, as ``predict_outputs`` has them.

    Attributes:
        rows: The rows that are scored, fold after fold.
        classes: The label of each column of the outputs. Empty for regression.
    """

    def __init__(self, fits: SteadyFits, keys: RowKeys) -> None:
        self._fits, train = fits, fits.train
        self.classes = classes_of(fits.kind, train.y, None) or ()
        folds = [keys.block(_FOLD_SALT, index, _FOLDS) for index in range(_FOLDS)]
        blocks = -(-int(folds[0].sum()) // _MAX_FOLD_ROWS) * _FOLDS
        if blocks > _FOLDS:  # A smaller fold has rows enough, and leaves more to train on.
            folds = [keys.block(_FOLD_SALT, index, blocks) for index in range(_FOLDS)]
        needed = _ROWS_TO_SCORE / len(train.y)
        if self.classes:
            common = np.bincount(unique_labels(np.ravel(train.y))[1]).max()
            needed = max(needed, _RARE_ROWS_TO_SCORE / (len(train.y) - common))
        self._folds = folds[: int(np.ceil(needed * blocks))]
        self._retrained = min(_MAX_RETRAINED, int(np.ceil(_SHARE_TO_RETRAIN * needed * blocks)))
        self._keys = keys
        self.rows = train.take(np.concatenate([*map(np.flatnonzero, self._folds)]))

    def outputs(self, plan: Plan) -> Array:
        """What each of the plan's fits predicts for ``rows``, having been trained without them."""
        return self._predict(self._members(plan, self._folds, 0))

    def retrained(self, plan: Plan) -> Retrained:
        """The same for the first of those rows, with the changes that a retrain causes."""
        twins = [self._members(plan, self._folds[: self._retrained], block) for block in (0, 1)]
        self._fits.run([member for folds in twins for fold in folds for member in fold])
        before, after = map(self._predict, twins)
        return Retrained(before, after - before)

    def _members(self, plan: Plan, folds: Sequence[Array], block: int) -> list[list[Member]]:
        """For each fold, the plan's members. Of the other rows, they also lack this block."""
        return [
            [
                replace(m, name=f"{m.name}_fold_{index}_{block}", fold=RowMask.of(fold))
                for m in plan(~fold & ~self._keys.block(_CHANGE_SALT, block, _CHANGE_BLOCKS, ~fold))
            ]
            for index, fold in enumerate(folds)
        ]

    def _predict(self, folds: Sequence[Sequence[Member]]) -> Array:
        outcomes = self._fits.run([member for fold in folds for member in fold])
        outputs, each = [*map(self._outputs_of, outcomes)], len(folds[0])
        return np.array([np.concatenate(outputs[fit::each]) for fit in range(each)], float)

    def _outputs_of(self, outcome: Fitted | Failure) -> Array:
        if isinstance(outcome, Failure):
            raise outcome.to_error("a model for cross-validation")
        if outcome.kind == "values":
            return outcome.predictions.reshape(-1, 1)
        if outcome.kind == "labels":
            columns = label_positions(np.ravel(outcome.predictions), self.classes)
            return np.asarray(columns[:, None] == np.arange(len(self.classes)))
        return align_classes(outcome.predictions, outcome.classes or self.classes, self.classes)
