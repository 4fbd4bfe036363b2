"""Pull a pool's answers towards the module in service, by the rule of ``ship.anchor``.

Single rows on which it is far from the pool are let go. Regions are not sought, since the inputs of
a network have no columns to find them by.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from seedwise.core.pool import Pool
from seedwise.core.results import Finding
from seedwise.core.types import Array
from seedwise.ship.anchor import COSTS_SCORE, EASINGS, Budget
from seedwise.ship.fidelity import squared_distance
from seedwise.ship.shifts import hold_of
from seedwise.torch.teachers import Said


@dataclass(frozen=True)
class Pull:
    budget: Budget
    weight: float = 1.0
    findings: tuple[Finding, ...] = ()

    @classmethod
    def of(cls, typical: Said, old: Array, pool: Pool) -> Self:
        """From the answers of the pool and of the old module on typical rows."""
        mean = typical.mean
        if pool.kind != "values":
            loss = float((mean * (1 - mean)).sum(axis=1).mean())
        else:
            loss = (
                0.0
                if pool.target is None
                else float(np.square(pool.predictions.mean(axis=0) - pool.target).mean())
            )
        pull = cls(Budget.of(mean, typical.spread, loss))
        return cls(pull.budget, *pull.budget.spent(old - mean, pull._hold(typical, old)))

    def eased(self, said: Said, old: Array, worse: Callable[[Array], bool]) -> Self:
        """With less weight for as long as labelled rows show that it costs."""
        for share in EASINGS:
            eased = replace(self, weight=share * self.weight)
            if not worse(eased.blend(said, old)):
                break
        return eased if share == 1 else replace(eased, findings=self.findings or (COSTS_SCORE,))

    def blend(self, said: Said, old: Array) -> Array:
        return np.asarray(
            said.mean + self.weight * self._hold(said, old)[:, None] * (old - said.mean)
        )

    def _hold(self, said: Said, old: Array) -> Array:
        return hold_of(squared_distance(old, said.mean) / (said.spread + self.budget.usual))
