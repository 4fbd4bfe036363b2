"""One run of each way to get a model, from the same rows, with what each cost."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from seedwise.core.containers import take_rows
from seedwise.core.errors import InputError
from seedwise.core.hashing import in_holdout, row_hashes
from seedwise.core.pool import Pool
from seedwise.core.seeds import derive_seed
from seedwise.core.types import Array, Model
from seedwise.ship.distillation.inputs import DistillationInputs
from seedwise.ship.selection.select import select
from seedwise.ship.stable import train_on_all
from seedwise.ship.strategy import check_strategy_fits, ship
from seedwise.training.data import Data
from seedwise.training.fitting import fit_alone
from seedwise.training.holdouts import Split
from seedwise.training.members import plan
from seedwise.training.train import checked_plan, train_pool

STRATEGIES = {
    "plain": "one plain fit",
    "pinned": "a pinned seed",
    "best": "the best validation score",
    "central": "the central member",
    "ensemble": "the ensemble",
    "student": "the student",
}
_VALIDATION = 0.2
_T = TypeVar("_T")


class Made(NamedTuple):
    """A model and the seconds that it took; or the reason that there is none."""

    model: Model | str
    seconds: float = 0.0


@dataclass(frozen=True)
class Rerun:
    """Training rows, and the seeds of one repeat.

    Attributes:
        groups: For each row, or each query: those that must stay on one side of a validation split.
        deciding: The threshold, positive class and metric.
    """

    model: Any
    data: Data
    n: int
    seed: int
    pinned_seed: int
    n_jobs: int | None = None
    groups: Array | None = None
    deciding: Mapping[str, Any] = field(default_factory=dict)

    def on(self, chosen: Array) -> "Rerun":
        groups = None if self.groups is None else self.groups[chosen]
        return replace(self, data=self.data.on(chosen), groups=groups)

    def models(self, strategies: Collection[str]) -> Iterator[tuple[str, Made]]:
        makers: dict[str, Callable[[], Made]] = {
            "plain": lambda: self._single(derive_seed(self.seed, 1)),
            "pinned": lambda: self._single(self.pinned_seed),
            "best": self._best,
            "central": lambda: self._shipped("central"),
            "ensemble": lambda: self._shipped("ensemble"),
            "student": lambda: self._shipped("distill"),
        }
        return ((name, makers[name]()) for name in STRATEGIES if name in strategies)

    def _single(self, seed: int) -> Made:
        data = replace(self.data, holdout=take_rows(self.data.inputs, np.arange(2)))
        fitted, seconds = timed(lambda: fit_alone(plan(self.model, 1, seed)[0], data))
        return Made(fitted.model, seconds)

    def _best(self) -> Made:
        keys = np.arange(self.data.size) if self.groups is None else self.groups
        aside = in_holdout(row_hashes({str(self.seed): keys}), _VALIDATION)
        rest, validation = (self.data.on(np.flatnonzero(side)) for side in (~aside, aside))
        queries = None if validation.queries is None else validation.queries.of_row
        split = Split(replace(rest, holdout=validation.inputs), validation.y, groups=queries)
        members = checked_plan(self.model, self.n, self.seed)
        pool, seconds = timed(
            lambda: train_pool(members, split, self.seed, n_jobs=self.n_jobs, **self.deciding)
        )
        return Made(select(pool, "best").model, seconds)

    @cached_property
    def _materials(self) -> DistillationInputs:
        weights = self.data.row_weights(plan(self.model, 1, self.seed)[0].model)
        return DistillationInputs(
            self.data.inputs, sample_weight=weights, seed=self.seed, y=self.data.y
        )

    @cached_property
    def _pool(self) -> tuple[Pool, float]:
        options = {"n_jobs": self.n_jobs, **self.deciding}
        return timed(
            lambda: train_on_all(self.model, self.data, self._materials, self.n, **options)
        )

    def _shipped(self, strategy: str) -> Made:
        (pool, training), materials = self._pool, replace(self._materials)  # Nothing made early.
        try:
            check_strategy_fits(strategy, select(pool).model, self.data.fit_params)
            (shipment, _), more = timed(lambda: ship(pool, select(pool), strategy, materials))
        except InputError as error:
            return Made(error.cause)
        return Made(shipment.model, training + more)


def timed(work: Callable[[], _T]) -> tuple[_T, float]:
    with threadpool_limits(1):
        start = time.perf_counter()
        return work(), time.perf_counter() - start
