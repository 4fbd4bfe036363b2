"""The default strategy: what it ships, and whether its estimates hold in real retrains."""

import pickle
from itertools import combinations

import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from xgboost import XGBClassifier, XGBRegressor

import seedwise as sw
from seedwise.core.decisions import DecisionRule
from seedwise.learners.common.history import History
from seedwise.ship.candidates.changes import Change
from seedwise.ship.candidates.level import choose_level
from seedwise.ship.candidates.losses import Excess
from seedwise.ship.candidates.validation import Retrained
from seedwise.training.checkpoint import CheckpointStore

ALL, LABELS = make_classification(4800, 8, n_informative=5, flip_y=0.2, random_state=0)
X, Y, NEW, Y_NEW = ALL[:800], LABELS[:800], ALL[800:], LABELS[800:]
BOOSTER = XGBClassifier(n_estimators=40, max_depth=5, n_jobs=1)


def retrains(model, count=3):
    samples = (np.random.default_rng(r).permutation(800)[:760] for r in range(count))
    return [clone(model).fit(X[rows], Y[rows]) for rows in samples]


def measure(models):
    outputs = np.array([model.predict_proba(NEW) for model in models])
    return {
        "variance": outputs.var(axis=0, ddof=1).sum(axis=1).mean(),
        "flip_rate": np.mean([a != b for a, b in combinations(outputs.argmax(axis=2), 2)]),
        "score": np.mean([log_loss(Y_NEW, p) for p in outputs]),
    }


class Fussy(HistGradientBoostingClassifier):
    def fit(self, X, y, sample_weight=None):
        assert self.l2_regularization <= 1
        return super().fit(X, y, sample_weight)


def rows_of(stable):
    return {row["strategy"]: row for row in stable.result_.candidates}


def codes(stable):
    return {finding.code for finding in stable.result_.findings}


def test_it_beats_the_plain_fit_and_one_setting_in_real_retrains_as_it_estimates():
    stables = retrains(sw.StableClassifier(BOOSTER, n_jobs=1))
    own, plain = measure(stables), measure(retrains(BOOSTER))
    rival = measure(retrains(clone(BOOSTER).set_params(learning_rate=0.1)))
    assert own["variance"] < min(0.2 * plain["variance"], 0.5 * rival["variance"])
    assert own["flip_rate"] < 0.6 * plain["flip_rate"]
    assert own["score"] < plain["score"]
    assert {stable.strategy_ for stable in stables} == {"distill"}
    assert np.ptp([History.of(stable).teacher_level for stable in stables]) <= 0.5
    for name, truth in {"plain": plain, "distill": own}.items():
        for column, tolerance in {"variance": 2, "flip_rate": 1.6, "score": 1.3}.items():
            estimate = np.mean([rows_of(stable)[name][column] for stable in stables])
            assert 1 / tolerance < estimate / truth[column] < tolerance
    assert stables[0].model_.get_booster().num_boosted_rounds() == 40
    assert stables[0].model_.get_params()["reg_lambda"] is None


def test_strong_regularisation_is_not_used_where_it_would_cost_accuracy():
    rows, y = make_friedman1(3000, 5, noise=0.1, random_state=0)
    model = LGBMRegressor(n_estimators=40, num_leaves=12, verbose=-1, n_jobs=1)
    stable = sw.StableRegressor(model, 6).fit(rows[:1000], y[:1000])
    own, plain = (
        np.square(m.predict(rows[1000:]) - y[1000:]).mean()
        for m in (stable, model.fit(rows[:1000], y[:1000]))
    )
    assert own < 1.02 * plain
    assert History.of(stable).teacher_level > 1


def test_xgboosts_student_is_shallower_only_if_the_plain_fit_is():
    def depth(model):
        return max(
            line.count("\t") for t in model.get_booster().get_dump() for line in t.split("\n")
        )

    rows = np.random.default_rng(1).standard_normal((1500, 5))
    y = 10.0 * (rows > -0.5).all(axis=1)  # It takes five splits, after which gamma stops all trees.
    deep = sw.StableRegressor(XGBRegressor(n_estimators=40, gamma=3), 2, "distill").fit(rows, y)
    easy = sw.StableClassifier(XGBClassifier(n_estimators=20), 2, "distill").fit(
        rows, rows[:, 0] > 0
    )
    assert (depth(deep.model_) >= 5, depth(easy.model_) <= 4) == (True, True)


def test_a_logistic_regression_ships_as_it_is():
    stable = sw.StableClassifier(LogisticRegression()).fit(X, Y)
    assert (stable.strategy_, codes(stable)) == ("plain", {"nothing_steadier"})
    np.testing.assert_allclose(stable.model_.coef_, LogisticRegression().fit(X, Y).coef_, atol=1e-6)
    assert "Ship the plain fit" in repr(stable.result_)


