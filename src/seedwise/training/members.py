"""The members of a pool. Every seed is drawn here, before any work."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.pool import MAX_MEMBERS
from seedwise.core.samples import Samples
from seedwise.core.seeds import derive_seed, global_seed
from seedwise.core.types import Array, Model, Recipe
from seedwise.learners.base.cloning import clone_unfitted
from seedwise.learners.common.settings import limit_threads, seed_steps


class RowSample(NamedTuple):
    """A random sample of the training rows, which is sent to a worker as its seed."""

    seed: int
    share: float = 1.0
    replace: bool = False

    def rows(self, total: int) -> Array:
        """All the row numbers shuffled, or else a sorted sample of them."""
        rng = np.random.default_rng(self.seed)
        if self.replace:
            return np.sort(rng.integers(total, size=total))
        if self.share == 1:
            return rng.permutation(total)
        return np.sort(rng.choice(total, min(round(self.share * total), total - 1), replace=False))


class RowMask(NamedTuple):
    """Some of the training rows, which are sent to a worker as one bit each."""

    bits: Array

    @classmethod
    def of(cls, mask: Array) -> Self:
        return cls(np.packbits(mask))

    def rows(self, total: int) -> Array:
        return np.flatnonzero(np.unpackbits(self.bits, count=total))


@dataclass(frozen=True)
class Member:
    """A seeded, unfitted model, and how it is to be trained.

    Attributes:
        threads: How many cores it takes.
        library_threads: How many of them BLAS and OpenMP get.
        draw: How its training rows are sampled or shuffled. None leaves them as they are.
        fold: In cross-validation, the training rows that it predicts in place of the hold-out. Its
            model is then not kept.
        canonical: Whether those rows are then put in the canonical order.
        streams: For a network, separate seeds for its starting weights, its batches and dropout.
        prefix: Goes before the names of fit parameters, if the model was put inside a Pipeline.
    """

    name: str
    seed: int
    model: Model
    threads: int
    library_threads: int = 1
    draw: RowSample | RowMask | None = None
    fold: RowMask | None = None
    canonical: bool = False
    streams: tuple[int, ...] | None = None
    prefix: str = ""

    def training_rows(self, train: Samples) -> Samples:
        rows = train if self.draw is None else train.take(self.draw.rows(train.size))
        return rows.in_canonical_order() if self.canonical else rows


def check_plan(n: int, seed: int) -> None:
    if not 2 <= n <= MAX_MEMBERS or seed < 0:
        raise InputError(
            f"Cannot train {n} members from seed {seed}.",
            f"Ask for 2 to {MAX_MEMBERS:,} members, and a seed of 0 or more.",
        )


def plan_members(model: Recipe, n: int, seed: int) -> list[Member]:
    """Plan ``n`` members. Each one's seed depends only on ``seed`` and its place in the pool."""
    return [_member(model, f"member_{i}", derive_seed(seed, i)) for i in range(n)]


def example_of(model: Recipe, seed: int) -> Model:
    """The first member's unfitted model, from which the settings of all can be read."""
    return plan_members(model, 1, seed)[0].model


def _member(recipe: Any, name: str, seed: int) -> Member:
    is_factory = callable(recipe) and not hasattr(recipe, "fit")
    with global_seed(seed):
        made = recipe(seed) if is_factory else recipe
    if isinstance(made, type) or not hasattr(made, "fit"):
        raise InputError(
            f"The model is {made!r}, which cannot be fitted.",
            "Give an estimator such as MLPClassifier(), or a function from a seed to one.",
        )
    model = clone_unfitted(made)
    seed_steps(model, seed, overwrite=not is_factory)
    return Member(name, seed, model, limit_threads(model))
