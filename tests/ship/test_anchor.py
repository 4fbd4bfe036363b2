import re

import lightgbm
import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from xgboost import XGBClassifier, XGBRegressor

import seedwise as sw
from seedwise.core.samples import Samples
from seedwise.training.fitting import fit_plain

pytestmark = pytest.mark.usefixtures("small_students")

RNG = np.random.default_rng(0)
ALL = pd.DataFrame(RNG.standard_normal((4100, 5)), columns=list("abcde"))
SIGNAL = (ALL.a + ALL.b * ALL.c + 0.5 * RNG.standard_normal(4100)).to_numpy()
Y = (SIGNAL > 0).astype(int)
X, NEW = ALL[:1100], ALL[1100:]
MODELS = {
    "mlp": MLPClassifier((32, 16), max_iter=60, learning_rate_init=0.01, random_state=99),
    "xgboost": XGBClassifier(n_estimators=40, max_depth=4, subsample=0.8, random_state=99),
}
each_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def old_of(model, columns="abcde", y=Y):
    return clone(model).fit(X[:1000][list(columns)], y[:1000])


def retrained(model, old, y=Y, rows=X, **options):
    return sw.StableClassifier(model, 6, anchor=old, n_jobs=1, **options).fit(rows, y[:1100])


def plain_fits(model, rows, y):
    return [fit_plain(model, Samples(rows, y[:1100]), seed) for seed in range(2)]


def codes(stable):
    return {finding.code for finding in stable.result_.findings} - {"not_converged", "seed_ignored"}


def changed(old, new):
    return sw.flips(old.predict(NEW), new.predict(NEW)).rate


@each_model
def test_more_of_the_same_rows_change_few_decisions_at_no_cost(model, monkeypatch):
    # An anchor spends no uncertain gain, and a single fold leaves all of it uncertain.
    monkeypatch.setattr("seedwise.ship.candidates.validation._ROWS_TO_SCORE", 1500)
    old, fresh = old_of(model), clone(model).set_params(random_state=1).fit(X, Y[:1100])
    before = old.predict_proba(NEW)
    new = retrained(model, old)
    assert (new.result_.student.start, codes(new)) == ("anchor", set())
    assert changed(old, new) < changed(old, fresh) / 3
    assert new.score(NEW, Y[1100:]) > fresh.score(NEW, Y[1100:]) - 0.01
    np.testing.assert_array_equal(old.predict_proba(NEW), before)


@each_model
@pytest.mark.parametrize("edge", [-np.inf, 0.0, 1.4])
def test_a_real_change_in_the_labels_is_followed_and_reported(model, edge):
    region = (ALL.d > edge).to_numpy()
    y, old = np.where(region, 1 - Y, Y), old_of(model)
    new = retrained(model, old, y)
    for rows in filter(np.any, (region[1100:], ~region[1100:])):
        own, *plain = (m.score(NEW[rows], y[1100:][rows]) for m in (new, *plain_fits(model, X, y)))
        assert own > np.mean(plain) - 0.1
    assert "shift" in codes(new)


CLASS_MODELS = {
    "mlp": MLPClassifier((32,), max_iter=60, learning_rate_init=0.01, random_state=9),
    "xgboost": XGBClassifier(n_estimators=8, max_depth=3),
    "lightgbm": lightgbm.LGBMClassifier(
        n_estimators=8, num_leaves=6, learning_rate=0.3, verbose=-1
    ),
    "catboost": CatBoostClassifier(iterations=30, depth=4, verbose=0, allow_writing_files=False),
    "histogram": HistGradientBoostingClassifier(max_iter=6, max_leaf_nodes=6, l2_regularization=1),
    "forest": RandomForestClassifier(10, random_state=9),
    "linear": LogisticRegression(),
}


def shift_of(stable):
    return next(finding.message for finding in stable.result_.findings if finding.code == "shift")


@pytest.mark.parametrize("model", CLASS_MODELS.values(), ids=CLASS_MODELS)
def test_a_few_relabelled_classes_are_followed_and_named(model):
    rows, before = make_blobs(3000, 5, centers=20, cluster_std=3, random_state=0)
    y, old = np.where(before < 2, 1 - before, before), clone(model).fit(rows[:1000], before[:1000])
    new, moved = retrained(model, old, y, rows[:1100]), 1100 + np.flatnonzero(before[1100:] < 2)
    own, *plain = (
        m.score(rows[moved], y[moved]) for m in (new, *plain_fits(model, rows[:1100], y))
    )
    assert own > np.mean(plain) - 0.05
    assert {*re.findall(r"predicts (\d+) and the labels now say (\d+)", shift_of(new))} == {
        ("0", "1"),
        ("1", "0"),
    }


