"""``seedwise fit``, the estimators and ``audit`` make the same model from the same rows."""

from pathlib import Path

import numpy as np
import pytest
from lightgbm import LGBMClassifier

import seedwise as sw
from seedwise.core.seeds import derive_seed
from seedwise.io.runs import load_run
from seedwise.io.tables.files import read_table
from seedwise.tabular.dataset import ColumnRoles, make_dataset
from seedwise.tabular.encoding import Encoding
from seedwise.tabular.recipes import make_recipe

from tests.samples import table_for

pytestmark = pytest.mark.usefixtures("small_students")

STRATEGIES = {"auto": "student", "central": "central", "ensemble": "ensemble"}


@pytest.fixture
def rows(here):
    """The rows of t.csv in the command's order, some to predict, and the model that it builds."""
    table_for("churn", 300).to_csv("t.csv", index=False)
    data = make_dataset(read_table(Path("t.csv")), ColumnRoles("churn")).in_canonical_order()
    return (
        data.rows,
        data.holdout,
        make_recipe("xgboost", data, Encoding.of(data.rows.X, data.columns)),
    )


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_the_command_saves_the_estimators_model(rows, seedwise, strategy):
    train, holdout, recipe = rows
    command = f"fit t.csv --target churn --model xgboost -n 3 --seed 4 --strategy {strategy}"
    assert seedwise(f"{command} --out run").code == 0
    stable = sw.StableClassifier(recipe, 3, strategy, random_state=4, keep_order=True)
    stable.fit(train.X, train.y)
    saved = load_run(Path("run")).model
    np.testing.assert_array_equal(saved.predict_proba(holdout.X), stable.predict_proba(holdout.X))


def test_the_audit_measures_the_estimators_models(rows):
    train, test, full_size = rows
    recipe = full_size(0).set_params(model__xgboost__n_estimators=5)
    result = sw.audit(
        recipe, train.X, train.y, (test.X, test.y), n=3, repeats=3, strategies=STRATEGIES.values()
    )
    first_repeat = derive_seed(0, 0, False, 7)
    for strategy, name in STRATEGIES.items():
        stable = sw.StableClassifier(recipe, 3, strategy, random_state=first_repeat)
        stable.fit(train.X[::-1], train.y[::-1])  # Both put the rows in canonical order.
        audited = result.pools["seed", name].predictions[0]
        np.testing.assert_allclose(audited, stable.predict_proba(test.X), rtol=1e-6)


def test_the_audit_counts_the_model_that_replaces_a_poor_student(rows, monkeypatch):
    train, test, _ = rows
    monkeypatch.setattr("seedwise.ship.distillation.distiller._not_closer", lambda *arguments: True)
    X, X_test = (part.X.select_dtypes("number") for part in (train, test))
    model, names = LGBMClassifier(n_estimators=5), ["student"]
    result = sw.audit(model, X, train.y, (X_test, test.y), n=2, repeats=3, strategies=names)
    assert [finding.code for finding in result.findings] == ["student_replaced"]
    assert result.findings[0].message.startswith("In 9 of 9 repeats")
