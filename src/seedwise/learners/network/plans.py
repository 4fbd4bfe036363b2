"""How long a network's student is taught, by the kind of input. Dearer rows get fewer."""

from typing import Any, NamedTuple

import numpy as np


class Plan(NamedTuple):
    """It meets ``per_real`` new rows for each real one, within limits, ``passes`` times."""

    per_real: int
    least: int
    most: int
    passes: int
    batch: int

    def rows(self, real: int) -> int:
        return min(max(self.per_real * real, self.least), self.most)


PLANS = TABLES, IMAGES, TOKENS = (
    Plan(per_real=4, least=60_000, most=200_000, passes=10, batch=256),
    Plan(per_real=6, least=10_000, most=200_000, passes=3, batch=64),
    Plan(per_real=3, least=1_000, most=100_000, passes=2, batch=16),
)


def plan_for(X: Any) -> Plan:
    X = np.asarray(X)
    if "input_ids" in (names := X.dtype.names or ()):
        return TOKENS
    return IMAGES if max([X.ndim, *(X[name].ndim for name in names)]) > 2 else TABLES
