"""A baseline that failed is never set beside the saved model."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.ensemble import HistGradientBoostingClassifier

from seedwise.io.tables.files import read_table
from seedwise.learners import registry
from seedwise.ship.stable import StableOptions
from seedwise.tabular.dataset import ColumnRoles
from seedwise.workflows.fit import fit_table
from seedwise.workflows.setup import ModelRequest

from tests.samples import table_for

pytestmark = pytest.mark.usefixtures("small_students")


class Broken(BaseEstimator):
    """A regressor that predicts the mean, but for one fault."""

    def __init__(self, fault=None):
        self.fault = fault

    def fit(self, X, y):
        if self.fault == "raises":
            raise ArithmeticError("Overflow")
        self.mean_ = np.mean(y)
        return self

    def predict(self, X):
        wrong = np.nan if self.fault == "NaN" else 1e12
        return np.append(wrong, np.full(len(X) - 1, self.mean_))


def fitted(monkeypatch, target, replacements):
    build = registry.build
    monkeypatch.setattr(
        registry, "build", lambda name, *task: replacements.get(name) or build(name, *task)
    )
    table_for(target).to_csv("t.csv", index=False)
    table_for(target, 100, seed=1).to_csv("test.csv", index=False)
    table, test = (read_table(Path(name)) for name in ("t.csv", "test.csv"))
    fit = fit_table(
        table,
        ColumnRoles(target),
        ModelRequest("mlp"),
        StableOptions(n=2, strategy="central"),
        test=test,
    )
    failures = [finding.message for finding in fit.findings if finding.code == "baseline_failed"]
    scored = {row["model"] for board in (fit.holdout, fit.test) for row in board}
    return " ".join(fit.verdict), failures, scored


def test_a_diverged_booster_is_left_out(here, monkeypatch):
    diverging = {"boosting": HistGradientBoostingClassifier(learning_rate=50, max_iter=5)}
    verdict, failures, scored = fitted(monkeypatch, "tier", diverging)
    assert ("booster" in verdict, "plain linear model" in verdict) == (False, True)
    assert scored == {"saved model", "same strategy", "linear model"}
    assert [m.startswith("The plain booster does worse than a constant") for m in failures] == [
        True
    ]


@pytest.mark.parametrize("fault", ["raises", "NaN", "one huge error"])
def test_a_run_needs_no_working_baseline(here, monkeypatch, fault):
    broken = dict.fromkeys(["boosting", "linear"], Broken(fault))
    verdict, failures, scored = fitted(monkeypatch, "spend", broken)
    assert ("A plain" in verdict, len(failures), scored) == (
        False,
        2,
        {"saved model", "same strategy"},
    )
