"""The teacher: the members' joint prediction, and how much they vary on each row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from seedwise.core.containers import row_count, take_rows
from seedwise.core.errors import InputError
from seedwise.core.pool import Pool
from seedwise.core.types import Array, Label, Model
from seedwise.learners.base.fitted import apply_transforms, split_head
from seedwise.learners.base.identity import fingerprint
from seedwise.learners.common.joint import JointPredictor
from seedwise.learners.common.outputs import check_output_memory
from seedwise.ship.ensembles.aggregation import Aggregator

_BLOCK_ROWS, _BLOCK_CELLS = 65_536, 2**23


def models_of(pool: Pool) -> Sequence[Model]:
    if pool.models is None:
        raise InputError(
            "The pool holds predictions, but no models with which to predict new rows.",
            "Make it with train(), or give Pool(..., models=).",
        )
    return pool.models


class MeanVariance(NamedTuple):
    """The members' joint prediction, and their variance.

    Attributes:
        mean: Rows x classes of probabilities, or rows x 1 of regression values.
        variance: For each row, summed over the columns. It stands for how much plain retrains
            differ, and so ignores any weights.
    """

    mean: Array
    variance: Array

    @classmethod
    def of(cls, outputs: Array, aggregator: Aggregator | None) -> Self:
        """Reduce members x rows x columns. Without an aggregator, the members count equally."""
        mean = outputs.mean(axis=0) if aggregator is None else aggregator(outputs)
        return cls(mean, outputs.var(axis=0, ddof=min(1, len(outputs) - 1)).sum(axis=1))


class Encoded(NamedTuple):
    """Rows after a Pipeline's preprocessing, which members with the same need not repeat."""

    rows: Any
    key: str

    @classmethod
    def of(cls, model: Model, X: Any) -> Self:
        head = split_head(model)[0]
        return cls(apply_transforms(head, X), fingerprint(head))


@dataclass(frozen=True)
class Teacher:
    """Fitted estimators that predict together: by their mean, unless there is an ``aggregator``."""

    models: Sequence[Model]
    classes: Sequence[Label]
    aggregator: Aggregator | None = None

    def predict(
        self, X: Any, teachers_per_row: int | None = None, encoded: Encoded | None = None
    ) -> MeanVariance:
        """Predict in blocks. ``teachers_per_row`` limits how many members predict each row."""
        rows, shares = row_count(X), 1
        if teachers_per_row and self.aggregator is None:
            shares = max(1, len(self.models) // teachers_per_row)
        check_output_memory(1, rows, len(self.classes))
        mean, variance = np.empty((rows, max(1, len(self.classes)))), np.empty(rows)
        step = min(_BLOCK_ROWS, max(1, _BLOCK_CELLS // (len(self.models) * mean.shape[1])))
        for share in range(min(shares, rows)):
            members, assigned = (
                range(share, len(self.models), shares),
                np.arange(share, rows, shares),
            )
            for part in np.array_split(assigned, -(-len(assigned) // step)):
                outputs = np.empty((len(self.models), len(part), mean.shape[1]))
                for key, (head, places) in self._by_preprocessing(members).items():
                    if encoded is not None and key == encoded.key:
                        block = take_rows(encoded.rows, part)
                    else:
                        block = apply_transforms(head, take_rows(X, part))
                    outputs[places] = self._predictor(tuple(places)).predict(block)
                mean[part], variance[part] = MeanVariance.of(
                    outputs[share::shares], self.aggregator
                )
        return MeanVariance(mean, variance)

    def _by_preprocessing(self, members: range) -> dict[str, tuple[list[Model], list[int]]]:
        """Each distinct preprocessing by its key, with the members that have it."""
        groups: dict[str, tuple[list[Model], list[int]]] = {}
        for m in members:
            groups.setdefault(self._keys[m], (split_head(self.models[m])[0], []))[1].append(m)
        return groups

    def _predictor(self, members: tuple[int, ...]) -> JointPredictor:
        if members not in self._predictors:
            last_steps = [split_head(self.models[m])[1] for m in members]
            self._predictors[members] = JointPredictor(last_steps, self.classes)
        return self._predictors[members]

    @cached_property
    def _predictors(self) -> dict[tuple[int, ...], JointPredictor]:
        return {}

    @cached_property
    def _keys(self) -> list[str]:
        """Members often share the very same steps, which are then hashed only once."""
        heads = [split_head(model)[0] for model in self.models]
        distinct = {(*map(id, head),): head for head in heads}
        keys = {steps: fingerprint(head) for steps, head in distinct.items()}
        return [keys[*map(id, head)] for head in heads]
