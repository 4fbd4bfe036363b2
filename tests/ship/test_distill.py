import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import xgboost
from catboost import CatBoostClassifier, CatBoostRegressor
from catboost import Pool as CatBoostRows
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier, XGBRegressor

import seedwise as sw
from seedwise.core.samples import Samples
from seedwise.training.fitting import fit_plain

from tests.samples import customers

pytestmark = pytest.mark.usefixtures("small_students")

ALL, CLASSES = make_classification(900, 6, n_informative=4, n_classes=3, flip_y=0.1, random_state=0)
VALUES = 100 + 10 * (ALL[:, 0] + np.sin(2 * ALL[:, 1]) + np.random.default_rng(0).normal(size=900))
TASKS = {"binary": CLASSES % 2, "multiclass": CLASSES, "regression": VALUES}
X, NEW = ALL[:400], ALL[400:]
FAMILIES = {
    "mlp": (
        MLPClassifier((24, 12), max_iter=60, learning_rate_init=0.01),
        TransformedTargetRegressor(
            MLPRegressor(hidden_layer_sizes=24, max_iter=60, learning_rate_init=0.01),
            transformer=StandardScaler(),
        ),
    ),
    "xgboost": [
        m(n_estimators=30, max_depth=4, subsample=0.7) for m in (XGBClassifier, XGBRegressor)
    ],
    "lightgbm": [
        m(n_estimators=30, num_leaves=12, subsample=0.6, subsample_freq=1, learning_rate=0.2)
        for m in (LGBMClassifier, LGBMRegressor)
    ],
    "catboost": [m(iterations=40, depth=4) for m in (CatBoostClassifier, CatBoostRegressor)],
    "histogram": [
        m(max_iter=30, max_leaf_nodes=12, max_features=0.5, learning_rate=0.2)
        for m in (HistGradientBoostingClassifier, HistGradientBoostingRegressor)
    ],
    "classic": [
        m(n_estimators=25, subsample=0.5, learning_rate=0.3)
        for m in (GradientBoostingClassifier, GradientBoostingRegressor)
    ],
    "forest": [m(5) for m in (RandomForestClassifier, RandomForestRegressor)],
}


def outputs(model, rows):
    own = getattr(model, "predict_proba", model.predict)(rows)
    return np.reshape(own, (len(own), -1))


def pool_of(model, y, rows=X, new=NEW, **options):
    return sw.train(model, rows, y[:400], new, n=8, n_jobs=1, **options)


def nearness(model, pool, rows=NEW):
    """Squared distance from the pool's mean on real new rows, against the average member's."""
    members = pool.outputs()
    return (
        np.square(outputs(model, rows) - members.mean(axis=0)).mean() / members.var(axis=0).mean()
    )


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("family", FAMILIES)
def test_a_plain_model_of_the_same_class_nearer_to_the_pool(family, task):
    pool = pool_of(FAMILIES[family][task == "regression"], TASKS[task])
    student = sw.distill(pool, X, holdout=NEW)
    assert type(student.model) is type(pool.models[0])
    assert nearness(student.model, pool) < 0.9
    assert student.faults == ()
    stored = pickle.dumps(student.model)
    assert b"seedwise" not in stored
    own, mean = outputs(pickle.loads(stored), NEW), pool.outputs().mean(axis=0)
    np.testing.assert_allclose(own, outputs(student.model, NEW), rtol=1e-6)
    if task == "regression":
        assert student.fidelity == pytest.approx(1 - np.square(own - mean).mean() / mean.var())
    else:
        assert student.fidelity == (own.argmax(axis=1) == mean.argmax(axis=1)).mean()
    for member, before in zip(pool.models, pool.outputs(), strict=True):
        np.testing.assert_allclose(outputs(member, NEW), before, rtol=1e-6)


