"""How should the members be weighted?"""

from collections.abc import Callable
from typing import Any

import numpy as np

from seedwise.core.decisions import DecisionRule, Threshold
from seedwise.core.errors import InputError, check_choice
from seedwise.core.memory import check_memory
from seedwise.core.pool import Pool
from seedwise.core.results import Finding, Table
from seedwise.core.types import Array, Label, Metric
from seedwise.display.text import percent
from seedwise.measure.compare import score_columns, score_interval
from seedwise.measure.ensembles.votes import normalise_weights
from seedwise.measure.membership import Membership
from seedwise.measure.metrics import ACCURACY, Measure, off_centre_measure, resolve_metric
from seedwise.measure.scores import Scorer
from seedwise.measure.shuffling import assign_folds, shuffled_ranks
from seedwise.ship.ensembles.aggregation import Aggregator
from seedwise.ship.ensembles.combination import Combination
from seedwise.ship.ensembles.fit_weights import FITTED, OutOfFoldData, best

_VOTING = ("vote", "tandem")
_FOLDS = 5
_NEARLY_ALL = 0.9
_ONE_GROUP = Finding(
    "one_group", "All rows are in one group, so the scores flatter fitted weights.", "Add groups."
)


def combine(
    pool: Pool,
    weights: Any = "uniform",
    *,
    metric: Metric | None = None,
    threshold: Threshold | None = None,
    positive: Label | None = None,
) -> Combination:
    """Weight the members, and with the truth, score the result on rows that did not fit it.

    Args:
        weights: ``"uniform"`` (the mean), ``"vote"`` (the plurality), or, fitted to the truth,
            ``"greedy"``, ``"stacking"``, ``"bma"`` or ``"tandem"`` (a weighted vote). Or your own,
            as one number a member or a mapping from names. Copies and collapsed runs get no weight,
            unless you give them some.
        metric: For the scores. By default the pool's; for a vote, accuracy.

    >>> combine(Pool([[1.5, 2.5], [3.5, 4.5]], kind="values"), [3, 1]).predictions.tolist()
    [2.0, 3.0]
    """
    pool = pool.using(threshold, positive, metric)
    method = weights if isinstance(weights, str) else "given"
    if isinstance(weights, str):
        _check(pool, method)
    _check_classes(pool)
    votes = method in _VOTING or pool.kind == "labels"
    decision_rule = pool.decision_rule if votes else None
    membership = Membership.of(pool)
    evidence = None if pool.y is None else OutOfFoldData.of(membership.pool)
    shares = equal = membership.expand(normalise_weights(membership.pool, None))
    if evidence is not None and method in FITTED:
        shares = membership.expand(FITTED[method](evidence))
    elif method == "given":
        shares = normalise_weights(pool, weights)
    mix = Aggregator(shares, decision_rule)
    outputs = _mixed(pool, mix, np.arange(pool.n_rows))

    findings, scored = [*membership.findings_for(shares), *_findings(pool, method, shares)], {}
    if evidence is not None:
        measure = (
            ACCURACY if votes and pool.metric is None else resolve_metric(pool.metric, _kind(pool))
        )
        folds = assign_folds(shuffled_ranks(evidence.said.mean(axis=2)), _FOLDS, pool.group_codes())
        if not folds.any():  # All rows are one group, so the best that is left is to split it.
            folds = assign_folds(np.arange(pool.n_rows), _FOLDS, None)
            findings.append(_ONE_GROUP)
        rivals = {method: outputs, "best member": _best_member(membership.pool, evidence, folds)}
        if method in FITTED:
            rivals[method] = _out_of_fold(
                membership.pool,
                folds,
                lambda rows: FITTED[method](evidence.on(rows)),
                decision_rule,
            )
        if method not in ("uniform", "vote"):
            rivals["equal weights"] = _mixed(
                pool, Aggregator(equal, decision_rule), np.arange(pool.n_rows)
            )
        scored = _scored(pool, rivals, measure)
        if method in FITTED and not scored["table"]["beaten"][-1]:
            message = (
                "On rows that did not fit them, the weights do not measurably beat equal ones."
            )
            findings.append(Finding("no_better_than_equal", message, "Equal weights are steadier."))
    return Combination(
        weights=shares,
        members=pool.members,
        n_counted=len(membership.pool),
        method=method,
        effective_members=float(1 / np.square(shares).sum()),
        predictions=outputs[:, 0] if pool.kind == "values" else outputs,
        pool=pool,
        mix=mix,
        findings=tuple(findings),
        **scored,
    )


