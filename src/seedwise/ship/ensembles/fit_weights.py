"""Fit the members' weights to labelled rows. Each method is a function of the same evidence."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from seedwise.core.pool import Pool
from seedwise.core.types import Array
from seedwise.measure.ensembles.bounds import kl_inverse, pac_bayes_budget
from seedwise.measure.ensembles.votes import Votes
from seedwise.measure.labels import agreement
from seedwise.measure.metrics import chance_of_truth

_LEAST_CHANCE = 1e-15
_GREEDY_STEPS = 50


@dataclass(frozen=True)
class OutOfFoldData:
    """Members x rows x labels of what each member made of the truth.

    Attributes:
        said: The probability of the true answer, the residual, or for hard labels the class.
        wrong: Whether its decision is wrong, where rows are decided.
        units: Each row's group, or its own number.
    """

    kind: str
    classes: int
    said: Array
    wrong: Array | None
    units: Array

    @classmethod
    def of(cls, pool: Pool) -> Self:
        assert pool.target is not None
        shape, wrong, units = (len(pool), pool.n_rows, -1), None, pool.group_codes()
        if pool.decision_rule.decides:
            ballots = Votes.of(pool)
            said, wrong = ballots.votes, (ballots.votes != ballots.truth).reshape(shape)
        if pool.kind != "labels":
            parts = [
                _of_truth(pool.kind, block, pool.target[part]) for part, block in pool.blocks()
            ]
            said = np.concatenate(parts, axis=1)
        units = np.arange(pool.n_rows) if units is None else units
        return cls(pool.kind, len(pool.classes), said.reshape(shape), wrong, units)

    def on(self, rows: Array) -> Self:
        wrong = None if self.wrong is None else self.wrong[:, rows]
        return type(self)(self.kind, self.classes, self.said[:, rows], wrong, self.units[rows])

    @property
    def count(self) -> int:
        return len(self.said)

    @cached_property
    def flat(self) -> Array:
        return self.said.reshape(self.count, -1)

    @cached_property
    def errors(self) -> Array:
        assert self.wrong is not None
        return self.wrong.reshape(self.count, -1).astype(float)

    @cached_property
    def products(self) -> Array | None:
        """Where the loss is squared, the matrix Q with which the loss of weights w is w'Qw."""
        if self.kind == "values":
            products = self.flat @ self.flat.T / self.flat.shape[1]
        elif self.kind == "labels":  # The Brier score of the vote shares.
            products = agreement(self.flat) - 1 + np.add.outer(*[self.errors.mean(axis=1)] * 2)
        else:
            return None
        return np.asarray(products / (products.diagonal().min() or products.max() or 1))

    def loss(self, weights: Array) -> tuple[float, Array]:
        """The weighted mean's log loss or squared loss, and its gradient."""
        if self.products is not None:
            pull = self.products @ weights
            return float(weights @ pull), 2 * pull
        chance = weights @ self.flat
        return -float(np.log(chance).mean()), -(self.flat @ (1 / chance)) / len(chance)

    def losses_with_one_more(self, counts: Array) -> Array:
        """For each member, the loss of the mean once it joins those counted."""
        size = counts.sum() + 1
        if self.products is not None:
            pull = self.products @ counts
            return np.asarray((counts @ pull + 2 * pull + self.products.diagonal()) / size**2)
        total = counts @ self.flat
        return np.array([-np.log((total + member) / size).mean() for member in self.flat])


def _of_truth(kind: str, outputs: Array, truth: Array) -> Array:
    if kind == "values":
        return np.asarray(outputs[..., 0] - truth, float)
    return np.maximum(chance_of_truth(kind, outputs, truth), _LEAST_CHANCE, dtype=float)


def best(evidence: OutOfFoldData) -> Array:
    """All the weight on the member with the least loss."""
    alone = evidence.losses_with_one_more(np.zeros(evidence.count))
    return np.asarray(np.arange(evidence.count) == alone.argmin(), float)