SIZES = {
    "mlp": lambda m: (m.coefs_[0].shape[1] / 24, m.coefs_[1].shape[1] <= 24),
    "xgboost": lambda m: (
        len(trees := m.get_booster().get_dump()) / 30,
        all("\t" * 5 not in tree for tree in trees),
    ),
    "lightgbm": lambda m: (
        len(trees := m.booster_.dump_model()["tree_info"]) / 30,
        all(tree["num_leaves"] <= 12 for tree in trees),
    ),
    "catboost": lambda m: (m.tree_count_ / 40, max(m.get_tree_leaf_counts()) <= 16),
    "histogram": lambda m: (
        m.n_iter_ / 30,
        all(t.get_n_leaf_nodes() <= 12 for (t,) in m._predictors),
    ),
    "classic": lambda m: (
        len(m.estimators_) / 25,
        all(t.get_depth() <= 3 for (t,) in m.estimators_),
    ),
}


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("family", SIZES)
def test_the_student_is_as_large_as_was_allowed(family, size):
    pool = pool_of(FAMILIES[family][0], TASKS["binary"])
    model = sw.distill(pool, X, size=size).model
    assert SIZES[family](model) == (size, True)
    assert nearness(model, pool) < 0.85


@pytest.mark.parametrize(
    ("model", "leaves"),
    [
        (
            XGBClassifier(n_estimators=20),
            lambda m: "".join(m.get_booster().get_dump()).count("leaf"),
        ),
        (
            FAMILIES["lightgbm"][0],
            lambda m: m.booster_.trees_to_dataframe().left_child.isna().sum(),
        ),
        (FAMILIES["catboost"][0], lambda m: len(m.get_leaf_values())),
        (FAMILIES["forest"][0], lambda m: sum((t.tree_.children_left < 0).sum() for t in m)),
    ],
    ids=["xgboost", "lightgbm", "catboost", "forest"],
)
def test_the_size_that_is_stated_is_the_size_that_was_measured(model, leaves):
    stable = sw.StableClassifier(model, 3, "distill", keep_order=True).fit(X, TASKS["binary"][:400])
    plain = fit_plain(model, Samples(X, TASKS["binary"][:400]), seed=0)
    pair, cost = (stable.model_, plain), stable.result_.student.cost
    assert [cost.leaves, cost.member_leaves] == [*map(leaves, pair)]
    own, plain = (len(pickle.dumps(one)) for one in pair)
    assert (cost.bytes, cost.member_bytes) == pytest.approx((own, plain), rel=0.02)
    assert f"{leaves(pair[0]) / leaves(pair[1]):.1f} times its leaves" in stable.result_.reason
    assert f"takes {cost.time_ratio:.1f} times as long" in repr(stable.result_)
    assert "time_ratio" not in stable.result_.to_dict()["student"]["cost"]


def test_a_networks_student_is_not_called_smaller_for_lacking_an_optimiser():
    assert sw.distill(pool_of(FAMILIES["mlp"][0], CLASSES), X).cost.bytes_ratio == 1


UP_DOWN = [1, -1, 0, 0, 0, 0]
MONOTONE = [
    XGBRegressor(n_estimators=20, subsample=0.7, monotone_constraints=tuple(UP_DOWN)),
    XGBClassifier(n_estimators=20, subsample=0.7, monotone_constraints="(1,-1,0,0,0,0)"),
    XGBClassifier(n_estimators=8, booster="dart", rate_drop=0.3, monotone_constraints=(1, -1)),
    LGBMClassifier(n_estimators=20, colsample_bytree=0.7, mc=UP_DOWN),
    LGBMRegressor(n_estimators=20, monotone_constraints=UP_DOWN, mc_method="advanced"),
    CatBoostClassifier(iterations=30, depth=4, monotone_constraints="(1,-1,0,0,0,0)"),
    HistGradientBoostingClassifier(max_iter=20, monotonic_cst=UP_DOWN),
    RandomForestRegressor(5, monotonic_cst=UP_DOWN),
]


@pytest.mark.parametrize("model", MONOTONE, ids=lambda model: type(model).__name__)
def test_monotone_constraints_are_kept_with_and_without_an_anchor(model):
    pool = pool_of(model, TASKS["binary" if hasattr(model, "predict_proba") else "regression"])
    for anchor in (None, pool.models[-1]):
        student = sw.distill(pool, X, anchor).model
        for column, sign in enumerate(UP_DOWN[:2]):
            rows = np.repeat(NEW[:150], 30, axis=0)
            rows[:, column] = np.tile(np.linspace(-4, 4, 30), 150)
            steps = np.diff(outputs(student, rows)[:, -1].reshape(150, 30))
            assert (sign * steps).min() >= -1e-6