def test_a_change_is_split_into_what_members_share_and_their_own_noise(rng):
    shared, own = rng.normal(0, 1, (40_000, 1)), rng.normal(0, 3, (2, 40_000, 1))
    change = Change.of(
        Retrained(np.zeros((2, 40_000, 1)) + rng.normal(0, 20, (40_000, 1)), shared + own), 9
    )
    assert change.variance == pytest.approx((1 + 9 / 9) / 2, rel=0.1)
    moves = rng.normal(0, (2 * change.variance) ** 0.5, change.outputs.shape)
    flips = ((change.outputs - moves / 2 > 0) != (change.outputs + moves / 2 > 0)).mean()
    assert change.flip_rate(DecisionRule("values", (), 0, None)) == pytest.approx(flips, rel=0.1)


def test_noise_in_a_near_tie_barely_moves_the_level():
    def level(losses):
        return choose_level(lambda x: Excess(0, np.interp(x, range(5), losses), 0.02), last=4)

    assert level([-0.2, -0.21, -0.22, -0.2, 0]) == 0
    assert level([0.2, 0.05, -0.1, -0.1, 0]) == pytest.approx(1.7, abs=0.1)
    assert level([0, -0.12, -0.24, -0.3, 0]) == 0.5  # It keeps a large part of a large gain.
    assert level([0.45, -0.08, -0.14, -0.04, 0]) > 1.8  # After a steep fall, level 1 underfits.
    assert level([0.05, 0.02, 0, 0, 0]) >= 1.5  # A level that would be ruled out is not chosen.
    tie = [level([0.1, 0, -0.01 + gap, -0.02 + gap, 0]) for gap in np.linspace(-0.05, 0.05, 101)]
    assert np.ptp(tie) > 0.8
    assert np.abs(np.diff(tie)).max() < 0.2


