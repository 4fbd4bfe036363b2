import gc
import io
import os
import pickle
import subprocess
import sys
import time
import weakref
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn.ensemble import RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Perceptron
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from xgboost import XGBRegressor

import seedwise as sw
from seedwise.io.checkpoints import load_entry, save_entry
from seedwise.training.signature import digest, settings_digest

from tests.samples import table_for
from tests.toys import Switch, Toy, fits, order

X = np.random.default_rng(0).normal(size=(120, 4))
Y = X @ [1, 2, 3, 4] + np.sin(9 * X[:, 0])
FIT = "fit t.csv --target spend --model tests.toys:logging_toy --pickle"
FIT += " --vary seed --strategy central"
ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.usefixtures("here", "small_students")


def train(model=None, **changes):
    given = {"X": X, "y": Y, "holdout": X[:30], "n": 5, "checkpoint": "kept"} | changes
    return sw.train(Toy(".") if model is None else model, **given)


def assert_same(first, second):
    assert (first.members, first.varied) == (second.members, second.varied)
    np.testing.assert_array_equal(first.predictions, second.predictions)
    for one, other in zip(first.models, second.models, strict=True):
        np.testing.assert_array_equal(one.predict(X), other.predict(X))


def killed(*arguments, folder):
    """Run Python until its fourth member hangs, and kill it there."""
    order(".", 3, "hang")
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    with subprocess.Popen([sys.executable, *arguments], env=environment) as process:
        try:
            while len(list(Path(folder).glob("member_*"))) < 3:
                assert process.poll() is None
                time.sleep(0.05)
        finally:
            process.kill()
    order(".", 3, None)
    fits(".")


def test_a_killed_process_is_resumed():
    np.savez("data.npz", X=X, y=Y)
    script = (
        "import numpy, seedwise, tests.toys; d = numpy.load('data.npz'); "
        "seedwise.train(tests.toys.Toy('.'), d['X'], d['y'], d['X'][:30], 5, checkpoint='kept')"
    )
    killed("-c", script, folder="kept")
    resumed = train()
    assert len(fits(".")) == 2
    assert_same(resumed, train(checkpoint=None))


def test_a_killed_fit_is_resumed_and_leaves_no_checkpoint(seedwise):
    table_for("spend").to_csv("t.csv", index=False)
    line = f"{FIT} -n 5 --out"
    killed("-m", "seedwise", *line.split(), "run", folder="run/checkpoint")
    refused = seedwise(f"{line} run --seed 1")
    assert (refused.code, "differs in its seed. Run that" in refused.err) == (2, True)
    resumed = seedwise(f"{line} run --json").json
    assert len(fits(".")) == 2 + 5  # The rest of the report's pool, and the pool of every row.
    assert resumed == seedwise(f"{line} whole --json").json
    assert {p.name for p in Path("run").iterdir()} == {p.name for p in Path("whole").iterdir()}


def test_overwrite_starts_afresh_but_a_named_checkpoint_is_kept_and_grows(seedwise):
    table_for("spend").to_csv("t.csv", index=False)
    line = f"{FIT} --out run --overwrite"
    order(".", 2, "interrupt")
    assert seedwise(f"{line} -n 3").code == 130
    assert seedwise(f"{line} -n 3 --seed 1").code == 0
    assert seedwise(f"{line} -n 3 --seed 1 --checkpoint kept").code == 0
    fits(".")
    assert seedwise(f"{line} -n 4 --seed 1 --checkpoint kept --json").json["n_members"] == 4
    assert len(fits(".")) == 1 + 1
    assert seedwise(f"{line} -n 3 --checkpoint kept").code == 2
    assert len(list(Path("kept").rglob("*.npz"))) == 4 + 4


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(
            StandardScaler(), MLPRegressor(hidden_layer_sizes=(7, 5), max_iter=9, batch_size=17)
        ),
        RandomForestRegressor(3),
        XGBRegressor(n_estimators=3),
        LGBMRegressor(n_estimators=3),
        CatBoostRegressor(3),
        GaussianNB(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_grown_pool_is_the_one_trained_in_one_go(model):
    y = Y > 0 if isinstance(model, GaussianNB) else Y
    train(model, y=y, n=2)
    grown, whole = train(model, y=y), train(model, y=y, checkpoint=None)
    assert_same(grown, whole)
    assert grown.findings == whole.findings


def test_text_labels_are_kept():
    y = np.array(["no", "yes"], object)[(Y > 0).astype(int)]
    assert_same(train(Perceptron(), y=y), train(Perceptron(), y=y))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"X": X[::-1]}, "training rows"),
        ({"y": Y + 1e-9}, "training rows"),
        ({"holdout": X[:31]}, "hold-out"),
        ({"seed": 1}, "seed"),
        ({"vary": "bootstrap"}, "vary"),
        ({"sample_weight": np.ones(120)}, "fit parameters"),
        ({"model": Toy("./")}, "model"),
        ({"model": lambda seed: Toy("." if seed % 2 else "./", seed), "n": 9}, "model"),
    ],
)
def test_another_runs_checkpoint_is_refused_and_left_whole(changes, cause):
    before = train()
    fits(".")
    with pytest.raises(sw.InputError, match=f"differs in its {cause}\\."):
        train(**changes)
    assert_same(train(), before)
    assert not fits(".")


