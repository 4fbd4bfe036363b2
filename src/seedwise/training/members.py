"""The members of a pool. Every seed is drawn here, before any work."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.seeds import derive_seed, global_seed
from seedwise.core.types import Array, Model
from seedwise.learners.base.cloning import clone_unfitted
from seedwise.learners.common.settings import limit_threads, seed_steps


class Draw(NamedTuple):
    """Some of the training rows, by a recipe that is far smaller than their numbers."""

    seed: int
    share: float = 1.0
    replace: bool = False

    def rows(self, total: int) -> Array:
        """All of them shuffled, or else a sample in the order given."""
        rng = np.random.default_rng(self.seed)
        if self.replace:
            return np.sort(rng.integers(total, size=total))
        if self.share == 1:
            return rng.permutation(total)
        return np.sort(rng.choice(total, min(round(self.share * total), total - 1), replace=False))


@dataclass(frozen=True)
class Member:
    """A seeded, unfitted model, and how it is to be trained.

    Attributes:
        threads: How many cores it takes.
        library_threads: How many of them BLAS and OpenMP get.
        draw: Its training rows, unless it gets all as they are.
        canonical: Whether those rows are then put in the canonical order.
        streams: For a network, separate seeds for its starting weights, its batches and dropout.
        prefix: Leads the names of fit parameters to a model that was put inside a Pipeline.
    """

    name: str
    seed: int
    model: Model
    threads: int
    library_threads: int = 1
    draw: Draw | None = None
    canonical: bool = False
    streams: tuple[int, ...] | None = None
    prefix: str = ""


def plan(model: Model | Callable[[int], Model], n: int, seed: int) -> list[Member]:
    """``n`` members. Each one's seed depends only on ``seed`` and its place in the pool."""
    return [_member(model, f"member_{i}", derive_seed(seed, i)) for i in range(n)]


def _member(recipe: Model | Callable[[int], Model], name: str, seed: int) -> Member:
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
