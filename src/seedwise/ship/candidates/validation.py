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

_FOLDS = 4
# Folds are used until they hold this many rows, and this many outside the most common class.
_ROWS_TO_SCORE, _RARE_ROWS_TO_SCORE = 2000, 200
_SHARE_TO_RETRAIN = 1 / 4  # Of those numbers, for the folds that are also retrained.
_MAX_RETRAINED = 2
_MAX_FOLD_ROWS = 20_000
# Two retrains that each lack their own 5% of the rows differ in a tenth of them.
_CHANGE_BLOCKS = 10
_FOLD_SALT, _CHANGE_SALT = 2**40, 2**40 + 1  # These are above any seed.

Plan: TypeAlias = Callable[[Array], Sequence[Member]]
"""From a mask of the rows that may be trained on, to the members that stand for a candidate."""


class Retrained(NamedTuple):
    """Outputs for unseen rows, and how they change when a tenth of the training rows is removed."""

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
        self._removed = keys.block(_CHANGE_SALT, 0, _CHANGE_BLOCKS)
        self.rows = train.take(np.concatenate([*map(np.flatnonzero, self._folds)]))

    def outputs(self, plan: Plan) -> Array:
        """What each of the plan's fits predicts for ``rows``, having been trained without them."""
        return self._predict(plan, self._folds, changed=False)

    def retrained(self, plan: Plan) -> Retrained:
        """The same for the first of those rows, with the changes that a retrain causes."""
        folds = self._folds[: self._retrained]
        before, after = (self._predict(plan, folds, changed) for changed in (False, True))
        return Retrained(before, after - before)

    def _predict(self, plan: Plan, folds: Sequence[Array], changed: bool) -> Array:
        members = [
            replace(m, name=f"{m.name}_fold_{index}_{int(changed)}", fold=RowMask.of(fold))
            for index, fold in enumerate(folds)
            for m in plan(~(fold | self._removed) if changed else ~fold)
        ]
        outputs = [*map(self._outputs_of, self._fits.run(members))]
        each = len(members) // len(folds)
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
