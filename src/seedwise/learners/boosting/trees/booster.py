"""The interface through which a student reads and edits a library's boosted trees."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, ClassVar, Self

import numpy as np

from seedwise.core.types import Array, Model
from seedwise.learners.base.links import infer_link
from seedwise.learners.base.parameters import Parameters, Role
from seedwise.learners.base.students import TransferSet
from seedwise.learners.boosting.trees.loss import MarginLoss

BINS = 1023
"""The number of bins for new trees, unless the user has set one.

It is high so that they can split where the members do, although their rows have other quantiles.
"""

MIN_LEAF_WEIGHT = 5
"""The least weight in a leaf of a new tree, counted in rows of average weight."""


def split_by_tree(leaves: Array) -> list[Array]:
    """Convert rows x trees of leaf indices to one array per tree, of the smallest integer type."""
    return list(leaves.astype(np.min_scalar_type(int(leaves.max()))).T.copy())


class Booster(ABC):
    """An editable copy of a fitted model. With K margins, tree ``t`` adds to margin ``t % K``.

    The constructor raises ``NotImplementedError`` for a model that this interface cannot edit.

    Attributes:
        parameters: The roles of the library's settings.
        private_attributes: The model's private attributes that the subclass relies on.
        rounds: The number of boosting rounds that the model uses, before any editing.
        monotone: Whether the model has monotone constraints.
        columns: The column names and types that ``fit`` may have been given, in a comparable form.
    """

    parameters: ClassVar[Parameters]
    private_attributes: ClassVar[tuple[str, ...]] = ()
    rounds: int
    monotone: bool = False
    columns: object = None

    def __init__(self, model: Model) -> None:
        try:
            for path in self.private_attributes:
                attrgetter(path)(model)
        except AttributeError as error:
            raise NotImplementedError from error
        self.model = copy.deepcopy(model)

    def active(self, *roles: Role) -> dict[str, Any]:
        """The model's settings of these roles that are not neutral."""
        return self.parameters.active(self.model.get_params(), *roles)

    def link(self, X: Any) -> str | None:
        """The name of the model's link as inferred from these rows, if it is a standard one."""
        outputs = getattr(self.model, "predict_proba", self.model.predict)(X)
        return infer_link(self.margins(X), outputs)

    @abstractmethod
    def margins(self, X: Any) -> Array:
        """The raw scores, as rows x margins."""

    @abstractmethod
    def leaf_indices(self, X: Any) -> Sequence[Array]:
        """For each tree, the index in its ``leaf_values`` of the leaf that each row reaches."""

    @abstractmethod
    def leaf_values(self) -> list[Array]:
        """For each tree, what its leaves add to the margin. Entries for inner nodes are ignored."""

    @abstractmethod
    def set_leaf_values(self, values: Sequence[Array]) -> None:
        """Replace the values, which are laid out as ``leaf_values`` returns them."""

    def base_score(self, X: Any) -> Array | float:
        """The part of the margins that the model leaves out when it is given offsets."""
        return 0.0

    def merge(self, members: Sequence[Self], X: Any) -> None:
        """Replace the trees with the members', to give their mean margin. ``X`` is a few rows."""
        raise NotImplementedError

    def regrow(self, transfer: TransferSet, rounds: int, rate: float) -> None:
        """Replace all trees with ones grown on the transfer set, if that is worth the time."""
        return


class ExtendableBooster(Booster):
    """A booster whose library can add trees to a fitted model, under a custom loss."""

    @abstractmethod
    def truncate(self, rounds: int) -> None:
        """Keep only the first rounds, or none."""

    @abstractmethod
    def grow(self, transfer: TransferSet, loss: MarginLoss, rounds: int, rate: float) -> None:
        """Add trees, which must avoid any column that the settings had switched off."""

    @abstractmethod
    def splits(self) -> set[tuple[int, float]]:
        """The column and threshold of every split. A categorical split has the threshold 0."""

    @abstractmethod
    def penalised_columns(self) -> Array:
        """The columns that the settings switch off or penalise."""
