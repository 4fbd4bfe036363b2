"""Several members' outputs as one: a weighted mean, or a weighted vote."""

from dataclasses import dataclass

import numpy as np

from seedwise.core.decisions import Decider
from seedwise.core.types import Array
from seedwise.measure.ensembles.votes import whole_weights


@dataclass(frozen=True)
class Mix:
    """With a ``decider``, each member's outputs first become its vote."""

    weights: Array
    decider: Decider | None = None

    def __call__(self, outputs: Array) -> Array:
        """From members x rows x columns to rows x columns.

        A vote gives each class's share. Under a threshold the shares are stretched so that half the
        votes land on it, and so the same threshold decides as the majority does.
        """
        if self.decider is None:
            return np.asarray(np.tensordot(self.weights, outputs, 1))
        decider, votes, whole = self.decider, self.decider(outputs), whole_weights(self.weights)
        by_class = decider.kind != "multilabel"
        votes = votes[..., None] == np.arange(outputs.shape[2]) if by_class else votes
        shares = np.tensordot(whole.astype(float), votes, 1) / whole.sum()  # Ties stay exact.
        if decider.threshold is None:
            return np.asarray(shares)
        cut = np.asarray(decider.threshold)
        if by_class:
            cut = np.where(np.arange(2) == decider.positive_column, cut, 1 - cut)
        lead = 2 * shares - 1
        return np.asarray(cut + lead * np.where(lead < 0, cut, 1 - cut))
