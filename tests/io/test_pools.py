import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import FunctionTransformer

import seedwise as sw

from tests.samples import members

P, Y = members(classes=2)


class Foreign(GaussianNB):
    pass


@pytest.mark.parametrize(
    "pool",
    [
        sw.Pool(P.astype("f4"), np.array(["n", "y"])[Y], threshold=0.3, positive="n", metric="f1"),
        sw.Pool(np.array(["a", 1], object)[P.argmax(2)], ids=[f"{i:03}" for i in range(80)]),
        sw.Pool(P[..., 0] > 0.5, Y == 0, groups=np.arange(80) // 2, varied="seed"),
        sw.Pool(P / 2, np.eye(2)[Y], threshold=[0.2, 0.3], classes=["x", "y"]),
        sw.Pool(np.log(P[..., 0])),
    ],
)
def test_a_saved_pool_opens_whole(pool, tmp_path):
    pool.save(tmp_path / "pool")
    assert sw.report(sw.Pool.load(tmp_path / "pool")).to_dict() == sw.report(pool).to_dict()
    assert [path.name for path in tmp_path.iterdir()] == ["pool"]


def test_models_go_with_the_pool(tmp_path):
    pool = sw.train(GaussianNB(), P[0], Y, P[1], n=2)
    pool.save(tmp_path / "p.npz")
    model = sw.read(tmp_path / "p.npz").models[1]
    np.testing.assert_array_equal(model.predict_proba(P[1]), pool.predictions[1])


def test_a_booster_with_a_categorical_column_is_stored(tmp_path):
    X = pd.DataFrame({"x": P[0, :, 0], "shop": pd.Categorical(np.resize([*"abc"], 80))})
    model = HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=5)
    pool = sw.train(model, X, Y, X, n=2, checkpoint=tmp_path / "kept")
    assert "model_not_stored" not in [finding.code for finding in pool.findings]
    pool.save(tmp_path / "p.npz")
    opened = sw.Pool.load(tmp_path / "p.npz").models[1]
    np.testing.assert_array_equal(opened.predict_proba(X), pool.predictions[1])


def test_a_partial_does_not_make_its_function_trusted(tmp_path):
    models = [FunctionTransformer(partial(print, "hello"))] * 6
    with pytest.raises(sw.InputError, match=r"builtins\.print"):
        sw.Pool(P, models=models).save(tmp_path / "p.npz")


def test_what_cannot_be_stored_safely_is_refused_and_the_old_file_kept(tmp_path):
    pool, path = sw.train(Foreign(), P[0], Y, P[1], n=2), tmp_path / "p.npz"
    pool.save(path, models=False)
    for unsafe, message in [(pool, "Foreign.*models=False"), (sw.Pool(P, metric=max), "by name")]:
        with pytest.raises(sw.InputError, match=message):
            unsafe.save(path)
    np.testing.assert_array_equal(sw.Pool.load(path).predictions, pool.predictions)


def test_a_newer_or_damaged_pool_is_refused(tmp_path):
    np.savez(tmp_path / "new.npz", seedwise_pool=json.dumps({"version": 99}))
    with pytest.raises(sw.InputError, match=r"format version 99.*Upgrade"):
        sw.Pool.load(tmp_path / "new.npz")
    sw.Pool(P).save(cut := tmp_path / "cut.npz")
    cut.write_bytes(cut.read_bytes()[:900])
    with pytest.raises(sw.InputError, match="cannot be read as a saved pool"):
        sw.Pool.load(cut)
