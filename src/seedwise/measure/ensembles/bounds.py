"""Bounds on the error of a weighted plurality vote, and the conditions that they need.

L is the members' mean error, D their disagreement, G = L - D/2, T the tandem loss (the probability
that two members are both wrong), s the slack in competence, K the number of classes and N that of
members. Theorems 1 to 4 are from Theisen, Kim, Yang, Hodgkinson and Mahoney 2023, the tandem and
PAC-Bayes bounds from Masegosa et al. 2020, and the Chebyshev-Cantelli bound from Wu et al. 2021.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import ndtri, rel_entr

from seedwise.core.confidence import ALPHA
from seedwise.core.results import Interval, Table
from seedwise.core.types import Array
from seedwise.measure.ensembles.votes import Tally
from seedwise.measure.intervals import Statistic

_COLUMNS = ("name", "of", "side", "needs", "applies", "value")
_BOUNDED = {  # All the others are upper bounds on the vote's error.
    "theorem_1": ("eir", "lower"),
    "theorem_2_lower": ("eir", "lower"),
    "theorem_2_upper": ("eir", "upper"),
    "pac_bayes": ("unseen_vote_error", "upper"),
}
_BELOW_ONE = math.nextafter(1, 0)


def competence(tally: Tally, resampled: str) -> tuple[Table, Statistic]:
    """The competence curve, and the slack: the most by which its losses exceed its wins.

    With W the fraction of wrong votes on a row, an ensemble is competent (Theisen et al. 2023) if
    P(t <= W < 1/2) >= P(1/2 < W <= 1 - t) for every t from 0 to 1/2. In words, narrow wins are at
    least as common as equally narrow losses. A row at exactly 1/2 counts on neither side. The votes
    are counted in integers, and the interval holds for all t at once by Bonferroni's correction.
    """
    wrong, rows, groups = tally.total - tally.true, len(tally.true), tally.votes.n_groups
    steps, step = np.unique(np.append(0, np.minimum(wrong, tally.true)), return_inverse=True)
    won, lost = (
        np.bincount(step[1:][side], minlength=len(steps))[::-1].cumsum()[::-1]
        for side in (wrong < tally.true, wrong > tally.true)
    )
    gap = (won - lost) / rows
    # Two pseudo-counts on each side keep the standard error above zero where rows are scarce.
    error = np.sqrt(((won + lost) / rows - gap**2 + 4 / groups) / groups)
    margin = ndtri(1 - ALPHA / 2 / len(steps)) * error
    slack, low, high = (max(0.0, -float((gap + shift).min())) for shift in (0, margin, -margin))
    curve = Table({"t": steps / tally.total, "won": won / rows, "lost": lost / rows, "gap": gap})
    return curve, (slack, Interval(low, min(high, 1.0), resampled))


def bounds(tally: Tally, weights: Array, s: float) -> Table:
    """One row for each bound. Its value is NaN if the condition that it needs is not met."""
    W, margin, groups = tally.error, (tally.true - tally.rival) / tally.total, tally.votes.groups
    L, D, G, T = (float(rows.mean()) for rows in (W, tally.disagreement, tally.brier, W**2))
    K, N = tally.votes.n_classes, int(np.count_nonzero(weights))
    M = min(K, N)
    tandem_losses = W**2 if groups is None else np.bincount(groups, W**2) / np.bincount(groups)
    budget = pac_bayes_budget(weights, len(tandem_losses))
    rows = []

    def add(name: str, needs: tuple[str, bool], value: Callable[[], float]) -> None:
        of, side = _BOUNDED.get(name, ("vote_error", "upper"))
        rows.append((name, of, side, *needs, value() if needs[1] else math.nan))

    def brier_with_slack() -> float:
        """A wrong row has 2G >= 1/2, and competence pairs all but mass s of them with right rows.

        A pair's sum of 2G is least, at 2/c, where the true class has a share of (M-1)/(3M-4).
        """
        c = (3 * M - 4) / (M - 1)
        return c * G + (1 - c / 4) * s

    always, two_members = ("nothing", True), ("two members", N > 1)
    competent_with_error = ("competence, and some error", s == 0 and L > 0)
    held_out = ("rows that trained no member", True)
    # These two conditions can hinge on an exact tie, so they are tested in unbounded integers.
    ahead = ("a positive mean margin", sum((tally.true - tally.rival).tolist()) > 0)
    mostly_right = ("a mean error under 1/2", 2 * sum(tally.true.tolist()) > tally.total * len(W))
    add("theorem_1", competent_with_error, lambda: 0.0)
    add("theorem_2_lower", competent_with_error, lambda: (2 * (K - 1) * D / L - 3 * K + 4) / K)
    add("theorem_2_upper", ("some error", L > 0), lambda: D / L)
    add("theorem_3", ("competence", s == 0), lambda: 4 * (K - 1) / K * G)
    add("theorem_4", ("competence, and two members", s == 0 and N > 1), lambda: 4 * (M - 1) / M * G)
    add("first_order", always, lambda: 2 * L)
    add("tandem", always, lambda: 4 * T)
    add("c_bound", ahead, lambda: margin.var() / (margin**2).mean())
    add("wu", mostly_right, lambda: W.var() / ((W - 0.5) ** 2).mean())
    add("brier", always, lambda: 4 * G)
    add("mean_with_slack", two_members, lambda: L + s / 2)
    add("brier_with_slack", two_members, brier_with_slack)
    add("pac_bayes", held_out, lambda: 4 * kl_inverse(float(tandem_losses.mean()), budget))
    return Table(dict(zip(_COLUMNS, zip(*rows, strict=True), strict=True)))


def pac_bayes_budget(weights: Array, n: int) -> float:
    """The right-hand side of the PAC-Bayes-kl inequality, at 95% and from a uniform prior."""
    divergence = float(rel_entr(weights, 1 / len(weights)).sum())
    return (2 * divergence + math.log(2 * math.sqrt(n) / ALPHA)) / n


def kl_inverse(observed: float, budget: float) -> float:
    """The largest rate q for which the binary divergence kl(observed, q) is within the budget.

    >>> round(kl_inverse(0, 0.1), 6) == round(1 - math.exp(-0.1), 6)
    True
    """
    from scipy.optimize import brentq

    def excess(q: float) -> float:
        return float(rel_entr(observed, q) + rel_entr(1 - observed, 1 - q) - budget)

    if excess(_BELOW_ONE) <= 0:
        return 1.0
    return float(brentq(excess, observed, _BELOW_ONE, xtol=1e-18))
