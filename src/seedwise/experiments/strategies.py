"""The ways to get a model that an audit compares, each run once on the same rows and timed."""

import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from seedwise.core.errors import InputError
from seedwise.core.hashing import in_holdout, row_hashes
from seedwise.core.samples import Samples, Split
from seedwise.core.seeds import derive_seed
from seedwise.core.types import Model, Recipe
from seedwise.ship.selection.select import select
from seedwise.ship.stable import StableFit, StableOptions, fit_stable
from seedwise.training.fitting import fit_plain
from seedwise.training.train import train_pool
from seedwise.training.variation import SUBSAMPLE

AuditStrategy: TypeAlias = Literal["plain", "pinned", "best", "central", "ensemble", "student"]
STRATEGIES: dict[AuditStrategy, str] = {
    "plain": "one plain fit",
    "pinned": "a pinned seed",
    "best": "the best validation score",
    "central": "the central member",
    "ensemble": "the ensemble",
    "student": "the student",
}
CONDITIONS = {"seed": "another seed", "data": f"{1 - SUBSAMPLE:.0%} of the rows changed too"}

_VALIDATION_FRACTION = 0.2
_T = TypeVar("_T")


@dataclass(frozen=True)
class TimedModel:
    """A model and its training time. ``fell_back`` says that a member replaced a poor student."""

    model: Model
    seconds: float
    fell_back: bool = False


@dataclass(frozen=True)
class Repeat:
    """One repeat of an audit. It has its own ``options.seed``, and all share ``pinned_seed``."""

    recipe: Recipe
    train: Samples
    options: StableOptions
    pinned_seed: int

    def models(self, names: Collection[str]) -> Iterator[tuple[AuditStrategy, TimedModel | str]]:
        """Each named strategy's model, or the reason why it does not apply."""
        makers: dict[str, Callable[[], TimedModel | str]] = {
            "plain": lambda: self._plain(derive_seed(self.options.seed, 1)),
            "pinned": lambda: self._plain(self.pinned_seed),
            "best": self._best,
            "central": lambda: TimedModel(self._central[0].result.model, self._central[1]),
            "ensemble": lambda: self._from_same_pool("ensemble"),
            "student": lambda: self._from_same_pool("auto"),
        }
        return ((name, makers[name]()) for name in STRATEGIES if name in names)

    def _plain(self, seed: int) -> TimedModel:
        return TimedModel(*time_call(lambda: fit_plain(self.recipe, self.train, seed)))

    def _best(self) -> TimedModel:
        """Train several seeds on most rows, and keep the one that scores best on the rest."""
        rows, queries = self.train, self.train.queries
        keys = np.arange(rows.size)
        if rows.groups is not None:
            keys = rows.groups if queries is None else rows.groups[queries.first_rows]
        held_out = in_holdout(row_hashes({str(self.options.seed): keys}), _VALIDATION_FRACTION)
        train, holdout = (rows.take(np.flatnonzero(side)) for side in (~held_out, held_out))
        groups = None if holdout.queries is None else holdout.queries.of_row
        split = Split(train, replace(holdout, groups=groups))
        pool, seconds = time_call(lambda: train_pool(self.recipe, split, self.options))
        return TimedModel(select(pool, "best").model, seconds)

    @cached_property
    def _central(self) -> tuple[StableFit, float]:
        options = replace(self.options, strategy="central")
        return time_call(lambda: fit_stable(self.recipe, Split(self.train), options))

    def _from_same_pool(self, strategy: str) -> TimedModel | str:
        central, pool_seconds = self._central
        try:
            result, seconds = time_call(lambda: central.with_strategy(strategy).result)
        except InputError as error:
            return error.cause
        fell_back = result.strategy == "central"
        if fell_back and result.student is None:  # The model cannot be distilled at all.
            return result.findings[0].message
        return TimedModel(result.model, pool_seconds + seconds, fell_back)


def time_call(work: Callable[[], _T]) -> tuple[_T, float]:
    with threadpool_limits(1):
        start = time.perf_counter()
        return work(), time.perf_counter() - start
