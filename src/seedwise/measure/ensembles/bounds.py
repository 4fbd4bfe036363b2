"""Bounds on the error of a weighted plurality vote, each with the condition that it needs.

L is the members' mean error, D their disagreement, G = L - D/2, T the tandem loss (the chance that
two members are both wrong), s the slack in competence, K the classes and N the members. Theorems 1
to 4 are from Theisen, Kim, Yang, Hodgkinson and Mahoney 2023; the tandem and PAC-Bayes bounds from
Masegosa et al. 2020; the Chebyshev-Cantelli one from Wu et al. 2021.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import rel_entr

from seedwise.core.confidence import ALPHA
from seedwise.core.results import Table
from seedwise.core.types import Array
from seedwise.measure.ensembles.votes import Tally, Votes

_COLUMNS = ("name", "of", "side", "needs", "applies", "value")


def bounds(ballots: Votes, tally: Tally, weights: Array, s: float) -> Table:
    wrong, margin = tally.wrong, tally.margin
    L, D, G, T = (float(rows.mean()) for rows in (wrong, tally.split, tally.brier, wrong**2))
    K, N = ballots.n_classes, int(np.count_nonzero(weights))
    M = min(K, N)
    # Conditions that an exact zero decides are tested in whole numbers.
    ahead = sum((tally.true - tally.rival).tolist()) > 0
    mostly_right = 2 * sum(tally.true.tolist()) > tally.total * len(wrong)

    def tightest() -> float:
        """A wrong row has 2G >= 1/2, and competence pairs all but mass s of them with right rows.

        A pair's sum of 2G is least, at 2/c, where the true class has a share of (M-1)/(3M-4).
        """
        c = (3 * M - 4) / (M - 1)
        return c * G + (1 - c / 4) * s

    def unseen() -> float:
        by_unit = wrong**2
        if ballots.units is not None:
            by_unit = np.bincount(ballots.units, by_unit) / np.bincount(ballots.units)
        return 4 * kl_inverse(float(by_unit.mean()), pac_bayes_budget(weights, len(by_unit)))

    competent, erring = ("competence", s == 0), ("competence, and some error", s == 0 and L > 0)
    always, several = ("nothing", True), ("two members", N > 1)
    known: list[tuple[str, str, str, tuple[str, bool], Callable[[], float]]] = [
        ("theorem_1", "eir", "lower", erring, lambda: 0.0),
        ("theorem_2_lower", "eir", "lower", erring, lambda: (2 * (K - 1) * D / L - 3 * K + 4) / K),
        ("theorem_2_upper", "eir", "upper", ("some error", L > 0), lambda: D / L),
    ]
    on_the_vote: dict[str, tuple[tuple[str, bool], Callable[[], float]]] = {
        "theorem_3": (competent, lambda: 4 * (K - 1) / K * G),
        "theorem_4": (
            ("competence, and two members", s == 0 and N > 1),
            lambda: 4 * (M - 1) / M * G,
        ),
        "first_order": (always, lambda: 2 * L),
        "tandem": (always, lambda: 4 * T),
        "c_bound": (("a positive mean margin", ahead), lambda: margin.var() / (margin**2).mean()),
        "wu": (
            ("a mean error under 1/2", mostly_right),
            lambda: wrong.var() / ((wrong - 0.5) ** 2).mean(),
        ),
        "brier": (always, lambda: 4 * G),
        "mean_with_slack": (several, lambda: L + s / 2),
        "brier_with_slack": (several, tightest),
    }
    known += [(name, "vote_error", "upper", *bound) for name, bound in on_the_vote.items()]
    known.append(
        ("pac_bayes", "unseen_vote_error", "upper", ("rows that trained no member", True), unseen)
    )
    rows = [
        (*what, needs, met, value() if met else math.nan) for *what, (needs, met), value in known
    ]
    return Table(dict(zip(_COLUMNS, zip(*rows, strict=True), strict=True)))


def pac_bayes_budget(weights: Array, units: int) -> float:
    """The divergence that chance allows, at 95% confidence and from a uniform prior."""
    divergence = float(rel_entr(weights, 1 / len(weights)).sum())
    return (2 * divergence + math.log(2 * math.sqrt(units) / ALPHA)) / units


def kl_inverse(seen: float, budget: float) -> float:
    """The largest rate whose binary divergence from the one seen is within the budget.

    >>> round(kl_inverse(0, 0.1), 6) == round(1 - math.exp(-0.1), 6)
    True
    """
    low, high = seen, 1.0
    for _ in range(60):
        middle = (low + high) / 2
        if rel_entr(seen, middle) + rel_entr(1 - seen, 1 - middle) > budget:
            high = middle
        else:
            low = middle
    return high
