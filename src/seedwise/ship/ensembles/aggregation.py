"""Aggregate several members' outputs by a weighted mean or a weighted vote."""

from dataclasses import dataclass

import numpy as np

from seedwise.core.decisions import DecisionRule
from seedwise.core.types import Array
from seedwise.measure.ensembles.votes import integer_weights


@dataclass(frozen=True)
class Aggregator:
    """A weighted mean of the members' outputs, or with a ``decision_rule``, of their votes."""

    weights: Array
    decision_rule: DecisionRule | None = None

    def __call__(self, outputs: Array) -> Array:
        """Reduce members x rows x columns to rows x columns.

        A vote gives each class's share of the weight. If there is a threshold, the shares are
        rescaled so that one half maps onto it. The threshold then decides as the majority does.
        """
        if (rule := self.decision_rule) is None:
            return np.asarray(np.tensordot(self.weights, outputs, 1))
        votes, integers = rule(outputs), integer_weights(self.weights)
        if rule.kind != "multilabel":
            votes = votes[..., None] == np.arange(outputs.shape[2])
        shares = np.tensordot(integers.astype(float), votes, 1) / integers.sum()  # Ties stay exact.
        if rule.threshold is None:
            return np.asarray(shares)
        cut = np.asarray(rule.threshold)
        if rule.kind != "multilabel":
            cut = np.where(np.arange(2) == rule.positive_column, cut, 1 - cut)
        lead = 2 * shares - 1
        return np.asarray(cut + lead * np.where(lead < 0, cut, 1 - cut))
