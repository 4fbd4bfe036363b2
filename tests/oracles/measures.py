"""Slow, plainly right versions of the measures: loops over members, rows and classes."""

import math
import statistics
from itertools import combinations

from scipy.spatial.distance import jensenshannon
from scipy.stats import entropy


def row_variances(p):
    members, rows, classes = p.shape
    return [
        statistics.fmean(
            statistics.variance(float(p[m, i, c]) for m in range(members)) for c in range(classes)
        )
        for i in range(rows)
    ]


def variance(p):
    return statistics.fmean(row_variances(p))


def rmse(p):
    return statistics.fmean(math.sqrt(2 * v) for v in row_variances(p))


def flip_rate(decisions):
    """``decisions[m][i]`` is anything that can be compared."""
    return statistics.fmean(
        a != b
        for first, second in combinations(decisions, 2)
        for a, b in zip(first, second, strict=True)
    )


def disagreement(decisions):
    return statistics.fmean(any(d != row[0] for d in row) for row in zip(*decisions, strict=True))


def top_k_overlap(scores, k):
    tops = [set(sorted(range(len(s)), key=lambda i, s=s: -s[i])[:k]) for s in scores]
    return statistics.fmean(len(a & b) / k for a, b in combinations(tops, 2))


DIVERGENCES = {
    "l2": lambda p, q: sum((a - b) ** 2 for a, b in zip(p, q, strict=True)),
    "kl": entropy,
    "js": lambda p, q: jensenshannon(p, q) ** 2,
    "hellinger": lambda p, q: math.sqrt(
        max(0, 1 - sum(math.sqrt(a * b) for a, b in zip(p, q, strict=True)))
    ),
    "tv": lambda p, q: sum(abs(a - b) for a, b in zip(p, q, strict=True)) / 2,
}


def distances(p, divergence="l2"):
    mean = sum(p) / len(p)
    measure = DIVERGENCES[divergence]
    return [statistics.fmean(map(measure, member, mean)) for member in p]


def calibration_error(member, y):
    total = 0.0
    for b in range(10):
        rows = [i for i in range(len(y)) if b / 10 < max(member[i]) <= (b + 1) / 10]
        total += abs(sum((member[i].argmax() == y[i]) - max(member[i]) for i in rows))
    return total / len(y)
