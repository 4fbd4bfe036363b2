"""The refit of a booster's leaves, against the dense solution of the same ridge problem."""

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.special import softmax
from xgboost import XGBClassifier

from seedwise.learners.base.students import TransferSet
from seedwise.learners.boosting.trees import refitting
from seedwise.learners.boosting.trees.loss import MarginLoss
from seedwise.learners.boosting.xgboost.trees import XGBoostTrees


def refit_and_solve(model, X, targets, **options):
    """Return the exact change of the margins, the refit's error in it, and the loss's norm."""
    rows, classes = targets.shape
    booster = XGBoostTrees(model.fit(X, targets.argmax(axis=1)))
    transfer = TransferSet(model, X, targets, real_rows=rows, seed=0)
    loss = MarginLoss.of(transfer, "logit" if classes == 2 else "softmax")
    before, count = booster.margins(X).T, len(loss.margins)

    trees = model.apply(X).T
    designs = [
        np.hstack([np.ones((rows, 1)), *(t[:, None] == np.unique(t) for t in trees[c::count])])
        for c in range(count)
    ]
    A = block_diag(*designs)
    penalised = np.concatenate([np.arange(design.shape[1]) > 0 for design in designs])
    ridge = np.diag(np.where(penalised, rows / refitting._ROWS_PER_RIDGE, 0))
    W = np.diag(loss.weights.ravel())
    if count > 1:
        by_row = np.vstack([np.diag(weights) for weights in loss.weights])
        W -= by_row / loss.weights.sum(axis=0) @ by_row.T
    residuals = (loss.margins - before).ravel()
    exact = A @ np.linalg.lstsq(A.T @ W @ A + ridge, A.T @ W @ residuals)[0]

    refitting.refit(booster, X, loss, **options)
    error = (booster.margins(X).T - before).ravel() - exact
    return exact, error, lambda margins: np.sqrt(margins @ W @ margins)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_sweeps_converge_to_the_ridge_solution(rng, classes):
    X, targets = rng.standard_normal((300, 3)), rng.dirichlet(np.ones(classes), 300)
    _, error, _ = refit_and_solve(
        XGBClassifier(n_estimators=4, max_depth=2), X, targets, sweeps=5000
    )
    shift = error.mean() if classes > 2 else 0  # A softmax ignores a common shift.
    np.testing.assert_allclose(error, shift, atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_real_number_of_sweeps_comes_close_to_it(rng, classes):
    X = rng.standard_normal((1000, 5))
    targets = softmax(2 * X[:, :classes] + X[:, 3:4] * X[:, -classes:], axis=1)
    exact, error, norm = refit_and_solve(XGBClassifier(n_estimators=40, max_depth=4), X, targets)
    assert norm(error) < 0.08 * norm(exact)
