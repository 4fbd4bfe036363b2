"""The methods that fit the members' weights to labelled rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self, TypeAlias

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from seedwise.core.pool import Pool
from seedwise.core.types import Array, Kind
from seedwise.measure.ensembles.bounds import kl_inverse, pac_bayes_budget
from seedwise.measure.ensembles.votes import Votes
from seedwise.measure.labels import agreement
from seedwise.measure.metrics import true_class_probability

_TINY = 1e-15
_GREEDY_STEPS = 50


@dataclass(frozen=True)
class OutOfFoldData:
    """What the weights are fitted to: the members' predictions for rows that they never saw.

    Attributes:
        values: Members x rows x labels of the probability of the truth, of the residual for
            regression, or of the predicted class for hard labels.
        wrong: In the same shape, whether each decision is wrong. None if there are no decisions.
        groups: Each row's group, or its own index if the rows are independent.
    """

    kind: Kind
    n_classes: int
    values: Array
    wrong: Array | None
    groups: Array

    @classmethod
    def of(cls, pool: Pool) -> Self:
        assert pool.target is not None
        shape, wrong, groups = (len(pool), pool.n_rows, -1), None, pool.group_codes()
        if pool.decision_rule.decides:
            votes = Votes.of(pool)
            values, wrong = votes.decisions, (votes.decisions != votes.truth).reshape(shape)
        if pool.kind != "labels":
            parts = [_against_truth(pool.kind, p, pool.target[rows]) for rows, p in pool.blocks()]
            values = np.concatenate(parts, axis=1)
        groups = np.arange(pool.n_rows) if groups is None else groups
        return cls(pool.kind, len(pool.classes), values.reshape(shape), wrong, groups)

    def take_rows(self, rows: Array) -> Self:
        wrong = None if self.wrong is None else self.wrong[:, rows]
        return replace(self, values=self.values[:, rows], wrong=wrong, groups=self.groups[rows])

    @property
    def n_members(self) -> int:
        return len(self.values)

    @cached_property
    def flat(self) -> Array:
        return self.values.reshape(self.n_members, -1)

    @cached_property
    def errors(self) -> Array:
        assert self.wrong is not None
        return self.wrong.reshape(self.n_members, -1).astype(float)

    @cached_property
    def gram(self) -> Array | None:
        """For a squared loss, the matrix Q such that the loss of the weights w is w'Qw."""
        if self.kind == "values":
            gram = self.flat @ self.flat.T / self.flat.shape[1]
        elif self.kind == "labels":  # The Brier score of the vote shares.
            error = self.errors.mean(axis=1)
            gram = agreement(self.flat) - 1 + np.add.outer(error, error)
        else:
            return None
        return np.asarray(gram / (gram.diagonal().min() or gram.max() or 1))

    def loss(self, weights: Array) -> tuple[float, Array]:
        """The weighted mean's log loss or squared loss, and its gradient."""
        if self.gram is not None:
            product = self.gram @ weights
            return float(weights @ product), 2 * product
        p_true = weights @ self.flat
        return -float(np.log(p_true).mean()), -(self.flat @ (1 / p_true)) / len(p_true)

    def losses_with_one_more(self, counts: Array) -> Array:
        """For each member, the loss if it is added to a mean with ``counts`` copies of each one."""
        size = counts.sum() + 1
        if self.gram is not None:
            cross = self.gram @ counts
            return np.asarray((counts @ cross + 2 * cross + self.gram.diagonal()) / size**2)
        total = counts @ self.flat
        return np.array([-np.log((total + member) / size).mean() for member in self.flat])


def _against_truth(kind: Kind, outputs: Array, truth: Array) -> Array:
    if kind == "values":
        return np.asarray(outputs[..., 0] - truth, float)
    return np.maximum(true_class_probability(kind, outputs, truth), _TINY, dtype=float)


def best_member(data: OutOfFoldData) -> Array:
    """Put all the weight on the member with the lowest loss."""
    alone = data.losses_with_one_more(np.zeros(data.n_members))
    return np.asarray(np.arange(data.n_members) == alone.argmin(), float)


