"""What a user gives a student to learn from, checked before anything is trained."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from seedwise.core.containers import concat, row_count, take_rows
from seedwise.core.errors import InputError, first_line
from seedwise.core.offsets import OffsetRows
from seedwise.core.samples import Split
from seedwise.core.seeds import check_seed, derive_seed
from seedwise.core.types import Model
from seedwise.ship.distillation.budget import DEFAULT_BUDGET, check_budget
from seedwise.ship.distillation.synthetic import Synthesiser

_TRIAL_ROWS = 50


@dataclass(frozen=True, eq=False)
class DistillationInputs:
    """What a student learns from, beside the pool. ``distill`` describes each field.

    One object serves one run, because each draw of its ``synthesiser`` gives other rows.
    """

    split: Split
    anchor: Model | None = None
    unlabelled: Any = None
    size: float = 1.0
    seed: int = 0
    loss_budget: float = DEFAULT_BUDGET

    def __post_init__(self) -> None:
        if not isinstance(self.size, Real) or not 1 <= float(self.size) <= 100:
            raise InputError(f"The size is {self.size!r}.", "Give a factor from 1 to 100.")
        check_seed(self.seed)
        check_budget(self.loss_budget)
        X, weights = self.split.train.inputs, self.split.train.sample_weight
        if weights is not None and (
            weights.shape != (row_count(X),) or not (weights >= 0).all() or not weights.any()
        ):
            raise InputError(
                "The sample weights are negative, all zero, or not one per row.",
                f"Give {row_count(X):,} numbers of 0 or more.",
            )
        if self.unlabelled is None:
            return
        if isinstance(X, OffsetRows):
            raise InputError(
                "Unlabelled rows have no offsets to be predicted with.", "Leave them out."
            )
        try:
            concat([take_rows(rows, np.arange(1)) for rows in (X, self.unlabelled)])
        except Exception as error:  # Each library of tables has errors of its own.
            raise InputError(
                f"The unlabelled rows are not like the training rows: {first_line(error)}.",
                "Give the same columns, in the same kind of table.",
            ) from error

    @property
    def first_rows(self) -> Any:
        """A few training rows, on which a model is tried."""
        X = self.split.train.inputs
        return take_rows(X, np.arange(min(_TRIAL_ROWS, row_count(X))))

    @cached_property
    def synthesiser(self) -> Synthesiser:
        X, weights = self.split.train.inputs, self.split.train.sample_weight
        weights = np.ones(row_count(X)) if weights is None else weights
        if self.unlabelled is not None:
            weights = np.append(weights, np.full(row_count(self.unlabelled), weights.mean()))
            X = concat([X, self.unlabelled])
        return Synthesiser(X, weights, derive_seed(self.seed, 1))
