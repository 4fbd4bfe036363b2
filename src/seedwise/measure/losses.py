"""The losses that regressors, rankers and survival models minimise, as metrics.

Each takes the truth, the predictions and any parameters. A name such as ``"pinball_loss(0.9)"``
gives those parameters, so that it can be stored with a pool.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, huber, pseudo_huber, xlogy

from seedwise.core.errors import InputError
from seedwise.core.types import Array

_TINY = 1e-12  # A prediction outside a loss's range is moved this far inside it.


def _check_truth(valid: Array, needs: str) -> None:
    if not valid.all():
        raise InputError(f"This metric needs true values {needs}.", "Choose another metric.")


def _pinball(y: Array, p: Array, quantile: float) -> Array:
    return np.asarray(np.maximum(quantile * (y - p), (quantile - 1) * (y - p)))


def _tweedie(y: Array, p: Array, power: float) -> Array:
    if power < 1:
        raise InputError(f"The Tweedie power is {power:g}.", "Give 1 or more.")
    _check_truth(y > 0 if power >= 2 else y >= 0, "above 0" if power >= 2 else "of 0 or more")
    p = np.maximum(p, _TINY)
    if power == 1:
        return np.asarray(2 * (xlogy(y, y / p) - y + p))
    if power == 2:
        return np.asarray(2 * (np.log(p / y) + y / p - 1))
    one, two = 1 - power, 2 - power
    return np.asarray(2 * (y**two / (one * two) - y * p**one / one + p**two / two))


def _squared_log(y: Array, p: Array) -> Array:
    _check_truth(y > -1, "above -1")
    return np.asarray(np.square(np.log1p(y) - np.log(np.maximum(p + 1, _TINY))))


def _cross_entropy(y: Array, p: Array) -> Array:
    _check_truth((y >= 0) & (y <= 1), "from 0 to 1")
    p = np.clip(p, _TINY, 1 - _TINY)
    return np.asarray(-y * np.log(p) - (1 - y) * np.log1p(-p))


POINTWISE: dict[str, Callable[..., Array]] = {
    "pinball_loss": _pinball,
    "pinball_loss_of_logs": lambda y, p, quantile: _pinball(y, np.exp(p), quantile),
    "expectile_loss": lambda y, p, level: np.abs(level - (y <= p)) * np.square(y - p),
    "huber_loss": lambda y, p, delta: huber(delta, y - p),
    "pseudo_huber_loss": lambda y, p, delta: pseudo_huber(delta, y - p),
    "fair_loss": lambda y, p, c: c * np.abs(y - p) - c * c * np.log1p(np.abs(y - p) / c),
    "lq_loss": lambda y, p, q: np.abs(y - p) ** q,
    "log_cosh_loss": lambda y, p: np.logaddexp(y - p, p - y) - np.log(2),
    "relative_absolute_error": lambda y, p: np.abs(y - p) / np.maximum(1, np.abs(y)),
    "relative_squared_error": lambda y, p: np.square((y - p) / np.maximum(1, np.abs(y))),
    "mean_squared_log_error": _squared_log,
    "mean_poisson_deviance": lambda y, p: _tweedie(y, p, 1),
    "mean_gamma_deviance": lambda y, p: _tweedie(y, p, 2),
    "mean_tweedie_deviance": _tweedie,
    "cross_entropy": _cross_entropy,
    "cross_entropy_of_logits": lambda y, p: _cross_entropy(y, expit(p)),
    "cross_entropy_of_intensities": lambda y, p: _cross_entropy(y, -np.expm1(-p)),
}
"""Losses of regression values that are computed row by row."""


def focal_loss(positive: Array, p_true: Array, alpha: float, gamma: float) -> Array:
    """Each row's focal loss, from whether it is positive and the probability of its true class."""
    weight = np.where(positive, alpha, 1 - alpha) * (1 - p_true) ** gamma
    return np.asarray(-weight * np.log(np.maximum(p_true, _TINY)))


def cox_loss(times: Array, log_hazards: Array) -> float:
    """The negative log partial likelihood per event, with Breslow's method for ties.

    A censored time is given as a negative number.
    """
    order = np.argsort(-np.abs(times))
    latest_first, events, risks = -np.abs(times[order]), times[order] > 0, log_hazards[order]
    last_tied = np.searchsorted(latest_first, latest_first, "right") - 1
    at_risk = np.logaddexp.accumulate(risks)[last_tied]
    return float((at_risk - risks)[events].mean()) if events.any() else np.nan


def query_squared_error(y: Array, scores: Array, queries: Array) -> float:
    """The mean squared error, after each query's mean error is subtracted."""
    errors, query = y - scores, np.unique(queries, return_inverse=True)[1]
    mean_errors = np.bincount(query, errors) / np.bincount(query)
    return float(np.square(errors - mean_errors[query]).mean())


def ndcg(gains: Array, scores: Array, queries: Array) -> float:
    """The mean NDCG over queries. Tied scores share their gain, and a query with none scores 1."""
    order = np.lexsort((-scores, queries))
    queries, scores = queries[order], scores[order]
    starts = np.append(True, queries[1:] != queries[:-1])
    query, tie = starts.cumsum() - 1, (starts | np.append(True, np.diff(scores) != 0)).cumsum() - 1
    discount = 1 / np.log2(np.arange(len(query)) - np.flatnonzero(starts)[query] + 2)
    gains = gains[order]
    shared = (np.bincount(tie, gains) / np.bincount(tie))[tie]
    ideal = np.bincount(query, discount * gains[np.lexsort((-gains, query))])
    found = np.bincount(query, discount * shared)
    return float(np.divide(found, ideal, out=np.ones_like(ideal), where=ideal > 0).mean())


LISTWISE: dict[str, Callable[..., float]] = {
    "ndcg": ndcg,
    "ndcg_exponential": lambda y, p, queries: ndcg(np.exp2(y) - 1, p, queries),
    "query_squared_error": query_squared_error,
    "cox_loss": lambda y, p: cox_loss(y, np.log(np.maximum(p, 1e-300))),
    "cox_loss_of_log_hazards": cox_loss,
}
"""Ranking and survival metrics, which depend on many rows at once."""