def test_a_damaged_member_is_trained_again():
    before = train().predictions
    fits(".")
    first, second, *_ = sorted(Path("kept").iterdir())
    first.write_bytes(b"")
    second.write_bytes(second.read_bytes()[:400] + b"?" + second.read_bytes()[401:])
    np.testing.assert_array_equal(train().predictions, before)
    assert len(fits(".")) == 2


def test_members_that_fail_are_named_and_tried_again():
    whole = train(checkpoint=None)
    for member, what in {0: "raise", 2: "nan", 3: "raise"}.items():
        order(".", member, what)
    pool = train()
    assert [f.message for f in sw.report(pool).findings if f.code == "member_failed"] == [
        "'member_0' and 'member_3' failed with RuntimeError: out of luck.",
        "'member_2' diverged, and predicts NaN or infinity.",
    ]
    assert_same(pool, whole.only(["member_1", "member_4"]))
    for member in range(5):
        order(".", member, None)
    fits(".")
    assert_same(train(), whole)
    assert len(fits(".")) == 3


@pytest.mark.parametrize(("what", "cause"), [("huge", "diverged"), ("mute", "TypeError")])
def test_a_member_that_fails_only_when_it_predicts_is_left_out_too(what, cause):
    order(".", 1, what)
    pool = train(vary="seed")
    assert ("member_1" in pool.members, cause in pool.findings[0].message) == (False, True)


def test_one_network_that_diverges_does_not_take_its_stack_along():
    def network(seed):
        rate = 1e3 if seed % 2 else 1e-3
        return MLPRegressor(activation="identity", solver="sgd", learning_rate_init=rate)

    pool = train(network, n=8, checkpoint=None)
    assert 2 <= len(pool) < 8
    assert {model.random_state % 2 for model in pool.models} == {0}
    assert "diverged" in pool.findings[0].message


def test_a_worker_that_dies_is_named_and_loses_nothing(here):
    model = Toy(str(here))  # Workers are reused, and stay in the folder where they started.
    order(".", 4, "die once")
    with pytest.raises(sw.InputError, match="worker process died"):
        train(model, n_jobs=2)
    assert len(list(Path("kept").iterdir())) >= 2
    assert_same(train(model), train(model, checkpoint=None))


def test_a_member_with_a_damaged_array_is_trained_again():
    whole, path = train(), next(Path("kept").glob("member_2.*"))
    path.write_bytes(path.read_bytes().replace(b"NUMPY", bytes(5)))
    fits(".")
    assert_same(train(), whole)
    assert len(fits(".")) == 1


def test_models_stay_on_disk_until_they_are_used():
    pool = train(RandomForestRegressor(3))
    chosen = sw.select(pool)
    assert pool.models[chosen.index] is chosen.model
    watched, copy = weakref.ref(chosen.model), pickle.loads(pickle.dumps(pool))
    pool.save("pool.npz")
    del chosen
    gc.collect()
    assert watched() is None
    for file in Path("kept").iterdir():
        file.unlink()
    assert_same(copy, sw.Pool.load("pool.npz"))
    with pytest.raises(sw.InputError, match="deleted or replaced"):
        pool.models[0]


def test_a_model_that_cannot_be_stored_is_trained_again_only_when_asked_for():
    model = make_pipeline(FunctionTransformer(lambda rows: 2 * rows), Toy("."))
    first = train(model)
    fits(".")
    resumed = train(model)
    assert (fits("."), resumed.findings[0].code) == ([], "model_not_stored")
    assert sw.select(resumed).model is not None
    assert len(fits(".")) == 1
    assert_same(first, resumed)


def test_a_model_that_storing_would_change_is_not_stored():
    for pool in (train(Switch()), train(Switch())):
        np.testing.assert_array_equal(pool.models[0].predict(X[:30]), pool.predictions[0])


def test_a_checkpoint_cannot_bring_types_of_its_own():
    train()
    path = Path("kept/member_0.seed.npz")
    save_entry(path, load_entry(path)._replace(model=skops.io.dumps(io.StringIO)))
    with pytest.raises(sw.InputError, match="not a trusted type"):
        train().models[0]


def adding(amount):
    return lambda x: x + amount


def test_digests_follow_content_and_not_memory():
    frame = table_for("spend")
    assert digest(frame) == digest(pd.concat([frame[:9], frame[9:]]).set_axis(frame.index + 5))
    assert digest(X) == digest(np.asfortranarray(X))
    frozen = [make_pipeline(StandardScaler()).fit(rows) for rows in (X, X[1:])]
    frozen = [*map(FrozenEstimator, frozen), *(FunctionTransformer(f.transform) for f in frozen)]
    frozen += [
        frame.astype({"plan": pd.CategoricalDtype(o)})
        for o in permutations(["pro", "plus", "basic"])
    ]
    different = [
        *(frame, frame[::-1], frame.rename(columns={"age": "years"}), frame.replace("pro", "Pro")),
        *(X, X.astype("f4"), sparse.csr_array(X), sparse.csr_array(X[:, ::-1]), *frozen),
        *(lambda x: x + 1, lambda x: x + 2, *map(adding, (1, 2))),
        *(Toy(np.arange(5000) != place) for place in (2000, 2001)),
    ]
    assert len({*map(settings_digest, different)}) == len(different)
