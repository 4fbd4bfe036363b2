"""Separate a network's two uses of its seed: its starting weights, and the order of its rows."""

from typing import Any

import numpy as np

from seedwise.core.types import Estimator
from seedwise.learners import family_of
from seedwise.learners.fitted import Opened
from seedwise.learners.wrappers import innermost


class _TwoStreams(np.random.RandomState):
    """Draws numbers from one seed, and orders from another."""

    def __init__(self, numbers: int, orders: int) -> None:
        super().__init__(numbers)
        self.seeds, self.orders = (numbers, orders), np.random.RandomState([orders, 1])

    def shuffle(self, x: Any) -> None:
        self.orders.shuffle(x)

    def permutation(self, x: Any) -> Any:
        return self.orders.permutation(x)

    def __reduce__(self) -> Any:
        return type(self), self.seeds  # Models are cloned only before they draw anything.


def is_network(model: Estimator) -> bool:
    return family_of(innermost(model)).network


def split_seed(model: Estimator, weights: int, batches: int) -> None:
    innermost(model).random_state = _TwoStreams(weights, batches)


def rejoin_seed(model: Estimator) -> None:
    """Leave nothing of seedwise in a model that was fitted with a split seed."""
    for learner in (innermost(model), Opened.of(model).learner):
        for name, value in vars(learner).items():
            if isinstance(value, _TwoStreams):
                setattr(learner, name, value.seeds[0] if name == "random_state" else value.orders)
