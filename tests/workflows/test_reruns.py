"""The rerun figures of ``fit``, against real reruns under the change that they name."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale

import seedwise as sw
from seedwise.core.samples import Samples, Split
from seedwise.display.text import number
from seedwise.io.tables.files import read_table
from seedwise.measure.noise import Noise
from seedwise.ship.stable import StableOptions, fit_stable
from seedwise.tabular.dataset import ColumnRoles
from seedwise.workflows.fit import fit_table
from seedwise.workflows.report import report_of
from seedwise.workflows.rerun_noise import Reruns
from seedwise.workflows.setup import ModelRequest

from tests.samples import table_for

pytestmark = pytest.mark.usefixtures("small_students")

ALL, Y = make_classification(3300, 10, n_informative=6, flip_y=0.2, random_state=0)
X, NEW = ALL[:300], ALL[300:]


@pytest.mark.parametrize("strategy", ["ensemble", "central"])
def test_one_runs_estimate_matches_real_reruns(strategy):
    model, predictions, estimates = (
        MLPClassifier((16,), max_iter=30, learning_rate_init=0.01),
        [],
        [],
    )
    for seed in range(5):
        options = StableOptions(seed=seed, strategy=strategy, keep_order=True)
        run = fit_stable(model, Split(Samples(X, Y[:300]), Samples(NEW)), options)
        predictions.append(run.result.model.predict(NEW))
        estimates.append(Reruns(run).noise()[1])
    truth = sw.stability(sw.Pool(predictions)).flip_rate
    assert np.mean([noise.value for noise in estimates]) == pytest.approx(truth, rel=0.3)
    assert sum(noise.low <= truth <= noise.high for noise in estimates) >= 4


def test_the_default_strategys_estimate_matches_real_retrains_and_distils_once(monkeypatch):
    model, runs = LGBMClassifier(n_estimators=20, num_leaves=12), []
    for repeat in range(4):
        rows = np.random.default_rng(repeat).permutation(1500)[:1425]
        split = Split(Samples(ALL[rows], Y[rows]), Samples(ALL[1500:]))
        runs.append(fit_stable(model, split, StableOptions(n=6)))
    monkeypatch.setattr("seedwise.workflows.rerun_noise.fit_stable", None)
    truth = sw.stability(sw.Pool([run.result.model.predict(ALL[1500:]) for run in runs])).flip_rate
    estimates = [Reruns(run).noise()[1] for run in runs]
    assert np.mean([noise.value for noise in estimates]) == pytest.approx(truth, rel=0.4)
    assert all(noise.low <= truth <= noise.high for noise in estimates)


def fitted(table, target, anchor=None, **options):
    table.to_csv("t.csv", index=False)
    roles, options = ColumnRoles(target), StableOptions(**options)
    return fit_table(
        read_table(Path("t.csv")), roles, ModelRequest("linear"), options, anchor=anchor
    )


def test_the_headline_is_for_changed_rows_on_both_sides(here, rng):
    """Averaging does nothing for a linear model whose training rows change."""
    features = scale(rng.standard_normal((500, 30)))
    y = features[:, 0] + rng.standard_normal(500)
    table = pd.DataFrame(features).add_prefix("x").assign(y=y)
    varied = enumerate(["auto", "auto", "bootstrap"])
    fits = [fitted(table, "y", strategy="ensemble", vary=vary, seed=s) for s, vary in varied]

    held_out = np.isin(np.arange(1, 501), fits[0].pool.ids)
    training = np.flatnonzero(~held_out)
    samples = (rng.permutation(training)[: round(0.95 * len(training))] for _ in range(20))
    reruns = [Ridge().fit(features[s], y[s]).predict(features[held_out]) for s in samples]
    truth = np.mean([np.abs(a - b).mean() for a, b in combinations(reruns, 2)])
    assert np.mean([fit.noise.value for fit in fits[:2]]) == pytest.approx(truth, rel=0.5)
    assert np.mean([fit.plain_noise.value for fit in fits]) == pytest.approx(truth, rel=0.3)
    for fit in fits[1:]:
        headline = report_of(fit.pool, fit).verdict[0]
        assert headline.startswith("With slightly different training rows")
        assert all(number(noise.value) in headline for noise in (fit.noise, fit.plain_noise))
    gate = sw.flips(*reruns[:2], noise=Noise.from_dict(fits[0].run.noise))
    assert "reruns of the ensemble with slightly different training rows" in gate.verdict[-1]

    # The plain retrain beside an anchored model is fitted to every row, as no member is.
    old = fitted(table[:300], "y", n=2, strategy="central").run
    anchored = fitted(table, "y", old, n=2, strategy="central", vary="bootstrap")
    plain = Ridge().fit(features, y).predict(features[300:])
    moved = np.abs(plain - old.model.predict(table[300:])).mean()
    assert anchored.fresh_change == pytest.approx(moved, rel=0.1)


def test_a_rerun_that_fails_is_not_passed_off_as_measured(here, monkeypatch):
    def refuse(*arguments, **options):
        raise sw.InputError("The model refused these rows.", "Give others.")

    monkeypatch.setattr("seedwise.workflows.rerun_noise.fit_stable", refuse)
    fit = fitted(table_for("churn"), "churn", n=3, strategy="central")
    assert "could not be measured" in fit.verdict[0]
    assert "rerun_failed" in [finding.code for finding in fit.findings]
    assert fit.run.noise["source"] == "plain fits"
