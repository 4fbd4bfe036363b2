"""How closely a student follows its teacher, and the faults for which it should not be shipped."""

import numpy as np

from seedwise.core.decisions import DecisionRule
from seedwise.core.results import Finding, Interval
from seedwise.core.types import Array
from seedwise.measure.intervals import Estimate, Statistic

SHIP_CENTRAL = "Ship the central member, or the ensemble."
NOT_CLOSER = Finding(
    "not_closer", "The student is no closer to the pool than the central member.", SHIP_CENTRAL
)
SCORES_WORSE = Finding(
    "scores_worse", "The student scores measurably worse than the central member.", SHIP_CENTRAL
)


def fidelity(decision_rule: DecisionRule, said: Array, mean: Array) -> Statistic:
    """The share of rows decided as the teacher does, or for regression the R² against it."""
    if decision_rule.kind != "values":
        alike = (decision_rule(said) == decision_rule(mean)).reshape(len(said), -1).all(axis=1)
        same = Estimate(alike)
        return same.value, same.share_interval(None)
    explained = Estimate(1 - np.square(said - mean)[:, 0] / (mean.var() or 1))
    low, high = explained.plain_interval(None)
    return explained.value, Interval(low, min(high, 1.0), "rows")


def squared_distance(said: Array, wanted: Array) -> Array:
    return np.asarray(np.square(said - wanted).sum(axis=1))
