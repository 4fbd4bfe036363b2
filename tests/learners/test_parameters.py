"""A student keeps the user's settings, or is not made."""

import inspect
import json
import re

import catboost
import lightgbm
import numpy as np
import pytest
import xgboost
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from lightgbm.basic import _ConfigAliases
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier, XGBRegressor

import seedwise as sw
from seedwise.learners.boosting.histogram import HistogramTrees
from seedwise.learners.common.settings import ignores_seed, with_remedy
from seedwise.learners.registry import FAMILIES

pytestmark = pytest.mark.usefixtures("small_students")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 5))
X[:, 4] = X[:, 0] + 0.3 * RNG.normal(size=600)  # Tempting to a student, as a copy of the signal.
VALUES = X[:, 0] + 0.7 * X[:, 1] * X[:, 2] + 0.5 * X[:, 3] + RNG.normal(size=600)
Y = (VALUES > 0).astype(int)
NEGATED = X * [1, 1, 1, 1, -1]


def stable(model, strategy="distill", **options):
    kind = sw.StableClassifier if hasattr(model, "predict_proba") else sw.StableRegressor
    return kind(model, 3, strategy, n_jobs=1, **options)


def student(model, fit=None, **options):
    y = Y if hasattr(model, "predict_proba") else VALUES
    return stable(model, **options).fit(X, y, **fit or {}).model_


def arguments(*functions):
    names = {name for function in functions for name in inspect.signature(function).parameters}
    return names - {"self", "X", "y", "kwargs", "params"}


def lightgbm_names():
    kinds = LGBMClassifier, LGBMRegressor, lightgbm.LGBMRanker
    aliases = _ConfigAliases._get_all_param_aliases()
    return kinds, {*LGBMClassifier().get_params(), *(n for ns in aliases.values() for n in ns)}


def xgboost_names():
    def settings(config):
        for name, part in config.items() if isinstance(config, dict) else enumerate(config):
            if str(name).endswith("_param"):
                yield from part
            elif isinstance(part, dict | list):
                yield from settings(part)

    trials = [{"booster": name} for name in ("dart", "gblinear")] + [{"tree_method": "exact"}]
    trials += [
        {"objective": name}
        for name in ("rank:ndcg", "count:poisson", "reg:tweedie", "reg:pseudohubererror")
    ]
    trials.append({"objective": "reg:quantileerror", "quantile_alpha": 0.5})
    names = {*XGBClassifier().get_params(), *xgboost.get_config()}
    for trial in trials:
        config = xgboost.train(trial, xgboost.DMatrix(X, Y), 1).save_config()
        names |= {*settings(json.loads(config))}
    return (XGBClassifier, XGBRegressor, xgboost.XGBRanker), names - {"num_trees"}


def catboost_names():
    kinds = CatBoostClassifier, CatBoostRegressor, catboost.CatBoostRanker
    return kinds, arguments(*(kind.__init__ for kind in kinds))


@pytest.mark.parametrize("library", [lightgbm_names, xgboost_names, catboost_names])
def test_every_parameter_of_each_library_has_one_role(library):
    kinds, names = library()
    parameters = FAMILIES[library.__name__.removesuffix("_names")].parameters
    listed = " ".join(parameters.settings.values()).replace("/", " ").split()
    assert names - {*listed} == set()
    assert len(listed) == len({*listed})
    assert arguments(*(kind.fit for kind in kinds)) - parameters.fit_roles.keys() == set()


def test_lightgbms_aliases_lead_to_its_own_main_names():
    aliases = _ConfigAliases._get_all_param_aliases()
    expected = {alias: name for name, names in aliases.items() for alias in names}
    assert expected.items() <= FAMILIES["lightgbm"].parameters.main_names.items()


WITHOUT_THE_LAST_COLUMN = [
    LGBMClassifier(n_estimators=20, feature_contri=[1, 1, 1, 1, 0]),
    LGBMClassifier(n_estimators=20, fp="1,1,1,1,0"),
    LGBMClassifier(n_estimators=20, cegb_penalty_feature_coupled=[0, 0, 0, 0, 1e9]),
    LGBMClassifier(n_estimators=20, cegb_penalty_feature_lazy=[0, 0, 0, 0, 1e9]),
    XGBClassifier(n_estimators=20, feature_weights=np.r_[1, 1, 1, 1, 0.0], colsample_bynode=0.6),
    CatBoostClassifier(iterations=20, depth=3, ignored_features=[4]),
]


@pytest.mark.parametrize("model", WITHOUT_THE_LAST_COLUMN, ids=lambda m: type(m).__name__)
def test_a_column_that_is_switched_off_stays_off(model):
    made = student(model, size=2)
    np.testing.assert_array_equal(made.predict_proba(X), made.predict_proba(NEGATED))


