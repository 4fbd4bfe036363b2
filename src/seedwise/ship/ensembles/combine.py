"""Weight a pool's members, and cross-validate the resulting ensemble."""

from collections.abc import Callable
from typing import Any, get_args

import numpy as np

from seedwise.core.decisions import DecisionRule, Threshold
from seedwise.core.errors import InputError, check_choice
from seedwise.core.memory import check_memory
from seedwise.core.pool import Pool
from seedwise.core.results import Finding, Table
from seedwise.core.types import Array, Label, Metric
from seedwise.display.text import percent
from seedwise.measure.compare import score_columns, score_interval
from seedwise.measure.ensembles.votes import Weights, normalise_weights
from seedwise.measure.folds import assign_folds, shuffle_ranks
from seedwise.measure.membership import Membership
from seedwise.measure.metrics import ACCURACY, off_centre_measure, resolve_metric
from seedwise.measure.scores import Scorer, request_truth
from seedwise.ship.ensembles.aggregation import Aggregator
from seedwise.ship.ensembles.predictor import Combination
from seedwise.ship.ensembles.weight_fitting import (
    FITTERS,
    OutOfFoldData,
    WeightingMethod,
    best_member,
)

_VOTING = ("vote", "tandem")
_FOLDS = 5
_NEARLY_ALL = 0.9
_ONE_GROUP = Finding(
    "one_group",
    "All rows are in one group, so the scores of fitted weights are optimistic.",
    "Give rows from more groups.",
)
_NO_BETTER_THAN_EQUAL = Finding(
    "no_better_than_equal",
    "In cross-validation, the fitted weights do not measurably beat equal ones.",
    "Equal weights are steadier.",
)


def combine(
    pool: Pool,
    weights: WeightingMethod | Weights = "uniform",
    *,
    metric: Metric | None = None,
    threshold: Threshold | None = None,
    positive: Label | None = None,
) -> Combination:
    """Combine the members into a weighted ensemble, and with the truth, cross-validate it.

    Args:
        pool: The members' predictions. If it holds their models, the result can predict new rows.
        weights: ``"uniform"`` for the mean or ``"vote"`` for the plurality. ``"greedy"``,
            ``"stacking"`` and ``"bma"`` fit the weights of a mean to the truth, and ``"tandem"``
            those of a vote. You may also give your own, as one number per member or a mapping from
            their names. Copies and collapsed runs get no weight, unless you give them some.
        metric: A scikit-learn scorer, its name, or a metric function, for the scores only. By
            default it is the pool's, or else accuracy for a vote.
        threshold: The score at or above which a decision is positive. By default, the pool's.
        positive: The positive class. By default, the pool's.

    Returns:
        The weights and their five-fold scores, as an object that is also a fitted predictor.

    Raises:
        InputError: If the method is unknown or does not suit the pool (fitted weights need the
            truth, and regression values cannot vote), if your own weights are negative, all zero
            or not one per member, if there is only one class, or if the work cannot fit in memory.

    Examples:
        >>> combine(Pool([[1.5, 2.5], [3.5, 4.5]], kind="values"), [3, 1]).predictions.tolist()
        [2.0, 3.0]
    """
    pool = pool.using(threshold, positive, metric)
    method = weights if isinstance(weights, str) else "given"
    if isinstance(weights, str):
        _check_method(pool, method)
    _check_classes(pool)
    vote_rule = pool.decision_rule if method in _VOTING or pool.kind == "labels" else None
    membership, fit = Membership.of(pool), FITTERS.get(method)
    counted, data = membership.pool, None if pool.y is None else OutOfFoldData.of(membership.pool)
    final = equal = membership.expand(normalise_weights(counted, None))
    if data is not None and fit is not None:
        final = membership.expand(fit(data))
    elif not isinstance(weights, str):
        final = normalise_weights(pool, weights)
    aggregator = Aggregator(final, vote_rule)
    outputs = _aggregate(pool, aggregator)

    findings, scores = [*membership.findings_for(final)], {}
    if method == "bma" and final.max() > _NEARLY_ALL:
        message = (
            f"Bayesian model averaging has collapsed onto {pool.members[final.argmax()]}, which "
            f"has {percent(final.max())} of the weight."
        )
        advice = "It assumes that one member is the true model. Use 'stacking' or 'uniform'."
        findings.append(Finding("bma_collapsed", message, advice))
    if data is not None:
        folds = assign_folds(shuffle_ranks(data.values.mean(axis=2)), _FOLDS, pool.group_codes())
        if not folds.any():  # All rows are in one group, which must then be split.
            folds = assign_folds(np.arange(pool.n_rows), _FOLDS, None)
            findings.append(_ONE_GROUP)
        rivals = {method: outputs, "best member": _best_member(counted, data, folds)}
        if fit is not None:
            rivals[method] = _cross_predict(
                counted, folds, lambda r: fit(data.take_rows(r)), vote_rule
            )
        if method not in ("uniform", "vote"):
            rivals["equal weights"] = _aggregate(pool, Aggregator(equal, vote_rule))
        scores = _score(pool, rivals, is_vote=vote_rule is not None)
        if fit is not None and not scores["table"]["beaten"][-1]:
            findings.append(_NO_BETTER_THAN_EQUAL)
    return Combination(
        weights=final,
        members=pool.members,
        n_counted=len(counted),
        method=method,
        effective_members=float(1 / np.square(final).sum()),
        predictions=outputs[:, 0] if pool.kind == "values" else outputs,
        pool=pool,
        aggregator=aggregator,
        findings=tuple(findings),
        **scores,
    )