def greedy(data: OutOfFoldData) -> Array:
    """Add the member that helps most, with replacement, and keep the best step (Caruana 2004)."""
    counts, steps = np.zeros(data.n_members), []
    for _ in range(_GREEDY_STEPS):
        losses = data.losses_with_one_more(counts)
        counts[losses.argmin()] += 1
        steps.append((losses.min(), counts / counts.sum()))
    return np.asarray(min(steps, key=lambda step: step[0])[1])


def stacking(data: OutOfFoldData) -> Array:
    """The non-negative weights, summing to 1, that minimise the loss of the weighted mean."""

    def objective(raw: Array) -> tuple[float, Array]:
        total = raw.sum()
        loss, gradient = data.loss(raw / total)
        gradient = (gradient - gradient @ raw / total) / total
        # The loss does not depend on the weights' scale, so a penalty holds their sum at 1.
        return loss + (total - 1) ** 2, gradient + 2 * (total - 1)

    raw = _minimise(objective, greedy(data), Bounds(_TINY))
    raw = np.where(raw > 1e3 * _TINY, raw, 0)
    return np.asarray(raw / raw.sum())


def bma(data: OutOfFoldData) -> Array:
    """Bayesian model averaging: each member's posterior probability, from a uniform prior.

    Residuals are modelled as Gaussian, with each member's maximum-likelihood variance. Hard labels
    are modelled as wrong at the pool's mean rate, with every wrong class equally likely.
    """
    rows = data.flat.shape[1]
    if data.kind == "values":
        squared = np.square(data.flat).mean(axis=1)
        log_likelihood = -rows / 2 * np.log(np.maximum(squared, np.finfo(float).tiny))
    elif data.kind == "labels":
        rate = (data.errors.sum() + 1) / (data.errors.size + 2)
        odds = (1 - rate) * max(1, data.n_classes - 1) / rate
        log_likelihood = -data.errors.sum(axis=1) * abs(np.log(odds))
    else:
        log_likelihood = np.log(data.flat).sum(axis=1)
    return np.asarray(softmax(log_likelihood))


def tandem(data: OutOfFoldData) -> Array:
    """The weights of a vote that minimise its PAC-Bayes tandem bound (Masegosa et al. 2020)."""
    _, group, sizes = np.unique(data.groups, return_inverse=True, return_counts=True)
    n_labels, n_groups = data.values.shape[2], len(sizes)
    row_weights = np.repeat(1 / (sizes[group] * n_groups * n_labels), n_labels)
    both_wrong = (data.errors * row_weights) @ data.errors.T

    def objective(logits: Array) -> tuple[float, Array]:
        weights = softmax(logits)
        loss = float(np.clip(weights @ both_wrong @ weights, _TINY, 1 - 1e-6))
        bound = min(kl_inverse(loss, pac_bayes_budget(weights, n_groups)), 1 - 1e-12)
        # The bound q solves kl(loss, q) = budget, so implicit differentiation gives its gradient.
        odds = np.log(bound * (1 - loss) / (loss * (1 - bound)))
        gradient = 2 * logits / n_groups + 2 * odds * both_wrong @ weights
        gradient *= bound * (1 - bound) / (bound - loss)
        return float(np.log(bound)), weights * (gradient - gradient @ weights) / bound

    return np.asarray(softmax(_minimise(objective, np.zeros(data.n_members))))


def _minimise(
    objective: Callable[[Array], tuple[float, Array]], start: Array, limits: Bounds | None = None
) -> Array:
    options = {"ftol": 1e-14, "gtol": 1e-9, "maxiter": 1000}
    with threadpool_limits(1):  # The many tiny matrix products are far slower on several threads.
        fit = minimize(
            objective, start, jac=True, method="L-BFGS-B", bounds=limits, options=options
        )
    return np.asarray(fit.x)


WeightingMethod: TypeAlias = Literal["uniform", "vote", "greedy", "stacking", "bma", "tandem"]
FITTERS: dict[str, Callable[[OutOfFoldData], Array]] = {
    "greedy": greedy,
    "stacking": stacking,
    "bma": bma,
    "tandem": tandem,
}
