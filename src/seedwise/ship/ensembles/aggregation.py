"""Several members' outputs as one: a weighted mean, or a weighted vote."""

from dataclasses import dataclass

import numpy as np

from seedwise.core.decisions import DecisionRule
from seedwise.core.types import Array
from seedwise.measure.ensembles.votes import integer_weights


@dataclass(frozen=True)
class Aggregator:
    """With a ``decision_rule``, each member's outputs first become its vote."""

    weights: Array
    decision_rule: DecisionRule | None = None

    def __call__(self, outputs: Array) -> Array:
        """From members x rows x columns to rows x columns.

        A vote gives each class's share. Under a threshold the shares are stretched so that half the
        votes land on it, and so the same threshold decides as the majority does.
        """
        if self.decision_rule is None:
            return np.asarray(np.tensordot(self.weights, outputs, 1))
        decision_rule, votes, whole = (
            self.decision_rule,
            self.decision_rule(outputs),
            integer_weights(self.weights),
        )
        by_class = decision_rule.kind != "multilabel"
        votes = votes[..., None] == np.arange(outputs.shape[2]) if by_class else votes
        shares = np.tensordot(whole.astype(float), votes, 1) / whole.sum()  # Ties stay exact.
        if decision_rule.threshold is None:
            return np.asarray(shares)
        cut = np.asarray(decision_rule.threshold)
        if by_class:
            cut = np.where(np.arange(2) == decision_rule.positive_column, cut, 1 - cut)
        lead = 2 * shares - 1
        return np.asarray(cut + lead * np.where(lead < 0, cut, 1 - cut))