def _check_method(pool: Pool, method: str) -> None:
    check_choice("weighting method", method, get_args(WeightingMethod))
    if method in FITTERS and pool.y is None:
        raise InputError(f"{method!r} weights are fitted to the truth.", f"{request_truth()}.")
    if method in FITTERS and (measure := off_centre_measure(pool)):
        cause = f"{method!r} weights minimise the squared error, not the pool's {measure.name}."
        raise InputError(cause, "Use 'uniform', or give weights of your own.")
    if method in _VOTING and pool.kind == "values":
        raise InputError("Regression values cannot vote.", "Use 'uniform' or 'stacking'.")


def _check_classes(pool: Pool) -> None:
    if len(pool.classes) == 1 and pool.y is not None:
        cause = f"Every label is {pool.classes[0]!r}, so there is nothing to score."
        raise InputError(cause, "Give rows of two classes or more.")
    copies = 2 if pool.y is None else 6  # Scoring holds two copies of up to three models.
    check_memory(
        8 * copies * pool.n_rows * len(pool.classes),
        f"Combining {pool.n_rows:,} rows of {len(pool.classes):,} classes",
        "Use fewer rows, or ensemble_gain, which scores a vote among any number of classes.",
    )


def _aggregate(pool: Pool, aggregator: Aggregator, rows: Array | None = None) -> Array:
    rows = np.arange(pool.n_rows) if rows is None else rows
    return np.concatenate([aggregator(block) for _, block in pool.blocks(rows)])


def _best_member(pool: Pool, data: OutOfFoldData, folds: Array) -> Array:
    """Each row's outputs from the member that does best on the other folds."""
    if off_centre_measure(pool) is None:
        return _cross_predict(pool, folds, lambda rows: best_member(data.take_rows(rows)))
    scorer, one_hot = Scorer(pool), np.eye(len(pool))
    return _cross_predict(pool, folds, lambda rows: one_hot[scorer.on(rows).best(pool.members)])


def _cross_predict(
    pool: Pool, folds: Array, fit: Callable[[Array], Array], vote_rule: DecisionRule | None = None
) -> Array:
    """Each row's outputs under the weights that ``fit`` gives for the rows of the other folds."""
    parts = []
    for fold in range(folds.max() + 1):
        aggregator = Aggregator(fit(np.flatnonzero(folds != fold)), vote_rule)
        parts.append(_aggregate(pool, aggregator, np.flatnonzero(folds == fold)))
    return np.concatenate(parts)[folds.argsort(kind="stable").argsort()]


def _score(pool: Pool, rivals: dict[str, Array], *, is_vote: bool) -> dict[str, Any]:
    """The fields of the result that compare the first of the rivals with the others."""
    kind = pool.kind if pool.kind in ("values", "multilabel") else "probabilities"
    measure = ACCURACY if is_vote and pool.metric is None else resolve_metric(pool.metric, kind)
    board = Pool([*rivals.values()], pool.y, kind, pool.classes, [*rivals], groups=pool.groups)
    scores = Scorer(board.using(pool.threshold, pool.positive), measure).overall
    return {
        "metric": measure.name,
        "unseen_score": float(scores.values[0]),
        "table": Table(score_columns(board, scores) | {"beaten": ~scores.against(0).tied}),
        "intervals": {"unseen_score": score_interval(board, scores, 0)},
    }