@pytest.mark.parametrize(
    "model",
    [
        XGBRegressor(n_estimators=20, interaction_constraints="[[0, 1], [2, 3, 4, 5]]"),
        LGBMRegressor(n_estimators=20, interaction_constraints=[[0, 1], [2, 3, 4, 5]]),
        HistGradientBoostingRegressor(max_iter=20, interaction_cst=[[0, 1], [2, 3, 4, 5]]),
    ],
    ids=lambda model: type(model).__name__,
)
def test_interaction_constraints_are_kept(model):
    f = sw.distill(pool_of(model, 10 * ALL[:, 0] * ALL[:, 2] + VALUES), X).model.predict
    a, b = NEW[:250], NEW[250:]
    crossed = f(np.hstack([a[:, :2], b[:, 2:]])) + f(np.hstack([b[:, :2], a[:, 2:]]))
    np.testing.assert_allclose(f(a) + f(b), crossed, atol=1e-3)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("family", ["xgboost", "lightgbm", "catboost"])
def test_shap_contributions_add_up(family, task):
    model = sw.distill(pool_of(FAMILIES[family][task == "regression"], TASKS[task]), X).model
    if family == "xgboost":
        parts = model.get_booster().predict(xgboost.DMatrix(NEW), pred_contribs=True)
        margins = model.predict(NEW, output_margin=True)
    elif family == "lightgbm":
        parts, margins = model.predict(NEW, pred_contrib=True), model.predict(NEW, raw_score=True)
    else:
        parts = model.get_feature_importance(CatBoostRows(NEW), type="ShapValues")
        margins = model.predict(NEW, prediction_type="RawFormulaVal")
    total = parts.reshape(500, -1, 7).sum(axis=2)
    np.testing.assert_allclose(total, margins.reshape(500, -1), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    "model",
    [
        XGBClassifier(n_estimators=20, subsample=0.7, scale_pos_weight=8),
        LGBMClassifier(n_estimators=20, class_weight={0: 1, 1: 8}),
        CatBoostClassifier(iterations=30, scale_pos_weight=8),
        HistGradientBoostingClassifier(max_iter=20, class_weight={0: 1, 1: 8}),
        RandomForestClassifier(8, min_samples_leaf=5, class_weight={0: 1, 1: 8}),
        LogisticRegression(class_weight={0: 1, 1: 8}),
    ],
    ids=lambda model: type(model).__name__,
)
def test_class_weights_are_not_applied_a_second_time(model):
    pool = pool_of(model, TASKS["binary"])
    student = sw.distill(pool, X).model
    assert student.get_params().get("class_weight") == model.get_params().get("class_weight")
    assert outputs(student, NEW)[:, 1].mean() == pytest.approx(
        pool.predictions[..., 1].mean(), abs=0.025
    )


TABLE = customers(900)
FEATURES = TABLE[["age", "income", "plan", "active"]]
PREPARE = make_column_transformer(
    (make_pipeline(SimpleImputer(), StandardScaler()), ["age", "income"]),
    (OneHotEncoder(handle_unknown="ignore"), ["plan", "active"]),
)
NATIVE = FEATURES.astype({"plan": "category"})
CODES = (TABLE.churn == "yes").to_numpy(int)
TEXTS = [f"{a // 10}0s {p} {t} " * 2 for a, p, t in TABLE[["age", "plan", "tier"]].to_numpy()]
SHAPES = {
    "pipeline": (make_pipeline(PREPARE, FAMILIES["mlp"][0]), FEATURES, TABLE.tier),
    "xgboost levels": (XGBClassifier(n_estimators=20, subsample=0.6), NATIVE, CODES),
    "lightgbm levels": (FAMILIES["lightgbm"][0], NATIVE, TABLE.churn),
    "histogram levels": (FAMILIES["histogram"][0], NATIVE, TABLE.churn),
    "catboost text": (
        lambda seed: CatBoostClassifier(iterations=40, cat_features=["plan"], one_hot_max_size=1),
        FEATURES.fillna({"plan": "none"}),
        TABLE.churn,
    ),
    "sparse mlp": (FAMILIES["mlp"][0], sparse.csr_array(ALL.clip(0)), CLASSES),
    "sparse xgboost": (FAMILIES["xgboost"][0], sparse.csr_matrix(ALL.clip(0)), CLASSES),
    "documents": (make_pipeline(CountVectorizer(), FAMILIES["mlp"][0]), TEXTS, TABLE.active),
    "counts": (
        XGBRegressor(n_estimators=30, objective="count:poisson", subsample=0.5),
        ALL,
        VALUES,
    ),
    "unscaled mlp": (MLPRegressor(max_iter=30, learning_rate_init=0.01), 50 * ALL + 300, VALUES),
}
SHAPES["xgboost levels"][0].set_params(enable_categorical=True)


