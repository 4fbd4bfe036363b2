"""What differs between the members of a pool. Everything random is drawn here, before any work."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.types import Array, Estimator
from seedwise.learners.cloning import unfitted
from seedwise.learners.settings import derived_seed, seed_steps, settle

SUBSAMPLE = 0.95


@dataclass(frozen=True)
class Member:
    """A seeded, unfitted model and the training rows it gets (None for all of them)."""

    name: str
    seed: int
    model: Estimator
    threads: int
    rows: Array | None = None

    def subsampled(self, total: int) -> Self:
        count = min(round(SUBSAMPLE * total), total - 1)
        rows = np.random.default_rng(self.seed).choice(total, count, replace=False)
        return replace(self, rows=np.sort(rows))


def plan(model: Estimator | Callable[[int], Estimator], n: int, seed: int) -> list[Member]:
    """``n`` members. Each one's seed depends only on ``seed`` and its place in the pool."""
    return [_member(model, f"member_{i}", derived_seed(seed, i)) for i in range(n)]


def _member(recipe: Estimator | Callable[[int], Estimator], name: str, seed: int) -> Member:
    is_factory = callable(recipe) and not hasattr(recipe, "fit")
    with global_seed(seed):
        made = recipe(seed) if is_factory else recipe
    if isinstance(made, type) or not hasattr(made, "fit"):
        raise InputError(
            f"The model is {made!r}, which cannot be fitted.",
            "Give an estimator such as MLPClassifier(), or a function from a seed to one.",
        )
    model = unfitted(made)
    seed_steps(model, seed, overwrite=not is_factory)
    return Member(name, seed, model, settle(model))


@contextmanager
def global_seed(seed: int) -> Iterator[None]:
    """Seed the global generators for code that draws from them, then put them back."""
    numpy_state, python_state = np.random.get_state(), random.getstate()
    np.random.seed(seed)
    random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)
