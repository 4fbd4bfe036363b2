"""Predict with several models that take the same rows. Boosters go through the evaluator."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from seedwise.core.containers import is_table, row_count, take_rows
from seedwise.core.types import Array, Label, Model
from seedwise.learners.base.fitted import Unwrapped, call_errors, split_head
from seedwise.learners.base.links import LINKS, infer_link
from seedwise.learners.base.trees import Nodes, Trees
from seedwise.learners.boosting.trees.evaluator import MIN_ROWS, Evaluator, numeric_columns
from seedwise.learners.common.outputs import align_classes, predict_outputs
from seedwise.learners.registry import family_of

_TRIAL_ROWS = 32


class _Link(NamedTuple):
    """How a booster's sums of leaves become its outputs."""

    base_score: Array
    name: str


class JointPredictor:
    """Fitted models, whose outputs have a column for each of ``classes``, or one for a value.

    A booster is first compared with its own predictions for a few rows. That finds its base score
    and its link, and shows up whatever else its library does, such as dropout.
    """

    def __init__(self, models: Sequence[Model], classes: Sequence[Label]) -> None:
        self.models, self._classes = models, classes
        self._links: list[_Link | None] = []

    def predict(self, X: Any) -> list[Array]:
        many = is_table(X) and row_count(X) * len(self.models) >= MIN_ROWS
        if many and self._trees and (outputs := self._evaluate(X)):
            return outputs
        return [predict_outputs(model, X, self._classes) for model in self.models]

    def _evaluate(self, X: Any) -> list[Array] | None:
        if (columns := numeric_columns(self._trees, X)) is None:
            return None
        self._links = self._links or self._find_links(X, columns)
        links = [link for link in self._links if link is not None]
        if len(links) < len(self.models):
            return None
        sums = self._sums(columns, [len(link.base_score) for link in links])
        outputs = [LINKS[name](own + base) for own, (base, name) in zip(sums, links, strict=True)]
        if not self._classes:
            return outputs
        pairs = zip(outputs, self.models, strict=True)
        return [align_classes(p, model.classes_, self._classes) for p, model in pairs]

    def _find_links(self, X: Any, columns: Sequence[Array]) -> list[_Link | None]:
        rows = np.linspace(0, row_count(X) - 1, _TRIAL_ROWS, dtype=int)
        trial, outputs = take_rows(X, rows), []
        for model in self.models:
            method = "predict_proba" if self._classes else "predict"
            with call_errors(model, method):
                outputs.append(np.asarray(getattr(model, method)(trial)))
        margins = [trees.margins(trial) for trees in self._trees]
        sums = self._sums([column[rows] for column in columns], [m.shape[1] for m in margins])
        return [*map(_link_of, sums, margins, outputs)]

    def _sums(self, columns: Sequence[Array], widths: Sequence[int]) -> list[Array]:
        """Each model's sums of leaves as rows x margins, given its number of margins."""
        starts = np.cumsum([0, *widths[:-1]])
        outputs = [
            start + np.arange(len(trees.nodes.roots)) % width
            for trees, start, width in zip(self._trees, starts, widths, strict=True)
        ]
        totals = self._evaluator.sums(columns, np.concatenate(outputs))
        return [part.T for part in np.split(totals, starts[1:])]

    @cached_property
    def _trees(self) -> list[Trees]:
        """Each model's trees. It is empty unless all are boosters of one library."""
        found = []
        for parts in map(Unwrapped.of, self.models):
            if any(split_head(wrapper)[0] for wrapper in parts.wrappers):
                return []
            if (trees := family_of(parts.learner).read_trees(parts.learner)) is None:
                return []
            found.append(trees)
        return found if len({trees.dtype for trees in found}) == 1 else []

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(Nodes.concat([trees.nodes for trees in self._trees]))


def _link_of(sums: Array, margins: Array, outputs: Array) -> _Link | None:
    rest, name = margins - sums, infer_link(margins, outputs)
    if name is None or np.ptp(rest, axis=0).max() > 1e-5 * np.abs(margins).max():
        return None
    return _Link(rest.mean(axis=0), name)
