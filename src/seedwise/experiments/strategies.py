"""The ways to get a model that an audit compares, each run once on the same rows and timed."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from seedwise.core.causes import RETRAIN
from seedwise.core.errors import InputError
from seedwise.core.hashing import in_holdout, row_hashes
from seedwise.core.samples import Samples, Split
from seedwise.core.seeds import derive_seed
from seedwise.core.types import Model, Recipe
from seedwise.learners.common.settings import format_settings, with_settings
from seedwise.ship.selection.select import select
from seedwise.ship.stable import StableFit, StableOptions, fit_stable
from seedwise.training.fitting import fit_plain
from seedwise.training.members import example_of
from seedwise.training.train import train_pool
from seedwise.training.variation import SUBSAMPLE

AuditStrategy: TypeAlias = Literal[
    "plain", "pinned", "rivals", "regularised", "best", "central", "ensemble", "student"
]
STRATEGIES: dict[AuditStrategy, str] = {
    "plain": "one plain fit",
    "pinned": "a pinned seed",
    "rivals": "changes of one setting",
    "regularised": "the regularised fit",
    "best": "the best validation score",
    "central": "the central member",
    "ensemble": "the ensemble",
    "student": "the student",
}
CONDITIONS = {
    RETRAIN: f"the same seed and {1 - SUBSAMPLE:.0%} of the rows changed",
    "seed": "another seed",
    "data": "another seed and those rows changed",
}

_ONLY_IN_RETRAINS, _NOT_IN_RETRAINS = {"rivals", "regularised"}, {"pinned"}
_VALIDATION_FRACTION = 0.2
_T = TypeVar("_T")


@dataclass(frozen=True)
class TimedModel:
    """A model and its training time. ``fell_back`` says that the default shipped no student."""

    model: Model
    seconds: float
    fell_back: bool = False


@dataclass(frozen=True)
class Repeat:
    """One repeat of an audit. All share ``pinned_seed``, which is a retrain's own seed."""

    recipe: Recipe
    train: Samples
    options: StableOptions
    pinned_seed: int
    rivals: Sequence[Mapping[str, Any]] = ()
    varied: str = "seed"

    def models(self, names: Collection[str]) -> Iterator[tuple[str, TimedModel | str]]:
        """Each named strategy's model, or the reason why it does not apply.

        Each of the rivals is named by its setting, and there may be none.
        """
        makers: dict[str, Callable[[], TimedModel | str | None]] = {
            "plain": lambda: self._plain,
            "pinned": lambda: self._fit(self.recipe, self.pinned_seed),
            "regularised": self._regularised,
            "best": self._best,
            "central": lambda: TimedModel(self._central[0].result.model, self._central[1]),
            "ensemble": self._ensemble,
            "student": self._default,
        }
        left_out = _NOT_IN_RETRAINS if self.varied == RETRAIN else _ONLY_IN_RETRAINS
        for name in (name for name in STRATEGIES if name in names and name not in left_out):
            if name == "rivals":
                yield from self._rivals()
            elif (made := makers[name]()) is not None:
                yield name, made

    @cached_property
    def _plain(self) -> TimedModel:
        seed = self.pinned_seed if self.varied == RETRAIN else derive_seed(self.options.seed, 1)
        return self._fit(self.recipe, seed)

    def _fit(self, recipe: Recipe, seed: int) -> TimedModel:
        return TimedModel(*time_call(lambda: fit_plain(recipe, self.train, seed)))

    def _rivals(self) -> Iterator[tuple[str, TimedModel]]:
        example = example_of(self.recipe, self.pinned_seed)
        for settings in self.rivals:
            yield (
                format_settings(settings),
                self._fit(with_settings(example, settings), self.pinned_seed),
            )

    def _regularised(self) -> TimedModel | str | None:
        if not self.rivals:
            return None
        try:
            stable, seconds = self._fit_stable("regularise")
        except InputError as error:
            return error.cause
        return TimedModel(stable.result.model, seconds)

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
        return self._fit_stable("central")

    def _ensemble(self) -> TimedModel | str:
        central, pool_seconds = self._central
        try:
            result, seconds = time_call(lambda: central.with_strategy("ensemble").result)
        except InputError as error:
            return error.cause
        return TimedModel(result.model, pool_seconds + seconds)

    def _default(self) -> TimedModel | str:
        stable, seconds = self._fit_stable("auto")
        result = stable.result
        obstacles = [f for f in result.findings if f.code in ("not_distilled", "distilling_failed")]
        if obstacles and result.candidates is None:
            return obstacles[0].message
        return TimedModel(result.model, seconds, result.strategy != "distill")

    def _fit_stable(self, strategy: str) -> tuple[StableFit, float]:
        options = replace(self.options, strategy=strategy)
        return time_call(lambda: fit_stable(self.recipe, Split(self.train), options))


def time_call(work: Callable[[], _T]) -> tuple[_T, float]:
    with threadpool_limits(1):
        start = time.perf_counter()
        return work(), time.perf_counter() - start