@pytest.mark.usefixtures("small_students")
class TestSmall:
    def test_regularise_is_one_plain_fit_with_the_settings_that_it_names(self):
        stable = sw.StableClassifier(BOOSTER, strategy="regularise", keep_order=True).fit(X, Y)
        again = clone(stable.model_).fit(X, Y)
        np.testing.assert_array_equal(stable.predict_proba(NEW), again.predict_proba(NEW))
        assert f"reg_lambda={again.reg_lambda}" in rows_of(stable)["regularise"]["settings"]
        assert (stable.strategy_, again.reg_lambda > 1) == ("regularise", True)

    def test_regularise_is_refused_where_no_settings_are_known(self):
        with pytest.raises(sw.InputError, match="knows none for this model"):
            sw.StableClassifier(LogisticRegression(), strategy="regularise").fit(X, Y)

    @pytest.mark.parametrize("strategy", ["auto", "regularise", "merge"])
    def test_the_users_limits_bind_every_candidate(self, strategy):
        limits = {"monotone_constraints": [1] + [0] * 7, "min_child_samples": 40, "lambda_l2": 50}
        model = LGBMClassifier(n_estimators=10, num_leaves=5, verbose=-1, **limits)
        stable = sw.StableClassifier(model, 3, strategy).fit(X, Y)
        for fitted in (stable.model_, *stable.pool_.models):
            assert {**limits, "num_leaves": 5}.items() <= fitted.get_params().items()
            higher = fitted.predict_proba(NEW + np.eye(8)[0])[:, 1]
            assert (higher >= fitted.predict_proba(NEW)[:, 1] - 1e-12).all()

    def test_a_search_keeps_the_settings_that_it_chooses(self):
        model = GridSearchCV(XGBClassifier(n_estimators=5), {"max_depth": [3]}, cv=2)
        stable = sw.StableClassifier(model, 2).fit(X, Y)
        assert {member.best_estimator_.reg_lambda for member in stable.pool_.models} == {None}

    def test_the_table_and_plot_show_what_was_tried(self):
        result = sw.StableClassifier(BOOSTER, 3, metric="roc_auc").fit(X, Y).result_
        table = result.candidates.to_frame()
        assert list(table.strategy) == ["plain", "distill", "regularise"]
        assert list(table.shipped) == [False, True, False]
        assert table.score.between(0.7, 0.95).all()
        assert "roc auc" in result.plot().get_xlabel()
        assert result.to_dict()["candidates"][1]["flip_rate"] == table.flip_rate[1]

    def test_central_and_an_explicit_vary_use_the_users_own_settings(self):
        for options in ({"strategy": "central"}, {"vary": "bootstrap"}):
            stable = sw.StableClassifier(BOOSTER, 2, **options).fit(X, Y)
            assert {member.reg_lambda for member in stable.pool_.models} == {None}
            assert stable.result_.candidates is None
        assert "not_cross_validated" in codes(stable)

    def test_central_opens_only_the_member_that_it_ships(self, tmp_path, monkeypatch):
        stable = sw.StableClassifier(BOOSTER, 4, "central", checkpoint=tmp_path).fit(X, Y)
        opened, load = [], CheckpointStore._load_model
        monkeypatch.setattr(CheckpointStore, "_load_model", lambda *a: opened.append(a) or load(*a))
        clone(stable).fit(X, Y)
        assert len(opened) == 1

    def test_settings_that_the_model_refuses_do_not_stop_the_fit(self):
        stable = sw.StableClassifier(Fussy(max_iter=5), 2).fit(X, Y)
        assert "not_cross_validated" in codes(stable)
        assert stable.score(NEW, Y_NEW) > 0.7

    def test_a_pipeline_is_fitted_once_and_encodes_the_transfer_rows_once(self):
        sizes = []
        count = FunctionTransformer(lambda rows: sizes.append(len(rows)) or rows)
        sw.StableClassifier(make_pipeline(count, BOOSTER), 6, n_jobs=1).fit(X, Y)
        assert sizes.count(800 + 4000) == 1

    def test_the_model_is_the_same_on_any_number_of_threads_and_after_a_resume(self, tmp_path):
        runs = [{"n_jobs": 1}, {"n_jobs": 2, "checkpoint": tmp_path}]
        outputs = [sw.StableClassifier(BOOSTER, 3, **o).fit(X, Y).predict_proba(NEW) for o in runs]
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(XGBClassifier, "fit", lambda *arguments: [][0])
            resumed = sw.StableClassifier(BOOSTER, 3, checkpoint=tmp_path).fit(X, Y)
        np.testing.assert_array_equal(outputs[0], outputs[1])
        np.testing.assert_array_equal(outputs[0], resumed.predict_proba(NEW))

    def test_an_anchored_retrain_keeps_its_anchors_level(self):
        old = sw.StableClassifier(BOOSTER, 3).fit(X[:700], Y[:700]).model_
        History(teacher_level=1.25).write_to(old)
        new = sw.StableClassifier(BOOSTER, 4, anchor=pickle.loads(pickle.dumps(old))).fit(X, Y)
        assert (History.of(new).teacher_level, new.result_.student.start) == (1.25, "anchor")

    def test_a_regularised_model_is_started_from_month_after_month(self):
        model = sw.StableClassifier(BOOSTER, strategy="regularise").fit(X[:700], Y[:700])
        for size in (750, 800):
            model = sw.StableClassifier(BOOSTER, 3, anchor=model).fit(X[:size], Y[:size])
            assert (model.result_.student.start, model.model_.reg_lambda) == ("anchor", 30)

    def test_a_regularised_anchor_does_not_override_new_settings(self):
        old = sw.StableClassifier(BOOSTER, strategy="regularise").fit(X[:700], Y[:700])
        model = clone(BOOSTER).set_params(reg_lambda=500)
        new = sw.StableClassifier(model, 2, anchor=old, loss_budget=0.2).fit(X, Y)
        assert (new.result_.student.start, new.model_.reg_lambda) == ("plain", 500)

    def test_a_function_that_makes_different_models_has_them_trained_as_they_are(self):
        def recipe(seed):
            return (
                make_pipeline(LogisticRegression()) if seed % 2 else XGBClassifier(n_estimators=5)
            )

        stable = sw.StableClassifier(recipe, 4).fit(X, Y)
        assert "not_cross_validated" in codes(stable)
        assert len({*map(type, stable.pool_.models)}) == 2

    @pytest.mark.parametrize(
        "model",
        [
            LGBMClassifier(n_estimators=5, reg_lambda=None, feature_fraction_bynode="0.5"),
            XGBClassifier(n_estimators=5, max_depth="3"),
        ],
    )
    def test_settings_may_be_none_or_text(self, model):
        assert sw.StableClassifier(model, 2).fit(X, Y).result_.candidates is not None

    def test_lightgbm_on_constant_columns_predicts_the_base_rate(self):
        stable = sw.StableClassifier(LGBMClassifier(n_estimators=3), 2, "distill").fit(0 * X, Y)
        assert stable.predict_proba(0 * NEW)[:, 1] == pytest.approx(Y.mean(), abs=0.01)

    def test_a_class_too_small_to_score_is_not_regularised_away(self):
        y = np.where(np.arange(800) < 2, 2, Y)
        stable = sw.StableClassifier(BOOSTER, 2).fit(X, y)
        assert {member.reg_lambda for member in stable.pool_.models} == {None}

    def test_a_checkpoint_is_not_reused_for_other_folds(self, tmp_path):
        model = make_pipeline(make_column_transformer(("passthrough", [0, 1, 2])), BOOSTER)
        scores = []
        for rows, folder in ((X, tmp_path), (X + np.eye(8)[7], tmp_path), (X + np.eye(8)[7], None)):
            stable = sw.StableClassifier(model, 2, "regularise", keep_order=True, checkpoint=folder)
            stable.fit(rows, Y, holdout=(NEW[:50], Y_NEW[:50]))
            scores.append(stable.result_.candidates["score"][0])
        assert scores[1] == scores[2]

    def test_the_seed_does_not_change_the_evidence(self):
        fits = (sw.StableClassifier(BOOSTER, 2, "merge", random_state=s).fit(X, Y) for s in (1, 2))
        first, second = (list(stable.result_.candidates) for stable in fits)
        assert first == second

    def test_a_merged_anchor_does_not_make_the_next_model_larger_than_allowed(self):
        old = sw.StableClassifier(BOOSTER, 3, "merge").fit(X[:700], Y[:700])
        new = sw.StableClassifier(BOOSTER, 3, anchor=old).fit(X, Y)
        assert new.model_.get_booster().num_boosted_rounds() == 40
