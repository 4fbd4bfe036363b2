"""An anchor's loss budget, against real plain retrains on rows that no model has seen."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import log_loss

import seedwise as sw
from seedwise.ship.distillation.base_rate import BaseRate

pytestmark = pytest.mark.usefixtures("small_students")

RNG = np.random.default_rng(0)
ALL = RNG.standard_normal((12_000, 5))
MARGINS, DRAWS = ALL[:, 0] + ALL[:, 1] * ALL[:, 2] + np.sin(2 * ALL[:, 3]), RNG.random(12_000)
Y, NEW = 1 * (expit(MARGINS) > DRAWS), ALL[4000:]
MODEL = LGBMClassifier(n_estimators=40, num_leaves=8, learning_rate=0.2, verbose=-1, n_jobs=1)


def retrained(old, size, y=Y, **options):
    return sw.StableClassifier(MODEL, 6, anchor=old, **options).fit(ALL[:size], y[:size])


def loss(model):
    return log_loss(Y[4000:], model.predict_proba(NEW))


def flips(old, new):
    return (old.predict(NEW) != new.predict(NEW)).mean()


def test_the_loss_does_not_add_up_over_the_months():
    model = clone(MODEL).fit(ALL[:500], Y[:500])
    stale = loss(model)
    for size in (1200, 2000, 3000, 4000):
        model = retrained(model, size).model_
    plain = loss(clone(MODEL).fit(ALL[:4000], Y[:4000]))
    assert stale > 1.05 * plain
    assert loss(model) < 1.015 * plain


def test_a_larger_budget_buys_fewer_flips_and_the_result_says_how_many():
    old, plain = (clone(MODEL).fit(ALL[:size], Y[:size]) for size in (800, 3000))
    tight, loose = (retrained(old, 3000, loss_budget=budget) for budget in (0.01, 0.08))
    assert flips(old, loose) < 0.7 * flips(old, tight) < 0.7 * flips(old, plain)
    for new in (tight, loose):
        trade = new.result_.anchoring
        assert trade.loss_paid <= trade.loss_budget == new.loss_budget
        assert loss(new) / loss(plain) - 1 == pytest.approx(trade.loss_paid, abs=0.035)
        assert trade.flips_saved == pytest.approx(1 - flips(old, new) / flips(old, plain), abs=0.1)
    assert trade.curve["loss_paid"][0] < 0.01 < trade.curve["loss_paid"][-1]
    assert trade.curve["change"][0] > 3 * trade.curve["change"][-1]
    assert len(trade.plot().collections) == 2


def test_a_moved_base_rate_is_followed_at_once_whatever_the_budget():
    y, old = 1 * (expit(MARGINS + 0.3) > DRAWS), clone(MODEL).fit(ALL[:3000], Y[:3000])
    means = [
        model.predict_proba(NEW)[:, 1].mean()
        for model in (
            old,
            retrained(old, 3000, y, loss_budget=0.2),
            clone(MODEL).fit(ALL[:3000], y[:3000]),
        )
    ]
    assert means[2] - means[0] > 0.04
    assert means[1] == pytest.approx(means[2], abs=0.005)


@pytest.mark.parametrize("kind", ["probabilities", "multilabel", "values"])
def test_the_base_rate_is_matched_without_changing_odds_ratios_or_signs(kind, rng):
    old, new = rng.dirichlet([1, 2, 3], 20_000), rng.dirichlet([1, 2, 8], 20_000)
    if kind == "values":
        old, new = old[:, :1], new[:, :1]
    moved = BaseRate.fit(old, new, kind)(old)
    np.testing.assert_allclose(moved.mean(axis=0), new.mean(axis=0), 2e-3)
    np.testing.assert_allclose(BaseRate.fit(old, old[::-1], kind)(old), old)
    odds = [
        p / (1 - p if kind == "multilabel" else 1 if kind == "values" else p[:, :1])
        for p in (old, moved)
    ]
    np.testing.assert_allclose(np.ptp(odds[1] / odds[0], axis=0), 0, atol=1e-9)


@pytest.mark.parametrize("budget", [-0.01, 1, 3, "1%", None, np.nan])
def test_a_budget_that_is_no_fraction_is_refused(budget):
    with pytest.raises(sw.InputError, match="The loss budget is"):
        retrained(None, 100, loss_budget=budget)
