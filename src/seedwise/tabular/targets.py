"""A table's target column: which rows have one, and whether it holds classes or numbers."""

import numpy as np

from seedwise.core.errors import InputError, check_choice
from seedwise.core.results import Finding
from seedwise.core.types import Array
from seedwise.display.text import format_list, pluralise
from seedwise.io.tables.raw import RawTable
from seedwise.io.tables.summaries import check_no_summary_rows

_MAX_CLASS_CODES = 20


def labelled_rows(table: RawTable, target: str) -> tuple[Array, list[Finding]]:
    table.check_no_stray_text(target, "Correct or empty it.")
    check_no_summary_rows(table, target)
    missing = table.missing(target)
    if missing.all():
        raise InputError(f"{target!r} is empty in {table.path}.", "Choose another --target.")
    if not missing.any():
        return ~missing, []
    message = (
        f"Left out: {pluralise(int(missing.sum()), 'row')} of {table.path.name} with no target "
        f"({format_list(sorted(set(table.text(target)[missing])))})."
    )
    return ~missing, [
        Finding("missing_target", message, "If that is a class, give it another name.")
    ]


def read_targets(table: RawTable, known: Array, target: str, regression: bool) -> Array:
    y = table.numbers(target)[known] if regression else table.take(known).labels(target)
    if y.dtype.kind == "f" and np.isinf(y).any():
        infinite = np.isinf(table.numbers(target))
        raise table.bad_cell(target, infinite, "is infinite", "Correct or empty it.")
    return y


def is_regression(y: Array, target: str, task: str | None, findings: list[Finding]) -> bool:
    """Whole numbers are classes if they are few and count from 0 or 1, as class codes do."""
    if task is not None:
        check_choice("task", task, ("classification", "regression"))
        if task == "classification" and y.dtype.kind == "f":
            raise InputError(f"{target!r} holds fractions.", "Classes are whole numbers or text.")
        return task == "regression"
    if y.dtype.kind not in "iu":
        return y.dtype.kind == "f"
    values = np.unique(y)
    if not 2 < len(values) <= _MAX_CLASS_CODES:
        return len(values) > 2
    codes = len(values) <= 4 or (values[0] in (0, 1) and values[-1] < 2 * len(values))
    chosen, other = ("classes", "regression") if codes else ("quantities", "classification")
    message = f"{target!r} has {len(values)} whole-number values, which were taken as {chosen}."
    findings.append(Finding("task_inferred", message, f"If that is wrong, pass --task {other}."))
    return not codes
