"""Split a network's seed into separate streams for initial weights, batch order and dropout."""

from typing import Any

import numpy as np

from seedwise.core.types import Model
from seedwise.learners.base.fitted import Unwrapped
from seedwise.learners.base.wrappers import innermost
from seedwise.learners.common.settings import steps_of
from seedwise.learners.registry import family_of

STREAMS = ("init", "batches", "dropout")


class _SplitRandomState(np.random.RandomState):
    """A generator with a seed per stream. Shuffles use the second, and other draws the first."""

    def __init__(self, *seeds: int) -> None:
        super().__init__(seeds[0])
        self.seeds, self.shuffler = seeds, np.random.RandomState([seeds[1], 1])

    def shuffle(self, x: Any) -> None:
        self.shuffler.shuffle(x)

    def permutation(self, x: Any) -> Any:
        return self.shuffler.permutation(x)

    def __reduce__(self) -> Any:
        return type(self), self.seeds  # Models are cloned only before they draw anything.


def streams_of(model: Model) -> tuple[str, ...]:
    return family_of(innermost(model)).streams


def split_seed(model: Model, seeds: tuple[int, ...]) -> None:
    innermost(model).random_state = _SplitRandomState(*seeds)


def rejoin_seed(model: Model) -> None:
    """Replace the split generator in a fitted model, so that it holds none of seedwise's types."""
    # A target transform holds both its unfitted regressor and a fitted clone of it.
    for learner in (Unwrapped.of(model).learner, *(step for _, step in steps_of(model))):
        for name, value in getattr(learner, "__dict__", {}).items():
            if isinstance(value, _SplitRandomState):
                setattr(learner, name, value.seeds[0] if name == "random_state" else value.shuffler)
