"""scikit-learn's ``GradientBoostingClassifier`` and ``GradientBoostingRegressor``."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from seedwise.core.types import Array, Model
from seedwise.learners.base.family import Family
from seedwise.learners.base.parameters.scikit_learn import PARAMETERS
from seedwise.learners.base.soft_targets import fit_soft_targets
from seedwise.learners.base.steadier import FEW_COLUMNS, Level, boosting_rates
from seedwise.learners.base.students import TransferSet
from seedwise.learners.boosting.trees.booster import Booster, split_by_tree
from seedwise.learners.boosting.trees.student import booster_fitter

_ROWS_PER_TREE = 8000  # scikit-learn sorts the rows at every node, so trees get only a sample.


class ClassicTrees(Booster):
    """The trees of classic gradient boosting. A custom ``init`` model is not supported."""

    parameters = PARAMETERS

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        if model.init not in (None, "zero"):
            raise NotImplementedError
        self.rounds = len(model.estimators_)

    def margins(self, X: Any) -> Array:
        raw = getattr(self.model, "decision_function", self.model.predict)(X)
        return np.reshape(raw, (X.shape[0], -1))

    def leaf_indices(self, X: Any) -> Sequence[Array]:
        plain = X if hasattr(X, "tocsr") else np.asarray(X)
        return split_by_tree(self.model.apply(plain).reshape(X.shape[0], -1))

    def leaf_values(self) -> list[Array]:
        rate = self.model.learning_rate
        return [rate * tree.tree_.value.ravel() for tree in self.model.estimators_.flat]

    def set_leaf_values(self, values: Sequence[Array]) -> None:
        for tree, new in zip(self.model.estimators_.flat, values, strict=True):
            tree.tree_.value[:, 0, 0] = new / self.model.learning_rate

    def regrow(self, transfer: TransferSet, rounds: int, rate: float) -> None:
        if rounds == self.rounds:  # New trees are slow to grow here, and are no more stable.
            return
        own = self.model.get_params()
        changes: dict[str, Any] = {
            "n_estimators": rounds,
            "learning_rate": rate,
            "subsample": min(1.0, _ROWS_PER_TREE / len(transfer.targets)),
            "n_iter_no_change": None,
            "random_state": transfer.seed,
        }
        if own["max_depth"] is None:
            changes["max_depth"] = max(tree.get_depth() for tree in self.model.estimators_.flat)
        if not transfer.classifies:
            changes["loss"] = "squared_error"
        self.model = fit_soft_targets(transfer, changes)
        # The learning rate is applied at prediction time, so restoring it means rescaling leaves.
        values = self.leaf_values()
        self.model.set_params(**own | {"n_estimators": rounds})
        self.set_leaf_values(values)


def _levels(model: Model) -> list[Level]:
    """These trees have no penalty on their leaves, so a minimum of rows in a leaf stands in."""
    slow = {"learning_rate": boosting_rates(model.learning_rate, model.n_estimators_)[0]}
    larger = {"min_samples_leaf": 10} if model.min_samples_leaf == 1 else {}
    random = {"max_features": model.max_features or FEW_COLUMNS}
    return [Level(slow | larger, slow | larger | random)]


FAMILY = Family(
    name="classic boosting",
    modules=("sklearn.ensemble._gb",),
    remedies={"no subsampling": lambda params: {"subsample": 1.0, "max_features": None}},
    leaves=lambda model: sum(int(tree.get_n_leaves()) for tree in model.estimators_.flat),
    levels=_levels,
    student_fitters=[booster_fitter(ClassicTrees)],
)
