"""A student that cannot fit in memory is refused before it is begun."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
from scipy.sparse import csr_array
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

import seedwise as sw
from seedwise.learners.base.students import TransferSet
from seedwise.learners.registry import student_fitter_of

X = np.random.default_rng(0).normal(size=(2000, 10))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("model", "form", "size", "message"),
    [
        (LogisticRegression(), np.asarray, 1, "Repeating 2,000 rows"),
        (LogisticRegression(), pd.DataFrame, 1, "Repeating 2,000 rows"),
        (LogisticRegression(), csr_array, 1, "Repeating 2,000 rows"),
        (HistGradientBoostingClassifier(max_iter=2), np.asarray, 10, "leaves of 200 trees"),
        (MLPClassifier((8, 8), max_iter=1), np.asarray, 30, "smaller size"),
    ],
)
def test_a_student_too_large_for_the_machine_is_refused(monkeypatch, model, form, size, message):
    rows = form(X)
    start = model.fit(rows[:200], np.arange(200) % 10)
    transfer = TransferSet(start, rows, np.full((2000, 10), 0.1), real_rows=200, seed=0, size=size)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=10**6))
    with pytest.raises(sw.InputError, match=message):
        student_fitter_of(start, rows).fit_student(transfer)