def greedy(evidence: OutOfFoldData) -> Array:
    """Add the member that helps most, with replacement, and keep the best step (Caruana 2004)."""
    counts, steps = np.zeros(evidence.count), []
    for _ in range(_GREEDY_STEPS):
        losses = evidence.losses_with_one_more(counts)
        counts[losses.argmin()] += 1
        steps.append((losses.min(), counts / counts.sum()))
    return np.asarray(min(steps, key=lambda step: step[0])[1])


def stacking(evidence: OutOfFoldData) -> Array:
    """The weights, not negative and summing to 1, whose mean has the least loss."""

    def objective(raw: Array) -> tuple[float, Array]:
        total = raw.sum()
        loss, gradient = evidence.loss(raw / total)
        # The last terms only fix the scale, which the loss leaves free.
        return loss + (total - 1) ** 2, (gradient - gradient @ raw / total) / total + 2 * (
            total - 1
        )

    start = greedy(evidence)
    raw = _minimised(objective, start, [(_LEAST_CHANCE, None)] * evidence.count)
    raw = np.where(raw > 1e3 * _LEAST_CHANCE, raw, 0)
    return np.asarray(raw / raw.sum())


def bma(evidence: OutOfFoldData) -> Array:
    """Each member's posterior, from a uniform prior and its likelihood of these rows.

    Residuals count as Gaussian, with the variance that fits each member best. Hard labels count as
    wrong at the pool's mean rate, and then as any other class alike.
    """
    rows = evidence.flat.shape[1]
    if evidence.kind == "values":
        squared = np.square(evidence.flat).mean(axis=1)
        likelihood = -rows / 2 * np.log(np.maximum(squared, np.finfo(float).tiny))
    elif evidence.kind == "labels":
        rate = (evidence.errors.sum() + 1) / (evidence.errors.size + 2)
        odds = (1 - rate) * max(1, evidence.classes - 1) / rate
        likelihood = -evidence.errors.sum(axis=1) * abs(np.log(odds))
    else:
        likelihood = np.log(evidence.flat).sum(axis=1)
    return np.asarray(softmax(likelihood))


def tandem(evidence: OutOfFoldData) -> Array:
    """The weights of a vote that minimise its PAC-Bayes tandem bound (Masegosa et al. 2020)."""
    _, unit, sizes = np.unique(evidence.units, return_inverse=True, return_counts=True)
    labels, units = evidence.said.shape[2], len(sizes)
    share = np.repeat(1 / (sizes[unit] * units * labels), labels)
    both_wrong = (evidence.errors * share) @ evidence.errors.T

    def objective(logits: Array) -> tuple[float, Array]:
        weights = softmax(logits)
        seen = float(np.clip(weights @ both_wrong @ weights, _LEAST_CHANCE, 1 - 1e-6))
        bound = min(kl_inverse(seen, pac_bayes_budget(weights, units)), 1 - 1e-12)
        # The bound q solves kl(seen, q) = budget, which gives its gradient.
        odds = np.log(bound * (1 - seen) / (seen * (1 - bound)))
        pull = 2 * logits / units + 2 * odds * both_wrong @ weights
        pull *= bound * (1 - bound) / (bound - seen)
        return float(np.log(bound)), weights * (pull - pull @ weights) / bound

    return np.asarray(softmax(_minimised(objective, np.zeros(evidence.count), None)))


def _minimised(
    objective: Callable[[Array], tuple[float, Array]], start: Array, limits: object
) -> Array:
    options = {"ftol": 1e-14, "gtol": 1e-9, "maxiter": 1000}
    with threadpool_limits(1):  # Its many tiny products are far slower when shared out.
        found = minimize(
            objective, start, jac=True, method="L-BFGS-B", bounds=limits, options=options
        )
    return np.asarray(found.x)


FITTED: dict[str, Callable[[OutOfFoldData], Array]] = {
    "greedy": greedy,
    "stacking": stacking,
    "bma": bma,
    "tandem": tandem,
}