SEGMENT_MODELS = {
    "mlp": MODELS["mlp"],
    "xgboost": MODELS["xgboost"],
    "lightgbm": lightgbm.LGBMClassifier(n_estimators=40, num_leaves=12, verbose=-1),
    "catboost": CLASS_MODELS["catboost"],
    "histogram": HistGradientBoostingClassifier(max_iter=40, max_leaf_nodes=12),
}


@pytest.mark.parametrize("model", SEGMENT_MODELS.values(), ids=SEGMENT_MODELS)
def test_a_small_segment_is_followed_and_named_while_the_rest_stays_anchored(model):
    branch = np.where(np.arange(4100) % 33, np.where(ALL.e > 0, "north", "south"), "east")
    rows, east = ALL.assign(branch=branch), branch == "east"
    encode = make_column_transformer((OneHotEncoder(), ["branch"]), remainder="passthrough")
    model, y = make_pipeline(encode, model), np.where(east, 1, SIGNAL > 1)
    old = clone(model).fit(rows[:1000], 1 * (SIGNAL[:1000] > 1))
    new = retrained(model, old, y, rows[:1100], loss_budget=0.05)
    later, inside = rows[1100:], east[1100:]
    own, *plain = (m.predict(later) for m in (new, *plain_fits(model, rows[:1100], y)))
    assert own[inside].mean() > np.mean(plain, axis=0)[inside].mean() - 0.07
    assert "'branch' is 'east'" in shift_of(new)
    flips = [(decided != old.predict(later))[~inside].mean() for decided in (own, *plain)]
    assert flips[0] < 0.8 * np.mean(flips[1:])


def test_a_regression_follows_and_names_a_shift_in_a_small_segment():
    model, inside = XGBRegressor(n_estimators=40, max_depth=4, subsample=0.8), ALL.d > 2
    new = sw.StableRegressor(model, 6, anchor=old_of(model, y=SIGNAL))
    new.fit(X, (SIGNAL + 3 * inside)[:1100])
    rises = [
        (m.predict(ALL) - SIGNAL)[1100:][inside[1100:]].mean()
        for m in (new, *plain_fits(model, X, SIGNAL + 3 * inside))
    ]
    assert rises[0] > 0.9 * np.mean(rises[1:]) > 2
    assert float(re.search(r"'d' is over ([\d.]+)", shift_of(new))[1]) == pytest.approx(2, abs=0.1)


def test_a_regression_follows_a_shift_in_level():
    model = XGBRegressor(n_estimators=40, max_depth=4, subsample=0.8)
    old = old_of(model, y=SIGNAL)
    for shift in (0, 2):
        new = sw.StableRegressor(model, 6, anchor=old).fit(X, SIGNAL[:1100] + shift)
        assert (new.predict(NEW) - old.predict(NEW)).mean() == pytest.approx(shift, abs=0.1)
        assert ("shift" in codes(new)) == bool(shift)


@each_model
def test_a_new_class_is_learnt(model):
    y = np.where(ALL.e > 1, 2, Y)
    new = retrained(model, old_of(model), y)
    assert "new_classes" in codes(new)
    assert (new.predict(NEW[NEW.e > 1.2]) == 2).mean() > 0.95


@each_model
def test_a_new_column_is_used(model):
    new = retrained(model, old_of(model, "bcde"))
    assert "new_columns" in codes(new)
    assert new.score(NEW, Y[1100:]) > 0.82


def test_an_old_model_that_needs_a_lost_column_is_set_aside_with_a_warning():
    with pytest.warns(UserWarning, match="it needs 'e'"):
        new = retrained(
            MODELS["xgboost"],
            old_of(MODELS["xgboost"]),
            rows=X.drop(columns="e"),
            strategy="distill",
        )
    assert (codes(new), new.result_.student.anchor_weight) == ({"anchor_unused"}, None)


def test_any_model_can_anchor_even_one_without_probabilities():
    old, model = old_of(SVC()), MODELS["mlp"]
    assert changed(old, retrained(model, old)) < changed(old, retrained(model, None)) * 0.7


def test_an_old_model_gains_nothing_from_having_memorised_the_training_rows():
    old = KNeighborsClassifier(1).fit(X, Y[:1100])
    new = retrained(MODELS["mlp"], old)
    assert old.score(X, Y[:1100]) == 1
    assert new.score(NEW, Y[1100:]) > retrained(MODELS["mlp"], None).score(NEW, Y[1100:]) - 0.015


def test_a_column_that_the_new_recipe_leaves_out_is_not_used():
    def using(columns):
        return make_pipeline(make_column_transformer(("passthrough", [*columns])), MODELS["mlp"])

    new = retrained(using("abcd"), old_of(using("abcde")))
    np.testing.assert_array_equal(new.predict_proba(NEW), new.predict_proba(NEW.assign(e=9.0)))
    assert new.result_.student.start != "anchor"
    assert codes(new) <= {"other_recipe", "shift"}


