"""What a user gives a student to learn from, checked before anything is trained."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np

from seedwise.core.containers import concat, row_count, take_rows
from seedwise.core.errors import InputError, first_line
from seedwise.core.offsets import OffsetRows
from seedwise.core.seeds import derive_seed
from seedwise.core.types import Model
from seedwise.ship.distillation.synthetic import Synthesiser


@dataclass(frozen=True)
class DistillationInputs:
    """What there is to teach with, beside the pool. ``distill`` describes each but ``y``.

    ``X`` and the hold-out's rows carry their offsets, if the members were fitted with any.
    """

    X: Any
    anchor: Model | None = None
    unlabelled: Any = None
    sample_weight: Any = None
    holdout: tuple[Any, Any] | None = None
    size: float = 1.0
    seed: int = 0
    y: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.size, Real) or not 1 <= float(self.size) <= 100:
            raise InputError(f"The size is {self.size!r}.", "Give a factor from 1 to 100.")
        if not isinstance(self.seed, Integral) or int(self.seed) < 0:
            raise InputError(f"The seed is {self.seed!r}.", "Give a whole number of 0 or more.")
        if self.sample_weight is not None:
            weights, rows = np.asarray(self.sample_weight), row_count(self.X)
            if weights.shape != (rows,) or not (weights >= 0).all() or not weights.any():
                raise InputError(
                    "The sample weights are negative, all zero, or not one a row.",
                    f"Give {rows:,} numbers of 0 or more.",
                )
        if self.unlabelled is not None and isinstance(self.X, OffsetRows):
            raise InputError(
                "Unlabelled rows have no offsets to be predicted with.", "Leave them out."
            )
        if self.unlabelled is not None:
            try:
                concat([take_rows(rows, np.arange(1)) for rows in (self.X, self.unlabelled)])
            except Exception as error:  # Each library of tables has errors of its own.
                raise InputError(
                    f"The unlabelled rows are not like the training rows: {first_line(error)}.",
                    "Give the same columns, in the same kind of table.",
                ) from error

    @cached_property
    def synthesiser(self) -> Synthesiser:
        X, given = self.X, self.sample_weight
        weights = np.ones(row_count(X)) if given is None else np.asarray(given)
        if self.unlabelled is not None:
            weights = np.append(weights, np.full(row_count(self.unlabelled), weights.mean()))
            X = concat([X, self.unlabelled])
        return Synthesiser(X, weights, np.random.default_rng(derive_seed(self.seed, 1)))


def holdout_pair(holdout: Any) -> tuple[Any, Any] | None:
    return holdout if holdout is None or isinstance(holdout, tuple) else (holdout, None)
