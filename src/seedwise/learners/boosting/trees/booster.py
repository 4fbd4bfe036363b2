"""What a student needs from a library of boosted trees."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from seedwise.core.types import Array, Model
from seedwise.learners.base.parameters import Parameters, Role
from seedwise.learners.base.students import TransferSet

if TYPE_CHECKING:
    from seedwise.learners.boosting.trees.margins import Goal

BINS = 1023
"""For new trees, which must split just where the members do, though their rows fall otherwise."""

LEAST_LEAF_WEIGHT = 5
"""For new trees, in rows of average weight."""


def compact(leaves: Array) -> list[Array]:
    """Rows x trees of leaf numbers, as one small array a tree."""
    return list(leaves.astype(np.min_scalar_type(int(leaves.max()))).T.copy())


class Booster(ABC):
    """A copy of a fitted model, open to change. Tree ``t`` adds to margin ``t % margins``.

    Making one raises ``NotImplementedError`` for a model that is plainly of another shape.
    """

    parameters: ClassVar[Parameters]

    def __init__(self, model: Model) -> None:
        self.model = copy.deepcopy(model)

    def chosen(self, *roles: Role) -> dict[str, Any]:
        """The model's settings of these roles that ask for something."""
        return self.parameters.chosen(self.model.get_params(), *roles)

    @property
    @abstractmethod
    def rounds(self) -> int: ...

    @property
    @abstractmethod
    def monotone(self) -> bool:
        """Whether the model has monotone constraints."""

    @abstractmethod
    def margins(self, X: Any) -> Array:
        """Rows x margins: the raw scores."""

    @abstractmethod
    def leaves(self, X: Any) -> Sequence[Array]:
        """For each tree, the place in its ``values`` that each row reaches."""

    @abstractmethod
    def values(self) -> list[Array]:
        """What each tree's leaves add to the margin. Places that are no leaf are ignored."""

    @abstractmethod
    def write(self, values: Sequence[Array]) -> None: ...

    @property
    def columns(self) -> object:
        """The names and kinds of columns that ``fit`` may have been told, in any form."""
        return None

    def base_score(self, X: Any) -> Array | float:
        """The part of the margins that is left out when the model is given offsets."""
        return 0.0

    def regrow(self, lesson: TransferSet, rounds: int, rate: float) -> None:
        """Replace the trees with ones grown on the lesson, where that is worth its time."""
        return


class Growing(Booster):
    """A library that can add trees to a fitted model, under a loss of ours."""

    @abstractmethod
    def cut(self, rounds: int) -> None:
        """Keep only the first rounds."""

    @abstractmethod
    def grow(
        self, lesson: TransferSet, goal: "Goal", rounds: int, rate: float, unused: Collection[int]
    ) -> None:
        """Add trees that never split on the ``unused`` columns."""

    @abstractmethod
    def splits(self) -> set[tuple[int, float]]:
        """The column and threshold of every split. A split on categories has the threshold 0."""

    @abstractmethod
    def discouraged(self) -> Array:
        """The columns that the settings switch off, or charge for."""
