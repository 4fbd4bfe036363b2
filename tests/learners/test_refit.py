import numpy as np
import pytest
from scipy.linalg import block_diag
from xgboost import XGBClassifier

from seedwise.learners.base.students import TransferSet
from seedwise.learners.boosting import xgboost
from seedwise.learners.boosting.trees import refitting
from seedwise.learners.boosting.trees.margins import Goal


@pytest.mark.parametrize("classes", [2, 3])
def test_the_sweeps_reach_the_dense_ridge_solution(monkeypatch, classes):
    monkeypatch.setattr(refitting, "_SWEEPS", 5000)
    rng = np.random.default_rng(0)
    X, targets = rng.standard_normal((300, 3)), rng.dirichlet(np.ones(classes), 300)
    model = XGBClassifier(n_estimators=4, max_depth=2).fit(X, targets.argmax(axis=1))
    booster = xgboost._Trees(model)
    goal = Goal.of(TransferSet(model, X, targets, 300, 0), "logit" if classes == 2 else "softmax")
    before, count = booster.margins(X), len(goal.margins)

    leaves = model.apply(X).astype(int)
    designs = [
        np.hstack([np.ones((300, 1)), *(np.eye(7)[tree] for tree in leaves.T[c::count])])
        for c in range(count)
    ]
    A, ridge = block_diag(*designs), np.tile([0] + [300 / refitting._ROWS_A_RIDGE] * 28, count)
    W = np.diag(goal.weights.ravel())
    if count > 1:
        by_row = np.vstack([np.diag(weights) for weights in goal.weights])
        W -= by_row @ np.diag(1 / goal.weights.sum(axis=0)) @ by_row.T
    wanted = (goal.margins - before.T).ravel()
    change = A @ np.linalg.lstsq(A.T @ W @ A + np.diag(ridge), A.T @ W @ wanted)[0]

    refitting.refit(booster, X, goal)
    error = booster.margins(X) - before - change.reshape(count, -1).T
    np.testing.assert_allclose(error - error.mean() * (count > 1), 0, atol=1e-4)
