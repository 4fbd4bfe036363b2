"""What fitted models say about rows, in one form: rows x classes, or rows x 1 of values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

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

_ROWS_AT_ONCE, _ANSWERS_AT_ONCE = 32_768, 2**23


def models_of(pool: Pool) -> Sequence[Model]:
    if pool.models is None:
        raise InputError(
            "The pool holds predictions, but no models to ask about new rows.",
            "Make it with train(), or give Pool(..., models=).",
        )
    return pool.models


@dataclass(frozen=True)
class Teacher:
    """The members of a pool, answering together: by their mean, unless there is a ``mix``."""

    models: Sequence[Model]
    classes: Sequence[Label]
    mix: Aggregator | None = None

    def predict(self, X: Any, panel: int | None = None) -> tuple[Array, Array]:
        """The members' mean, and on each row their variance summed over columns.

        With a ``panel``, groups of about that many members take the rows in turn.
        """
        panel = panel if panel and self.mix is None else len(self.models)
        rows, groups = row_count(X), max(1, len(self.models) // panel)
        check_output_memory(1, rows, len(self.classes))
        mean, spread = np.empty((rows, max(1, len(self.classes)))), np.empty(rows)
        step = min(_ROWS_AT_ONCE, max(1, _ANSWERS_AT_ONCE // (len(self.models) * mean.shape[1])))
        halves = self._halves if isinstance(X, OffsetRows) else self._quicker_halves
        for group in range(min(groups, rows)):
            models, share = halves[group::groups], np.arange(group, rows, groups)
            for part in np.array_split(share, -(-len(share) // step)):
                block = take_rows(X, part)
                heads = {id(head): head for head, _ in models}
                seen = {key: apply_transforms(head, block) for key, head in heads.items()}
                said = np.stack(
                    [predict_outputs(m, seen[id(head)], self.classes) for head, m in models]
                )
                mean[part] = said.mean(axis=0) if self.mix is None else self.mix(said)
                spread[part] = said.var(axis=0, ddof=min(1, len(said) - 1)).sum(axis=1)
        return mean, spread

    @cached_property
    def _halves(self) -> list[tuple[list[Model], Model]]:
        """Each member's preprocessing and the rest of it. Equal preprocessing is one object."""
        shared: dict[str, list[Model]] = {}
        halves = map(split_head, self.models)
        return [(shared.setdefault(fingerprint(head), head), rest) for head, rest in halves]

    @cached_property
    def _quicker_halves(self) -> list[tuple[list[Model], Model]]:
        return [(head, family_of(rest).fast_predictor(rest)) for head, rest in self._halves]
