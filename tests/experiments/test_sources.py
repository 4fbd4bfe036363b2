import json
from pathlib import Path

import numpy as np
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification
from sklearn.linear_model import LinearRegression, Perceptron, SGDClassifier
from sklearn.model_selection import ShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from xgboost import XGBClassifier

import seedwise as sw

from tests.oracles import measures
from tests.samples import table_for

pytestmark = pytest.mark.usefixtures("small_students")

ALL, LABELS = make_classification(700, 8, n_informative=6, flip_y=0.1, random_state=0)
X, Y, HOLDOUT = ALL[:400], LABELS[:400], (ALL[400:], LABELS[400:])
SIX = ["rerun", "seed", "rows", "columns", "threads", "data"]


def left(result):
    return {(row["remedy"], row["source"]): row["left"] for row in result.remedies}


def finding(result, code):
    return " ".join(str(f) for f in result.findings if f.code == code)


@pytest.fixture(scope="module")
def boosted():
    model = XGBClassifier(n_estimators=15, subsample=0.7)
    wanted = ["canonical order", "no subsampling", "exact method", "averaging"]
    return sw.sources(model, X, Y, HOLDOUT, n=5, remedies=wanted)


def test_each_source_is_what_a_loop_by_hand_gives(boosted):
    assert [*boosted.variance] == SIX
    assert boosted.variance["rerun"] == boosted.variance["threads"] == 0
    rng, said = np.random.default_rng(1), []
    for order in (rng.permutation(400) for _ in range(12)):
        model = XGBClassifier(n_estimators=15, subsample=0.7, n_jobs=1).fit(X[order], Y[order])
        said.append(model.predict_proba(HOLDOUT[0]))
    low, high = boosted.intervals["rows"]
    assert low < np.var(said, axis=0, ddof=1).mean() < high
    for source, pool in boosted.pools.items():
        outputs = pool.predictions.astype(float)
        assert boosted.variance[source] == pytest.approx(outputs.var(axis=0, ddof=1).mean())
        assert boosted.flip_rate[source] == pytest.approx(measures.flip_rate(outputs.argmax(2)))


def test_remedies_that_only_hide_the_noise_are_called_so(boosted):
    shares = left(boosted)
    assert shares["canonical order", "rows"] == shares["no subsampling", "seed"] == 0
    assert shares["exact method", "rows"] < 1e-6
    assert shares["canonical order", "data"] > 0.75
    assert shares["averaging", "rows"] == pytest.approx(1 / 5, rel=0.3)
    hidden = finding(boosted, "still_sensitive")
    assert "canonical order, the noise from row order is gone, but" in hidden
    assert "averaging" not in hidden
    assert "Canonical order removes it, at " in finding(boosted, "source_rows")
    assert "in accuracy" in finding(boosted, "source_rows")
    assert "averaging does most" in boosted.verdict[-1]


def test_a_remedy_can_be_typed_as_it_is_printed(boosted):
    how = {row["remedy"]: row["how"] for row in boosted.remedies}
    assert how["exact method"] == "tree_method='exact', subsample=1"
    averaged = eval(
        how["averaging"],
        {"StableClassifier": sw.StableClassifier, "model": XGBClassifier(n_estimators=2)},
    )
    assert len(averaged.fit(X, Y).model_.estimators_) == 5


def test_it_renders(boosted):
    assert json.loads(boosted.to_json())["variance"] == boosted.variance
    assert [bar.get_width() for bar in boosted.plot().patches] == [*boosted.variance.values()]
    assert "row order" in boosted._repr_html_()


@pytest.mark.parametrize(
    ("model", "own"),
    [
        (LGBMClassifier(n_estimators=5, subsample=0.7, subsample_freq=1), "deterministic mode"),
        (CatBoostClassifier(5, subsample=0.7), "ordered boosting"),
    ],
)
def test_each_boosters_own_remedies_are_measured(model, own):
    result = sw.sources(model, X, Y, HOLDOUT, n=2, remedies=[own, "no subsampling"])
    assert left(result)["no subsampling", "seed"] < 1e-6
    assert left(result)[own, "seed"] > 0.3
    assert not finding(result, "not_measured")


def test_a_network_has_two_more_sources_and_a_student_steadies_it():
    result = sw.sources(MLPClassifier((8,), max_iter=30), X, Y, HOLDOUT[0], n=4, repeats=2)
    assert {*result.variance} == {*SIX, "init", "batches"}
    assert result.variance["init"] > 10 * result.variance["batches"] > 0
    assert left(result)["distillation", "seed"] < 0.6
    assert np.isnan(result.remedies["score_change"]).all()
    assert "was not checked" in finding(result, "no_truth")


def test_a_model_without_noise_changes_only_with_its_data():
    result = sw.sources(LinearRegression(), X, Y, ShuffleSplit(), n=3, remedies=False)
    assert result.table["source"][result.table["matters"]].tolist() == ["data"]
    assert (result.flip_rate["data"], len(result.remedies), result.training_rows) == (None, 0, 360)
    assert result.verdict[0].startswith("With 1% of the rows dropped, a prediction moves")


def test_what_was_not_measured_does_not_look_like_zero():
    model = XGBClassifier(n_estimators=2, monotone_constraints=(1,) + (0,) * 7)
    result = sw.sources(model, X, Y, HOLDOUT, n=2, remedies=False)
    assert result.variance["columns"] is None
    assert "column" not in " ".join(result.verdict)
    assert "monotone_constraints" in finding(result, "not_measured")
    result = sw.sources(KNeighborsClassifier(), X, Y, X, n=2)
    assert "'distillation' was not measured" in finding(result, "not_measured")


@pytest.mark.parametrize("seed", range(6))
def test_chance_does_not_pass_for_help(seed):
    result = sw.sources(SGDClassifier(), X, Y, HOLDOUT, remedies=["canonical order"], seed=seed)
    assert result.verdict[-1].startswith("No remedy")
    assert finding(result, "still_sensitive")


@pytest.mark.parametrize(
    ("options", "message"),
    [({"remedies": ["exact"]}, "no remedy for this"), ({"metric": "auroc"}, "no metric")],
)
def test_bad_options_are_refused_before_the_long_part(options, message):
    runs = []
    with pytest.raises(sw.InputError, match=message):
        sw.sources(
            Perceptron(), X, Y, HOLDOUT, progress=lambda done, _: runs.append(done), **options
        )
    assert max(runs) == 3


def test_the_command(seedwise):
    table_for("churn").to_csv("t.csv", index=False)
    table_for("churn", seed=1).to_csv("more.csv", index=False)
    line = "sources t.csv --target churn --model linear -n 2"
    assert "canonical order" in seedwise(f"{line} --out page.html").out
    assert "data:image/svg" in Path("page.html").read_text(encoding="utf-8")
    whole = seedwise(f"{line} --test more.csv --no-remedies --json").json
    assert ([*whole["variance"]], whole["training_rows"], whole["remedies"]) == (SIX, 300, [])
