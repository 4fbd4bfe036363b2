"""Columns that give the target away.

A copy of the target is never learnt from. A column that only predicts it all but perfectly may be a
fair measurement, which the user alone can know, and is reported.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.tree import DecisionTreeClassifier

from seedwise.core.results import Finding
from seedwise.core.types import Array
from seedwise.display.text import format_list
from seedwise.tabular.features import Columns, content_keys, lowered

_FEWEST_ROWS, _MOST_ROWS = 30, 5000
_NEARLY, _WHOLLY = 0.98, 0.9999


def without_leaks(
    columns: Columns, X: pd.DataFrame, y: Array, regression: bool, keep: Collection[str]
) -> tuple[Columns, list[Finding]]:
    """The columns in ``keep`` are taken to be fair."""
    target = y.astype(float) if regression else np.unique(y, return_inverse=True)[1]
    rows = np.lexsort((target, content_keys(X)))[:_MOST_ROWS]  # The same ones in any order.
    copies, telling = list[str](), list[str]()
    if len(rows) >= _FEWEST_ROWS and np.ptp(target[rows]):
        judge = _judge_amounts if regression else _judge_classes
        for name in (name for name in X if name not in keep):
            is_copy, share = judge(lowered(X[name].iloc[rows]), target[rows])
            if is_copy or share >= _NEARLY:
                (copies if is_copy else telling).append(name)
    if len(copies) == X.shape[1]:
        copies, telling = [], copies
    findings = []
    if copies:
        message = (
            f"{format_list(copies)} gives the target away, as a copy of it, and was not "
            "learnt from."
        )
        advice = "If it really is known before the target is, pass --keep."
        findings.append(Finding("target_leak", message, advice))
    if telling:
        message = (
            f"{format_list(telling)} alone predicts the target almost perfectly, and may leak it."
        )
        advice = "Unless it is known before the target is, the scores mean nothing: pass --drop."
        findings.append(Finding("possible_leak", message, advice))
    numeric, text = (
        [n for n in names if n not in copies] for names in (columns.numeric, columns.text)
    )
    return replace(columns, numeric=numeric, text=text), findings


def _judge_classes(column: pd.Series, y: Array) -> tuple[bool, float]:
    """Whether its values or its gaps name the classes, and the share of errors that it removes."""
    classes, errors = len(np.unique(y)), len(y) - np.bincount(y).max()

    def removed(groups: Array) -> float:
        right = pd.DataFrame({"group": groups, "y": y}).value_counts().groupby("group").max().sum()
        return float(1 - (len(y) - right) / errors)

    levels, found = pd.factorize(column)
    if column.hasnans and removed(levels < 0) >= _NEARLY:
        return errors >= 5, 1.0
    if pd.api.types.is_float_dtype(column) and len(found) > classes:
        tree, x = DecisionTreeClassifier(max_leaf_nodes=classes + 1), column.to_frame()
        return False, removed(tree.fit(x, y).apply(x))
    share = removed(levels) if 5 * len(found) <= len(y) else 0
    return bool(share >= _NEARLY and len(found) <= classes and errors >= 5), share


def _judge_amounts(column: pd.Series, y: Array) -> tuple[bool, float]:
    """Whether it ranks the rows as the target does, and the share of variance that it explains."""
    known = column.notna().to_numpy()
    if known.mean() < 0.5 or column.nunique() < 2 or not np.ptp(y[known]):
        return False, 0
    if pd.api.types.is_float_dtype(column):
        share = float(spearmanr(column[known], y[known]).statistic ** 2)
        return share >= _WHOLLY, share
    means = pd.Series(y[known]).groupby(column[known].to_numpy()).transform("mean")
    return False, float(means.var(ddof=0) / y[known].var()) * (5 * column.nunique() <= len(y))