def test_columns_in_another_order_are_matched_by_name():
    old = old_of(MODELS["xgboost"])
    new = retrained(MODELS["xgboost"], old, rows=X.iloc[:, ::-1], loss_budget=0.05)
    assert (new.strategy_, codes(new)) == ("distill", {"other_recipe"})


def test_last_times_estimator_is_started_from_even_with_a_threshold_and_spaces_in_names():
    model, rows = lightgbm.LGBMClassifier(n_estimators=20), X.add_prefix("column ")
    old = sw.StableClassifier(model, 3, threshold=0.3).fit(rows[:1000], Y[:1000])
    new = retrained(model, old, rows=rows, threshold=0.3, loss_budget=0.1)
    assert new.result_.student.start == "anchor"


def test_a_regressor_cannot_anchor_a_classifier():
    with pytest.raises(sw.InputError, match="none of the classes"):
        retrained(MODELS["xgboost"], old_of(XGBRegressor(n_estimators=3), y=SIGNAL))


def test_cloning_keeps_the_anchor_fitted():
    old = old_of(LogisticRegression())
    assert clone(sw.StableClassifier(LogisticRegression(), anchor=old)).anchor is old


def test_an_anchor_with_other_labels_is_refused():
    with pytest.raises(sw.InputError, match="The anchor predicts 'no' and 'yes'"):
        retrained(LogisticRegression(), old_of(LogisticRegression(), y=np.array(["no", "yes"])[Y]))


@pytest.mark.parametrize("seed", range(3))
def test_no_segment_is_named_in_an_independent_draw_of_the_same_data(seed):
    rng, model = np.random.default_rng(seed), lightgbm.LGBMRegressor(verbose=-1, n_jobs=1)
    rows = rng.normal(size=(4000, 4))
    y = 2 * rows[:, 0] + rows[:, 1] + 0.5 * rng.normal(size=4000)
    new = sw.StableRegressor(model, 3, "central", clone(model).fit(rows[2000:], y[2000:]))
    assert "contradicted" not in str(new.fit(rows[:2000], y[:2000]).result_.findings)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("fit", [{}, {"feature_name": [*"vwxyz"]}, {"categorical_feature": [4]}])
def test_an_anchored_student_has_the_members_settings_and_columns(fit):
    rows = np.column_stack([X.iloc[:, :4], X.e > 0])
    old = lightgbm.LGBMClassifier(n_estimators=10, verbose=-1).fit(rows[:1000], Y[:1000])
    new = sw.StableClassifier(clone(old).set_params(reg_lambda=10), 3, "distill", old)
    student, member = new.fit(rows, Y[:1100], **fit).model_, new.pool_.models[0]
    assert (student.reg_lambda, student.feature_name_) == (10, member.feature_name_)
    assert (new.result_.student.start == "anchor") == (not fit)


def test_an_anchor_need_only_score_as_the_average_member_does(rng):
    """The central member is unbiased here, and so far better than a typical retrain."""
    rows, new = rng.standard_normal((2, 300, 2))
    y, y_new = (part[:, 0] + rng.standard_normal(300) for part in (rows, new))
    old, *members = (Ridge().fit(rows, y + bias) for bias in (0.8, -1, -0.9, 0, 0.9, 1))
    pool = sw.Pool([m.predict(new) for m in members], y_new, "values", models=members)
    checked, unchecked = (sw.distill(pool, rows, old, holdout=h) for h in ((new, y_new), new))
    assert checked.anchor_weight == unchecked.anchor_weight > 0.5


def test_a_shift_does_not_hide_that_the_recipe_changed():
    model = XGBRegressor(n_estimators=20, max_depth=4)
    old = old_of(clone(model).set_params(max_depth=3), y=SIGNAL)
    new = sw.StableRegressor(model, 3, anchor=old).fit(X, SIGNAL[:1100] + 8 * (X.d > 1))
    assert codes(new) >= {"shift", "other_recipe"}


def test_an_anchor_that_cannot_be_used_has_no_budget():
    model = XGBRegressor(n_estimators=10)
    old = clone(model).fit(X.assign(gone=X.a), SIGNAL[:1100])
    with pytest.warns(UserWarning, match="gone"):
        new = sw.StableRegressor(model, 3, "distill", anchor=old, loss_budget=0).fit(
            X, SIGNAL[:1100]
        )
    free = sw.StableRegressor(model, 3, "distill").fit(X, SIGNAL[:1100])
    np.testing.assert_array_equal(new.predict(NEW), free.predict(NEW))
