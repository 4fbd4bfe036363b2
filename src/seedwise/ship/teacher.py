"""What fitted models say about rows, in one form: rows x classes, or rows x 1 of values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.labels import positions
from seedwise.core.memory import check_memory
from seedwise.core.pool import Pool
from seedwise.core.types import Array, Estimator, Label
from seedwise.learners import family_of
from seedwise.learners.fitted import split_head, transformed
from seedwise.learners.offsets import OffsetRows
from seedwise.learners.outputs import aligned, predict
from seedwise.learners.wrappers import fingerprint
from seedwise.ship.mixing import Mix
from seedwise.training.containers import row_count, taken

_ROWS_AT_ONCE, _ANSWERS_AT_ONCE = 32_768, 2**23


def models_of(pool: Pool) -> Sequence[Estimator]:
    if pool.models is None:
        raise InputError(
            "The pool holds predictions, but no models to ask about new rows.",
            "Make it with train(), or give Pool(..., models=).",
        )
    return pool.models


def check_answers(copies: int, rows: int, classes: int) -> None:
    check_memory(
        8 * copies * rows * classes,
        f"Scoring each of {classes:,} classes on {rows:,} rows",
        "Use fewer rows at a time, and check that the labels are classes, not ids or amounts.",
    )


def answers(model: Estimator, X: Any, classes: Sequence[Label]) -> Array:
    """Probabilities, votes where the model gives only labels, or values if there are no classes."""
    if not classes:
        return np.asarray(predict(model, X, "values"), float).reshape(-1, 1)
    check_answers(1, row_count(X), len(classes))
    if hasattr(model, "predict_proba"):
        scores = np.asarray(predict(model, X, "probabilities"), float)
        return aligned(scores, getattr(model, "classes_", classes), classes)
    said = predict(model, X, "labels")
    if said.dtype.kind == "f" and said.min() >= 0 and said.max() <= 1 and (said % 1).any():
        scores = said.reshape(len(said), -1)  # As from a native booster, or a Keras model.
        scores = np.hstack([1 - scores, scores]) if scores.shape[1] == 1 else scores
        return aligned(scores.astype(float), classes, classes)
    labels = positions(said.ravel(), classes)
    return np.asarray(labels[:, None] == np.arange(len(classes)), float)


@dataclass(frozen=True)
class Teacher:
    """The members of a pool, answering together: by their mean, unless there is a ``mix``."""

    models: Sequence[Estimator]
    classes: Sequence[Label]
    mix: Mix | None = None

    def ask(self, X: Any, panel: int | None = None) -> tuple[Array, Array]:
        """The members' mean, and on each row their variance summed over columns.

        With a ``panel``, groups of about that many members take the rows in turn.
        """
        panel = panel if panel and self.mix is None else len(self.models)
        rows, groups = row_count(X), max(1, len(self.models) // panel)
        check_answers(1, rows, len(self.classes))
        mean, spread = np.empty((rows, max(1, len(self.classes)))), np.empty(rows)
        step = min(_ROWS_AT_ONCE, max(1, _ANSWERS_AT_ONCE // (len(self.models) * mean.shape[1])))
        halves = self._halves if isinstance(X, OffsetRows) else self._quicker_halves
        for group in range(min(groups, rows)):
            models, share = halves[group::groups], np.arange(group, rows, groups)
            for part in np.array_split(share, -(-len(share) // step)):
                block = taken(X, part)
                heads = {id(head): head for head, _ in models}
                seen = {key: transformed(head, block) for key, head in heads.items()}
                said = np.stack([answers(m, seen[id(head)], self.classes) for head, m in models])
                mean[part] = said.mean(axis=0) if self.mix is None else self.mix(said)
                spread[part] = said.var(axis=0, ddof=min(1, len(said) - 1)).sum(axis=1)
        return mean, spread

    @cached_property
    def _halves(self) -> list[tuple[list[Estimator], Estimator]]:
        """Each member's preprocessing and the rest of it. Equal preprocessing is one object."""
        shared: dict[str, list[Estimator]] = {}
        halves = map(split_head, self.models)
        return [(shared.setdefault(fingerprint(head), head), rest) for head, rest in halves]

    @cached_property
    def _quicker_halves(self) -> list[tuple[list[Estimator], Estimator]]:
        return [(head, family_of(rest).quicker(rest)) for head, rest in self._halves]