@pytest.mark.parametrize("case", SHAPES)
def test_tables_with_text_and_missing_values_sparse_rows_and_documents(case):
    model, rows, y = SHAPES[case]
    pool = pool_of(model, np.asarray(y), rows[:400], rows[400:])
    assert nearness(sw.distill(pool, rows[:400]).model, pool, rows[400:]) < 0.85


@pytest.mark.parametrize("model", [XGBClassifier, LGBMClassifier])
def test_a_member_that_stopped_early_sets_the_size(model):
    y = TASKS["binary"]
    stops = {"eval_set": [(NEW, y[400:])], "verbose": False}
    if model is LGBMClassifier:
        stops = {"eval_X": NEW, "eval_y": y[400:]}
    learner = model(n_estimators=300, colsample_bytree=0.6, early_stopping_rounds=5)
    pool = pool_of(learner, y, fit_params=stops)
    student, member = sw.distill(pool, X).model, sw.select(pool).model
    if model is LGBMClassifier:
        assert student.booster_.num_trees() == member.best_iteration_
    else:
        assert student.get_booster().num_boosted_rounds() == member.best_iteration + 1
    assert nearness(student, pool) < 1


def test_unlabelled_rows_bring_the_student_nearer_where_they_lie():
    far = np.random.default_rng(0).normal(6, 1, (900, 6))
    pool = pool_of(FAMILIES["mlp"][1], VALUES, new=far[:300])
    without, given = (sw.distill(pool, X, unlabelled=rows).model for rows in (None, far[300:]))
    assert nearness(given, pool, far[:300]) < nearness(without, pool, far[:300]) / 3


def test_the_seed_fixes_the_student_and_global_state_is_left_alone():
    pool, state = pool_of(FAMILIES["lightgbm"][0], CLASSES), np.random.get_state()[1].copy()
    first, again, other = (outputs(sw.distill(pool, X, seed=s).model, NEW) for s in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    np.testing.assert_array_equal(np.random.get_state()[1], state)


def test_a_collapsed_member_is_not_a_teacher():
    pool = pool_of(FAMILIES["mlp"][0], TASKS["binary"])
    broken = copy.deepcopy(pool.models[0])
    broken.coefs_[-1][:], broken.intercepts_[-1][:] = 0, 9
    models = [*pool.models, broken]
    tainted = sw.Pool([outputs(model, NEW) for model in models], models=models)
    assert nearness(sw.distill(tainted, X).model, pool) < 0.5


@pytest.mark.parametrize(
    ("pool", "options", "message"),
    [
        (lambda: sw.Pool(np.eye(2)[[[0, 1], [1, 1]]]), {}, "no models"),
        (lambda: pool_of(SVC(), CLASSES), {}, "SVC does not support distillation"),
        (None, {"size": 0.5}, "from 1 to 100"),
        (None, {"sample_weight": [1, 2]}, "not one per row"),
        (None, {"X": pd.DataFrame(X[:, :3])}, "has 3 features"),
        (None, {"anchor": "model.pkl"}, "no predict method"),
        (None, {"anchor": LogisticRegression()}, "not fitted"),
    ],
)
def test_what_cannot_be_distilled_says_why(pool, options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.distill(pool() if pool else pool_of(LogisticRegression(), CLASSES), **{"X": X} | options)
