"""A booster as its own library holds it, without a scikit-learn estimator around it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

from seedwise.core.types import Array, Model


class NativeBooster(ABC):
    """One library's booster object, or its model file.

    Attributes:
        suffixes: The endings of a model file's name. The first is the usual one.
        booster: The library's object.
        width: The number of columns that it takes.
        names: Their names, or None if it was trained without any.
        categorical: The levels of each categorical column, by its position. They are None if the
            booster takes any text there.
        lacks_levels: Whether it has categorical columns whose levels it has not stored.
        n_classes: The number of classes, or 0 for regression.
        labels: The label of each class, if the booster holds them.
        rounds: The number of boosting rounds that it uses.
        settings: Its objective, and any constraints that it holds. Columns are given by position.
    """

    suffixes: ClassVar[tuple[str, ...]]
    booster: Any
    width: int
    names: list[str] | None
    categorical: dict[int, list[Any] | None]
    lacks_levels = False
    n_classes: int
    labels: Sequence[Any] | None = None
    rounds: int
    settings: dict[str, Any]

    @abstractmethod
    def __init__(self, booster: Any) -> None:
        """Raises ``InputError`` if it cannot be told how the booster reads its columns."""

    @staticmethod
    @abstractmethod
    def is_object(model: object) -> bool:
        """Whether an object of one of the library's classes is its bare booster."""

    @staticmethod
    @abstractmethod
    def load(path: Path) -> Any:
        """The library's object for a model file. Any other error means that it is damaged."""

    @classmethod
    @abstractmethod
    def inside(cls, learner: Model) -> Self:
        """The booster of a fitted scikit-learn estimator."""

    @abstractmethod
    def save(self, path: Path) -> None:
        """Write the library's model file."""

    @abstractmethod
    def outputs(self, X: Any, offset: Array | None) -> Array:
        """Rows x columns of probabilities, or rows x 1 of values. Two classes have one column."""

    @abstractmethod
    def largest_thresholds(self) -> dict[int, float]:
        """The largest value at which it splits each column that it uses, by position."""

    @abstractmethod
    def put_into(self, learner: Model) -> Model | None:
        """A copy of a fitted estimator that has these trees, or None if they break its settings.

        The caller must check that the copy predicts as this booster does.
        """
