"""scikit-learn's ``GradientBoostingClassifier`` and ``GradientBoostingRegressor``."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from seedwise.core.types import Array, Model
from seedwise.learners.base.family import Family
from seedwise.learners.base.parameters.scikit_learn import PARAMETERS
from seedwise.learners.base.soft_targets import fit_softly
from seedwise.learners.base.students import TransferSet
from seedwise.learners.boosting import trees
from seedwise.learners.boosting.trees.booster import Booster, compact

_ROWS_A_TREE = 8000  # It sorts the rows at every node, so each new tree sees only a sample.


class _Trees(Booster):
    parameters = PARAMETERS

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        if model.init not in (None, "zero"):
            raise NotImplementedError

    @property
    def rounds(self) -> int:
        return len(self.model.estimators_)

    @property
    def monotone(self) -> bool:
        return False

    def margins(self, X: Any) -> Array:
        raw = getattr(self.model, "decision_function", self.model.predict)(X)
        return np.reshape(raw, (X.shape[0], -1))

    def leaves(self, X: Any) -> Sequence[Array]:
        plain = X if hasattr(X, "tocsr") else np.asarray(X)
        return compact(self.model.apply(plain).reshape(X.shape[0], -1))

    def values(self) -> list[Array]:
        rate = self.model.learning_rate
        return [rate * tree.tree_.value.ravel() for tree in self.model.estimators_.flat]

    def write(self, values: Sequence[Array]) -> None:
        for tree, new in zip(self.model.estimators_.flat, values, strict=True):
            tree.tree_.value[:, 0, 0] = new / self.model.learning_rate

    def regrow(self, lesson: TransferSet, rounds: int, rate: float) -> None:
        if rounds == self.rounds:  # New trees are slow to grow here, and are no steadier.
            return
        own = self.model.get_params()
        changes: dict[str, Any] = {
            "n_estimators": rounds,
            "learning_rate": rate,
            "subsample": min(1.0, _ROWS_A_TREE / len(lesson.targets)),
            "n_iter_no_change": None,
            "random_state": lesson.seed,
        }
        if own["max_depth"] is None:
            changes["max_depth"] = max(tree.get_depth() for tree in self.model.estimators_.flat)
        if not lesson.classifies:
            changes["loss"] = "squared_error"
        self.model = fit_softly(lesson, changes)
        values = self.values()  # The rate is applied when predicting, so the leaves take it over.
        self.model.set_params(**own | {"n_estimators": rounds})
        self.write(values)


def _no_subsampling(params: Mapping[str, Any]) -> dict[str, Any]:
    plain = {"subsample": 1.0, "max_features": None}
    return {name: value for name, value in plain.items() if params[name] != value}


FAMILY = Family(
    name="classic boosting",
    modules=("sklearn.ensemble._gb",),
    remedies={"no subsampling": _no_subsampling},
    leaves=lambda model: sum(int(tree.get_n_leaves()) for tree in model.estimators_.flat),
    student_fitters=[trees.teaching(_Trees)],
)
