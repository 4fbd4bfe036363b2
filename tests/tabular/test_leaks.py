import numpy as np
import pandas as pd
import pytest

from seedwise.io.tables.files import read_table
from seedwise.tabular.dataset import ColumnRoles, make_dataset


def judged(frame, **roles):
    frame.to_csv("t.csv", index=False)
    data = make_dataset(read_table("t.csv"), ColumnRoles("y", **roles))
    return set(frame) - set(data.train.X) - {"y"}, {f.code: f.message for f in data.findings}


@pytest.fixture
def frame(rng, here):
    x = rng.normal(size=300)
    y = np.where(x + 0.5 * rng.normal(size=300) > 1, "yes", "no")
    return pd.DataFrame({"x": x, "shop": rng.integers(100, size=300).astype(str) + "s", "y": y})


@pytest.mark.parametrize(
    "leak",
    [
        lambda f: f["y"],
        lambda f: f["y"].map({"yes": 3, "no": 7}),
        lambda f: f["x"].where(f["y"] == "yes"),
        lambda f: f["y"].map({"yes": "closed"}),
    ],
)
def test_a_copy_of_the_classes_is_not_learnt_from(frame, leak):
    assert judged(frame) == (set(), {})
    frame["status"] = leak(frame)
    dropped, said = judged(frame)
    assert (dropped, list(said)) == ({"status"}, ["target_leak"])
    assert judged(frame, keep=["Status"]) == (set(), {})


def test_a_column_that_may_be_fair_is_kept_and_named(frame):
    dropped, said = judged(frame.assign(y=frame["x"] > 0))
    assert not dropped
    assert "'x' alone" in said["possible_leak"]


def test_amounts(frame, rng):
    frame["y"] = np.exp(frame["x"] + rng.normal(size=300))
    assert judged(frame) == (set(), {})
    near = frame["y"] * rng.uniform(0.9, 1.1, 300)
    dropped, said = judged(frame.assign(log=-np.log(frame["y"]), near=near))
    assert dropped == {"log"}
    assert "'near'" in said["possible_leak"]
    assert judged(frame[["y"]].assign(twice=2 * frame["y"]))[0] == set()
