import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import seedwise as sw

from tests.oracles import measures as oracle
from tests.samples import members

P, Y = members(2, 200)
OLD, NEW = P.argmax(axis=2)
REGION = np.resize(["north", "south", None], 200)


@pytest.mark.parametrize("pair", [P, (OLD, NEW), np.log(P)])
def test_every_statistic_against_a_data_frame(pair):
    result = sw.flips(*pair, Y, by=REGION)
    frame = pd.DataFrame({"y": Y, "region": pd.Series(REGION).fillna(""), "rate": OLD != NEW})
    frame["negative_rate"], frame["positive_rate"] = (
        (OLD == Y) & (NEW != Y),
        (OLD != Y) & (NEW == Y),
    )
    names = ["rate", "negative_rate", "positive_rate"]
    assert [getattr(result, name) for name in names] == frame[names].mean().tolist()
    assert sorted(result.rows["id"]) == np.flatnonzero(OLD != NEW).tolist()
    exact = binomtest(result.flipped, 200).proportion_ci()
    assert [*result.intervals["rate"]] == pytest.approx(exact, abs=0.002)
    for table, ours, theirs in (
        (result.by_class, "class", "y"),
        (result.by_group, "group", "region"),
    ):
        got = table.to_frame().set_index(ours).sort_index()[names]
        np.testing.assert_allclose(got, frame.groupby(theirs)[names].mean())
    assert json.loads(result.to_json())["flipped"] == len(result.rows)
    assert len(result.plot().collections) == 2


def test_series_are_joined_by_id():
    old, new, y, by = (pd.Series(v, [f"r{i}" for i in range(200)]) for v in (OLD, NEW, Y, REGION))
    shuffled = sw.flips(old, new[::-1], y.sample(frac=1, random_state=0), by=by[::-1])
    assert shuffled.to_dict() == sw.flips(old, new, y, by=by).to_dict()


def test_a_truth_whose_index_counts_the_rows_is_still_joined_by_it():
    old, new, y = map(pd.Series, (OLD, NEW, Y))
    assert sw.flips(old[::-1], new, y).negative_rate == sw.flips(OLD, NEW, Y).negative_rate
    with pytest.raises(sw.InputError, match="lacks '199'"):
        sw.flips(old[::-1], new, y[:-1])
    with pytest.raises(sw.InputError, match="The old labels are"):
        sw.flips(OLD, np.array(["a", "b", "c"])[NEW])


def test_a_change_of_spelling_is_not_counted_as_a_flip():
    with pytest.raises(sw.InputError, match="both 'Good' and 'good'"):
        sw.flips(["good", "bad", "good"], ["Good", "bad", "good"])


def test_what_was_not_checked_is_none():
    result = sw.flips(OLD, NEW)
    assert (result.negative_rate, result.exceeds_noise) == (None, None)
    assert "not checked" in result.verdict[-1]


def test_regression_moves_and_flips_at_a_threshold():
    old, new = 10 * P[..., 0]
    assert (sw.flips(old, new).rate, sw.flips(old, new).rmse) == (None, np.abs(old - new).mean())
    assert sw.flips(old, new, threshold=5.0).rate == ((old >= 5) != (new >= 5)).mean()


def test_reruns_seldom_exceed_their_own_noise_and_a_real_change_does():
    alarms = []
    for seed in range(100):
        p, _ = members(8, 400, seed=seed)
        alarms.append(sw.flips(p[0], p[1], noise=sw.Pool(p[2:])).exceeds_noise)
    assert np.mean(alarms) <= 0.05
    changed = np.concatenate([p[1, :200, ::-1], p[1, 200:]])
    for noise in (sw.Pool(p[2:]), sw.stability(sw.Pool(p[2:])), 0.2):
        assert sw.flips(p[0], changed, noise=noise).exceeds_noise


def test_the_noises_threshold_is_the_default():
    p, _ = members(4, 200, classes=2)
    noise = sw.Pool(p[2:], threshold=0.2)
    assert sw.flips(p[0], p[1], noise=noise).rate == ((p[0] >= 0.2) != (p[1] >= 0.2))[:, 1].mean()


def test_labels_beside_reruns_that_were_cut_at_a_threshold(rng):
    reruns = sw.Pool(rng.random((4, 200)), kind="probabilities", threshold=0.3)
    old, new = reruns.decisions()[:2]
    result = sw.flips(old, new, noise=reruns)
    assert result.rate == (old != new).mean()
    assert result.noise.value == sw.stability(reruns).flip_rate


def test_the_noise_is_measured_at_the_threshold_of_the_change():
    p, _ = members(5, 200, classes=2)
    result = sw.flips(p[0], p[1], noise=sw.Pool(p[2:]), threshold=0.9)
    assert result.noise.value == pytest.approx(oracle.flip_rate((p[2:, :, 1] >= 0.9).tolist()))
    with pytest.raises(sw.InputError, match="measured at threshold None"):
        sw.flips(p[0], p[1], noise=sw.stability(sw.Pool(p[2:])), threshold=0.9)


MODEL = make_pipeline(StandardScaler(), Ridge()).fit(P[0], Y)
NOT_PREDICTIONS = {
    "a Pipeline": MODEL,
    "a list of models": [*MODEL],
    "an array of models": np.array([*MODEL], object),
    "a mapping": {"a": 0, "b": 1},
    "a mapping's values": {"a": 0, "b": 1}.values(),
    "records": [{"id": "a", "label": 0}, {"id": "b", "label": 1}],
    "a file's name": "old.csv",
    "paths": [Path("a.csv"), Path("b.csv")],
    "a set": {0, 1},
    "a number": np.float64(1),
    "a pool": sw.Pool(P),
}


@pytest.mark.parametrize("wrong", NOT_PREDICTIONS.values(), ids=NOT_PREDICTIONS)
def test_what_is_not_predictions_is_refused(wrong):
    with pytest.raises(sw.InputError, match=r"The new predictions must .*, not of type"):
        sw.flips([0, 1], wrong)


def test_modules_and_their_weights_are_refused_and_their_outputs_are_not():
    from torch import nn, ones

    old, new = (nn.Sequential(nn.Linear(2, 2), nn.ReLU(), nn.Linear(2, 2)) for _ in range(2))
    for part in (lambda m: m, list, nn.Module.state_dict, lambda m: [*m.parameters()][::2]):
        with pytest.raises(sw.InputError, match="Give its predictions"):
            sw.flips(part(old), part(new))
    assert sw.flips(old(ones(5, 2)), new(ones(5, 2)), kind="logits").n_rows == 5


def test_columns_named_like_a_models_methods_are_predictions():
    old, new = (pd.DataFrame(p, columns=["fit", "predict", "other"]) for p in P)
    assert sw.flips(old, new).rate == (OLD != NEW).mean()


def test_the_auc_and_its_interval_are_scikit_learns_with_tied_scores(rng):
    y = rng.integers(2, size=300)
    old, new = (np.round(expit(y + rng.normal(size=300)), 1) for _ in range(2))
    scorer = make_scorer(roc_auc_score, response_method="predict_proba")
    own, theirs = (sw.flips(old, new, y, metric=metric) for metric in ("roc_auc", scorer))
    assert own.new_score == pytest.approx(roc_auc_score(y, new))
    assert [*own.intervals["score_change"]] == pytest.approx([*theirs.intervals["score_change"]])