@pytest.mark.parametrize(
    ("name", "value", "lifted"),
    [
        ("feature_contri", [1, 1, 1, 1, 0], [1] * 5),
        ("min_child_samples", 80, 1),
        ("max_bin", 6, 99),
    ],
)
def test_a_student_does_not_start_from_an_anchor_that_breaks_its_own_settings(name, value, lifted):
    """Students of the first release claim settings that their trees do not obey."""
    model = LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1, **{name: value})
    honest = clone(model).fit(X[:550], Y[:550])
    claiming = clone(model).set_params(**{name: lifted}).fit(X, Y).set_params(**{name: value})
    starts = [
        stable(model, anchor=old).fit(X, Y).result_.student.start for old in (honest, claiming)
    ]
    assert [start == "anchor" for start in starts] == [True, False]


def leaf_sizes(model):
    if isinstance(model, HistGradientBoostingClassifier):
        leaves = np.transpose(HistogramTrees(model).leaf_indices(X))
    elif isinstance(model, CatBoostClassifier):
        leaves = model.calc_leaf_indexes(X)
    else:
        leaves = model.apply(X) if hasattr(model, "apply") else model.predict(X, pred_leaf=True)
    trees = np.reshape(leaves, (len(X), -1)).T
    return np.concatenate([np.unique(tree, return_counts=True)[1] for tree in trees])


