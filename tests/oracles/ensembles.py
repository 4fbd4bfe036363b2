"""Votes in exact arithmetic, straight from the definitions. ``rows`` holds each row's votes."""

from collections import Counter
from fractions import Fraction
from itertools import combinations
from statistics import mean

HALF = Fraction(1, 2)


def shares(votes, weights):
    found = Counter()
    for vote, weight in zip(votes, weights, strict=True):
        found[vote] += Fraction(weight, sum(weights))
    return found


def winners(votes, weights=None):
    found = shares(votes, weights or [1] * len(votes))
    return [label for label, share in found.items() if share == max(found.values())]


def lost(votes, truth, weights=None):
    top = winners(votes, weights)
    return 1 - Fraction(truth in top, len(top))


def vote_statistics(rows, y, weights):
    p = [shares(votes, weights) for votes in rows]
    wrong = [1 - Fraction(row[truth]) for row, truth in zip(p, y, strict=True)]
    margins = [
        Fraction(row[truth] - max((s for label, s in row.items() if label != truth), default=0))
        for row, truth in zip(p, y, strict=True)
    ]
    gaps = [
        Fraction(
            sum(t <= w <= HALF for w in wrong) - sum(HALF <= w <= 1 - t for w in wrong), len(y)
        )
        for t in {0, HALF, *(min(w, 1 - w) for w in wrong)}
    ]
    return {
        "error": mean(wrong),
        "vote_error": mean(lost(v, truth, weights) for v, truth in zip(rows, y, strict=True)),
        "disagreement": mean(1 - sum(s * s for s in row.values()) for row in p),
        "slack": max(0, -min(gaps)),
        "tandem": mean(w * w for w in wrong),
        "margin": mean(margins),
        "squared_margin": mean(m * m for m in margins),
    }


def bounds(rows, y, weights):
    """The bounds that apply, by name."""
    L, _, D, s, T, margin, squared = vote_statistics(rows, y, weights).values()
    K, N = max(2, len({*y, *(v for votes in rows for v in votes)})), sum(map(bool, weights))
    G, M = L - D / 2, min(K, N)
    found = {"first_order": 2 * L, "tandem": 4 * T, "brier": 4 * G}
    if L > 0:
        found["theorem_2_upper"] = D / L
    if s == 0 and L > 0:
        found["theorem_1"] = 0
        found["theorem_2_lower"] = Fraction(2 * (K - 1), K) * D / L - Fraction(3 * K - 4, K)
    if s == 0:
        found["theorem_3"] = Fraction(4 * (K - 1), K) * G
    if s == 0 and N > 1:
        found["theorem_4"] = Fraction(4 * (M - 1), M) * G
    if margin > 0:
        found["c_bound"] = 1 - margin**2 / squared
    if L < HALF:
        found["wu"] = (T - L**2) / (T - L + HALF**2)
    if N > 1:
        c = Fraction(3 * M - 4, M - 1)
        found |= {"mean_with_slack": L + HALF * s, "brier_with_slack": c * G + (1 - c / 4) * s}
    return found


def error_of_size(rows, y, size):
    pairs = zip(rows, y, strict=True)
    return mean(lost(some, truth) for votes, truth in pairs for some in combinations(votes, size))


def flips_of_size(rows, size):
    def differ(votes, first, second):
        a, b = (winners([votes[m] for m in side]) for side in (first, second))
        return 1 - Fraction(len({*a} & {*b}), len(a) * len(b))

    sides = [*combinations(range(len(rows[0])), size)]
    pairs = [(a, b) for a, b in combinations(sides, 2) if {*a}.isdisjoint(b)]
    return mean(differ(votes, *pair) for votes in rows for pair in pairs)
