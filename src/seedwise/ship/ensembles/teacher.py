"""The teacher: the members' joint prediction, and how much they vary on each row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from seedwise.core.containers import row_count, take_rows
from seedwise.core.errors import InputError
from seedwise.core.offsets import OffsetRows
from seedwise.core.pool import Pool
from seedwise.core.types import Array, Label, Model
from seedwise.learners.base.fitted import apply_transforms, split_head
from seedwise.learners.base.identity import fingerprint
from seedwise.learners.common.outputs import check_output_memory, predict_outputs
from seedwise.learners.registry import family_of
from seedwise.ship.ensembles.aggregation import Aggregator

_BLOCK_ROWS, _BLOCK_CELLS = 32_768, 2**23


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


@dataclass(frozen=True)
class Teacher:
    """Fitted estimators that predict together: by their mean, unless there is an ``aggregator``."""

    models: Sequence[Model]
    classes: Sequence[Label]
    aggregator: Aggregator | None = None

    def predict(self, X: Any, teachers_per_row: int | None = None) -> MeanVariance:
        """Predict in blocks. ``teachers_per_row`` limits how many members predict each row."""
        rows, groups = row_count(X), 1
        if teachers_per_row and self.aggregator is None:
            groups = max(1, len(self.models) // teachers_per_row)
        check_output_memory(1, rows, len(self.classes))
        mean, variance = np.empty((rows, max(1, len(self.classes)))), np.empty(rows)
        step = min(_BLOCK_ROWS, max(1, _BLOCK_CELLS // (len(self.models) * mean.shape[1])))
        pipelines = self._pipelines if isinstance(X, OffsetRows) else self._fast_pipelines
        for group in range(min(groups, rows)):
            models, assigned = pipelines[group::groups], np.arange(group, rows, groups)
            for part in np.array_split(assigned, -(-len(assigned) // step)):
                block = take_rows(X, part)
                heads = {id(head): head for head, _ in models}
                inputs = {key: apply_transforms(head, block) for key, head in heads.items()}
                outputs = [predict_outputs(m, inputs[id(head)], self.classes) for head, m in models]
                mean[part], variance[part] = MeanVariance.of(np.stack(outputs), self.aggregator)
        return MeanVariance(mean, variance)

    @cached_property
    def _pipelines(self) -> list[tuple[list[Model], Model]]:
        """Each member's preprocessing and its last step. Equal preprocessing is one object."""
        shared: dict[str, list[Model]] = {}
        parts = map(split_head, self.models)
        return [(shared.setdefault(fingerprint(head), head), last) for head, last in parts]

    @cached_property
    def _fast_pipelines(self) -> list[tuple[list[Model], Model]]:
        return [(head, family_of(last).fast_predictor(last)) for head, last in self._pipelines]
