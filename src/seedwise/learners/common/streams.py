"""Separate a network's uses of its seed: its starting weights, its batches' order, and dropout."""

from typing import Any

import numpy as np

from seedwise.core.types import Model
from seedwise.learners.base.fitted import Unwrapped
from seedwise.learners.base.wrappers import innermost
from seedwise.learners.registry import family_of

STREAMS = ("init", "batches", "dropout")


class _Streams(np.random.RandomState):
    """One seed a stream. scikit-learn draws numbers from the first and orders from the next."""

    def __init__(self, *seeds: int) -> None:
        super().__init__(seeds[0])
        self.seeds, self.orders = seeds, np.random.RandomState([seeds[1], 1])

    def shuffle(self, x: Any) -> None:
        self.orders.shuffle(x)

    def permutation(self, x: Any) -> Any:
        return self.orders.permutation(x)

    def __reduce__(self) -> Any:
        return type(self), self.seeds  # Models are cloned only before they draw anything.


def streams_of(model: Model) -> tuple[str, ...]:
    return family_of(innermost(model)).streams


def split_seed(model: Model, seeds: tuple[int, ...]) -> None:
    innermost(model).random_state = _Streams(*seeds)


def rejoin_seed(model: Model) -> None:
    """Leave nothing of this in a model that was fitted with a split seed."""
    for learner in (innermost(model), Unwrapped.of(model).learner):
        for name, value in vars(learner).items():
            if isinstance(value, _Streams):
                setattr(learner, name, value.seeds[0] if name == "random_state" else value.orders)