@pytest.mark.parametrize(
    "model",
    [
        LGBMRegressor(n_estimators=20, min_child_samples=60),
        LGBMRegressor(n_estimators=20, min_data=60),
        LGBMRegressor(n_estimators=20, min_child_weight=60),
        XGBRegressor(n_estimators=20, min_child_weight=60),
        HistGradientBoostingClassifier(max_iter=20, min_samples_leaf=60),
        GradientBoostingClassifier(n_estimators=10, min_samples_leaf=60, subsample=0.8),
        RandomForestClassifier(5, min_samples_leaf=60),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_minimum_for_leaves_counts_training_rows(model):
    assert leaf_sizes(student(model, size=2)).min() >= 60


def claims(model):
    text = model.booster_.model_to_string()
    return {k: int(v) for k, v in re.findall(r"\[(min_data_in_leaf|max_bin): (\d+)\]", text)}


@pytest.mark.parametrize("limits", [{}, {"max_bin": 8}, {"max_bins": 8, "min_child_samples": 50}])
def test_a_lightgbm_file_lists_only_limits_that_its_trees_obey(limits):
    made = student(LGBMRegressor(n_estimators=20, objective="huber", alpha=3, **limits))
    splits, listed = made.booster_.trees_to_dataframe(), claims(made)
    assert splits.groupby("split_feature").threshold.nunique().max() < listed["max_bin"]
    assert leaf_sizes(made).min() >= listed["min_data_in_leaf"]
    assert listed["max_bin"] == (8 if limits else 1023)
    reopened = lightgbm.Booster(model_str=made.booster_.model_to_string())
    assert (reopened.params["objective"], reopened.params["alpha"]) == ("huber", 3)
    np.testing.assert_array_equal(reopened.predict(X), made.predict(X))


def test_xgboost_keeps_to_its_bins():
    splits = student(XGBClassifier(n_estimators=20, max_bin=8)).get_booster().trees_to_dataframe()
    assert splits.groupby("Feature").Split.nunique().max() <= 8


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_feature_names_and_forced_splits_are_kept(tmp_path):
    (forced := tmp_path / "splits.json").write_text('{"feature": 3, "threshold": 0.0}')
    model = LGBMClassifier(n_estimators=20, forced_splits=str(forced))
    made = student(model, {"feature_name": list("abcde")})
    assert made.feature_name_ == list("abcde")
    trees = made.booster_.dump_model()["tree_info"]
    assert {tree["tree_structure"]["split_feature"] for tree in trees} == {3}


BLOCKED = {
    "next_years_setting": (LGBMClassifier(n_estimators=60, next_years_setting=1), {}),
    "num_iteration_predict": (LGBMClassifier(n_estimators=60, num_iteration_predict=50), {}),
    "fresh": (make_pipeline(CalibratedClassifierCV(LGBMClassifier(n_estimators=2, fresh=1))), {}),
    "feature_weights": (XGBClassifier(n_estimators=5), {"feature_weights": np.ones(5)}),
    "feature_contri": (
        LGBMClassifier(n_estimators=2),
        {"callbacks": [lightgbm.reset_parameter(feature_contri=[[1, 1, 1, 1, 0]] * 2)]},
    ),
}


@pytest.mark.filterwarnings("ignore:.*feature_weights.*deprecated")
@pytest.mark.parametrize("name", BLOCKED)
def test_a_setting_that_no_student_could_honour_blocks_distillation(name, monkeypatch):
    model, fit = BLOCKED[name]
    shipped = stable(model, "auto").fit(X, Y, **fit)
    assert shipped.strategy_ in ("regularise", "plain")
    assert shipped.result_.findings[0].code == "not_distilled"
    with pytest.raises(sw.InputError, match=name):
        sw.distill(shipped.pool_, X)
    monkeypatch.setattr("seedwise.ship.stable.train_pool", None)  # Nothing may be trained.
    with pytest.raises(sw.InputError, match=name):
        stable(model).fit(X, Y, **fit)


@pytest.mark.parametrize(
    "model",
    [
        LGBMClassifier(n_estimators=5, linear_tree=True, min_child_samples=50),
        XGBClassifier(n_estimators=5, booster="dart", min_child_weight=5),
    ],
)
def test_a_leaf_minimum_blocks_a_student_that_would_be_fitted_anew(model, monkeypatch):
    assert stable(model, "auto").fit(X, Y).strategy_ in ("regularise", "plain")
    monkeypatch.setattr("seedwise.ship.stable.train_pool", None)  # Nothing may be trained.
    with pytest.raises(sw.InputError, match="could not honour 'min_"):
        student(model)


@pytest.mark.parametrize(
    ("settings", "fit"),
    [
        ({"auto_class_weights": "Balanced"}, {}),
        ({"class_weights": [1, 3]}, {}),
        ({"scale_pos_weight": 3}, {}),
        ({"use_best_model": True, "early_stopping_rounds": 50}, {"eval_set": (X, Y)}),
    ],
)
def test_a_larger_catboost_keeps_its_settings_and_is_not_weighted_twice(settings, fit):
    shipped = stable(CatBoostClassifier(iterations=15, depth=3, **settings), size=2).fit(
        X, Y, **fit
    )
    assert shipped.model_.tree_count_ == 30
    assert settings.items() <= shipped.model_.get_params().items()
    mean = np.mean([member.predict_proba(X) for member in shipped.pool_.models], axis=0)
    assert shipped.predict_proba(X)[:, 1].mean() == pytest.approx(mean[:, 1].mean(), abs=0.01)


@pytest.mark.parametrize("alias", ["early_stopping_round", "n_iter_no_change"])
def test_early_stopping_is_unset_under_any_name_while_a_student_is_fitted(alias):
    model = LGBMClassifier(n_estimators=8, num_leaves=4, linear_tree=True, **{alias: 3})
    made = student(model, {"eval_X": X, "eval_y": Y})
    assert (made.get_params()[alias], made.booster_.num_trees()) == (3, 8)


def test_a_student_network_can_be_trained_on_from_its_own_weights():
    made = student(MLPClassifier((8,), early_stopping=True, max_iter=40, learning_rate_init=0.02))
    before = made.predict_proba(X)
    made.set_params(warm_start=True, max_iter=1, learning_rate_init=1e-9).fit(X, Y)
    np.testing.assert_allclose(made.predict_proba(X), before, atol=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {"boosting_type": "goss"},
        {"data_sample_strategy": "goss"},
        {"sub_feature_bynode": 0.5},
        {"neg_subsample": 0.5, "bagging_freq": 1},
        {"extra_tree": True},
    ],
)
def test_switching_subsampling_off_leaves_the_seed_nothing_to_change(settings):
    model = LGBMClassifier(n_estimators=10, learning_rate=0.5, **settings)
    pools = (
        sw.train(m, X, Y, X, 2, "seed") for m in (model, with_remedy(model, "no subsampling")[0])
    )
    assert [np.array_equal(*pool.predictions) for pool in pools] == [False, True]


def test_a_ranking_objective_that_draws_random_numbers_does_not_ignore_its_seed():
    model = lightgbm.LGBMRanker(objective="rank_xendcg", n_estimators=5)
    pool = sw.train(model, X, Y, X, 2, fit_params={"group": [20] * 30})
    assert (ignores_seed(model, len(X)), pool.varied) == (False, "seed")


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_a_student_that_is_fitted_anew_keeps_the_names_and_kinds_of_its_columns():
    rows = np.column_stack([X[:, [1, 2, 3, 3]], np.digitize(X[:, 0], [-1, 0, 1])])
    model = LGBMClassifier(n_estimators=5, sigmoid=2)
    made = stable(model).fit(rows, Y, feature_name=[*"abcde"], categorical_feature=[4]).model_
    splits = made.booster_.trees_to_dataframe()
    assert {*splits.decision_type[splits.split_feature == "e"]} == {"=="}
