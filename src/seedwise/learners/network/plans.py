"""A network student's training budget, by the kind of input. Costlier rows get a smaller one."""

from typing import Any, NamedTuple

import numpy as np


class Plan(NamedTuple):
    """``per_real`` synthetic rows for each real one, within limits, for ``passes`` epochs."""

    per_real: int
    min_rows: int
    max_rows: int
    passes: int
    batch: int

    def rows(self, real: int) -> int:
        return min(max(self.per_real * real, self.min_rows), self.max_rows)


TABLES = Plan(per_real=4, min_rows=60_000, max_rows=200_000, passes=10, batch=256)
IMAGES = Plan(per_real=6, min_rows=10_000, max_rows=200_000, passes=3, batch=64)
TOKENS = Plan(per_real=3, min_rows=1_000, max_rows=100_000, passes=2, batch=16)


def plan_for(X: Any) -> Plan:
    X = np.asarray(X)
    if "input_ids" in (names := X.dtype.names or ()):
        return TOKENS
    return IMAGES if max([X.ndim, *(X[name].ndim for name in names)]) > 2 else TABLES