def _check(pool: Pool, method: str) -> None:
    check_choice("way to weight", method, ("uniform", "vote", *FITTED))
    if method in FITTED and pool.y is None:
        raise InputError(f"{method!r} weights are fitted to the truth.", "Give the pool its y.")
    if method in FITTED and (measure := off_centre_measure(pool)):
        raise InputError(
            f"{method!r} weights minimise the squared error, not the pool's {measure.name}.",
            "Use 'uniform', or give weights of your own.",
        )
    if method in _VOTING and pool.kind == "values":
        raise InputError("Regression values cannot vote.", "Use 'uniform' or 'stacking'.")


def _check_classes(pool: Pool) -> None:
    if len(pool.classes) == 1 and pool.y is not None:
        raise InputError(
            f"Every label is {pool.classes[0]!r}, so there is nothing to score.",
            "Give rows of two classes or more.",
        )
    copies = 2 if pool.y is None else 6  # Each rival is made, and then stacked to be scored.
    check_memory(
        8 * copies * pool.n_rows * len(pool.classes),
        f"Combining {pool.n_rows:,} rows of {len(pool.classes):,} classes",
        "Use fewer rows, or ensemble_gain, which scores a vote among any number of classes.",
    )


def _kind(pool: Pool) -> str:
    """Of a mix of the pool's members."""
    return pool.kind if pool.kind in ("values", "multilabel") else "probabilities"


def _mixed(pool: Pool, mix: Aggregator, rows: Array) -> Array:
    return np.concatenate([mix(block) for _, block in pool.blocks(rows)])


def _best_member(pool: Pool, evidence: OutOfFoldData, folds: Array) -> Array:
    """Each row's outputs from the member that does best on the other folds."""
    if off_centre_measure(pool) is None:
        return _out_of_fold(pool, folds, lambda rows: best(evidence.on(rows)), None)
    scorer, alone = Scorer(pool), np.eye(len(pool))
    return _out_of_fold(
        pool, folds, lambda rows: alone[scorer.on(np.flatnonzero(rows)).best(pool.members)], None
    )


def _out_of_fold(
    pool: Pool, folds: Array, fit: Callable[[Array], Array], decision_rule: DecisionRule | None
) -> Array:
    """Each row's outputs under weights that ``fit`` gives for the rows of the other folds."""
    places = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
    parts = [
        _mixed(pool, Aggregator(fit(folds != fold), decision_rule), rows)
        for fold, rows in enumerate(places)
    ]
    return np.concatenate(parts)[np.argsort(np.concatenate(places))]


def _scored(pool: Pool, rivals: dict[str, Array], measure: Measure) -> dict[str, Any]:
    """The first of the rivals is the combination. ``beaten`` says whom it measurably beats."""
    board = Pool(
        [*rivals.values()], pool.y, _kind(pool), pool.classes or None, [*rivals], groups=pool.groups
    )
    board = board.using(pool.threshold, pool.positive)
    scores = Scorer(board, measure).overall
    return {
        "metric": measure.name,
        "unseen_score": float(scores.values[0]),
        "table": Table(score_columns(board, scores) | {"beaten": ~scores.against(0).tied}),
        "intervals": {"unseen_score": score_interval(board, scores, 0)},
    }


def _findings(pool: Pool, method: str, weights: Array) -> list[Finding]:
    findings, top = [], int(weights.argmax())
    if method == "bma" and weights[top] > _NEARLY_ALL:
        findings.append(
            Finding(
                "bma_collapsed",
                f"Bayesian model averaging has collapsed onto {pool.members[top]}, which has "
                f"{percent(weights[top])} of the weight.",
                "It takes one member to be the truth, and so selects. Use 'stacking' or 'uniform'.",
            )
        )
    return findings
