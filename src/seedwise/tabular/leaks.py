"""Columns that give the target away.

A copy of the target is never learnt from. A column that merely predicts it almost perfectly is
reported, since only the user can know whether it is a legitimate feature.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.tree import DecisionTreeClassifier

from seedwise.core.results import Finding
from seedwise.core.types import Array
from seedwise.display.text import format_list
from seedwise.tabular.columns import ColumnTypes
from seedwise.tabular.features import content_keys, lower_case

_MIN_ROWS, _MAX_ROWS = 30, 5000
_SUSPICIOUS, _CERTAIN = 0.98, 0.9999


def drop_leaks(
    columns: ColumnTypes, X: pd.DataFrame, y: Array, regression: bool, keep: Collection[str]
) -> tuple[ColumnTypes, list[Finding]]:
    """Drop copies of the target, and report likely leaks. The columns in ``keep`` are trusted."""
    target = y.astype(float) if regression else np.unique(y, return_inverse=True)[1]
    rows = np.lexsort((target, content_keys(X)))[:_MAX_ROWS]  # The same rows in any order.
    copies, suspects = list[str](), list[str]()
    if len(rows) >= _MIN_ROWS and np.ptp(target[rows]):
        measure_leak = _value_leak if regression else _class_leak
        for name in (name for name in X if name not in keep):
            is_copy, share = measure_leak(lower_case(X[name].iloc[rows]), target[rows])
            if is_copy or share >= _SUSPICIOUS:
                (copies if is_copy else suspects).append(name)
    if len(copies) == X.shape[1]:
        copies, suspects = [], copies
    findings = []
    if copies:
        message = (
            f"{format_list(copies)} gives the target away, as a copy of it, and was not "
            "learnt from."
        )
        advice = "If it really is known before the target is, pass --keep."
        findings.append(Finding("target_leak", message, advice))
    if suspects:
        message = (
            f"{format_list(suspects)} alone predicts the target almost perfectly, and may leak it."
        )
        advice = "Unless it is known before the target is, the scores mean nothing: pass --drop."
        findings.append(Finding("possible_leak", message, advice))
    return columns.arranged([name for name in columns.order if name not in copies]), findings


def _class_leak(column: pd.Series, y: Array) -> tuple[bool, float]:
    """Whether a column, or its missingness, copies the classes; and the share of errors removed."""
    classes, errors = len(np.unique(y)), len(y) - np.bincount(y).max()

    def errors_removed(groups: Array) -> float:
        right = pd.DataFrame({"group": groups, "y": y}).value_counts().groupby("group").max().sum()
        return float(1 - (len(y) - right) / errors)

    levels, found = pd.factorize(column)
    if column.hasnans and errors_removed(levels < 0) >= _SUSPICIOUS:
        return errors >= 5, 1.0
    if pd.api.types.is_float_dtype(column) and len(found) > classes:
        tree, x = DecisionTreeClassifier(max_leaf_nodes=classes + 1), column.to_frame()
        return False, errors_removed(tree.fit(x, y).apply(x))
    share = errors_removed(levels) if 5 * len(found) <= len(y) else 0
    return bool(share >= _SUSPICIOUS and len(found) <= classes and errors >= 5), share


def _value_leak(column: pd.Series, y: Array) -> tuple[bool, float]:
    """Whether a column ranks the rows as the target does; and the share of variance explained."""
    known = column.notna().to_numpy()
    if known.mean() < 0.5 or column.nunique() < 2 or not np.ptp(y[known]):
        return False, 0
    if pd.api.types.is_float_dtype(column):
        share = float(spearmanr(column[known], y[known]).statistic ** 2)
        return share >= _CERTAIN, share
    if 5 * column.nunique() > len(y):  # So many levels explain any target.
        return False, 0
    means = pd.Series(y[known]).groupby(column[known].to_numpy()).transform("mean")
    return False, float(means.var(ddof=0) / y[known].var())
