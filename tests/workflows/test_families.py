"""The family that is chosen when the user names none."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from seedwise.io.tables.files import table_from_frame
from seedwise.tabular.dataset import ColumnRoles
from seedwise.workflows.setup import ModelRequest, read_problem, set_up


def chosen(frame):
    problem = read_problem(table_from_frame(Path("t.csv"), frame), ColumnRoles("y"), ModelRequest())
    setup = set_up(problem, n_jobs=1)
    return setup.recipe.name, setup.reason


@pytest.mark.parametrize(
    ("target", "family"),
    [
        (lambda X: X.sum(axis=1), "linear"),
        (lambda X: 3 * (X[:, :4] > 0.5).sum(axis=1), "boosting"),
    ],
)
def test_the_family_that_suits_the_data_is_chosen_in_any_row_order(rng, target, family):
    X = rng.normal(size=(400, 8))
    frame = pd.DataFrame(X).add_prefix("x").assign(y=target(X) + 0.3 * rng.normal(size=400))
    name, reason = chosen(frame)
    assert (name, reason.startswith(f"Chose {family}:")) == (family, True)
    assert chosen(frame[::-1]) == (name, reason)


def test_a_near_tie_goes_to_boosting(rng):
    frame = pd.DataFrame(rng.normal(size=(300, 4))).add_prefix("x")
    noisy = frame.assign(y=3 * np.sign(frame.x0) + rng.normal(size=300))
    assert "no other family is clearly better" in chosen(noisy)[1]
