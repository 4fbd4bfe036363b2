"""A table's target column: which rows have one, and whether it holds classes or amounts."""

import numpy as np

from seedwise.core.errors import InputError, check_choice
from seedwise.core.results import Finding
from seedwise.core.types import Array
from seedwise.display.text import format_list, pluralise
from seedwise.io.tables.raw import RawTable

_MOST_CLASS_CODES = 20


def with_target(sheet: RawTable, target: str) -> tuple[Array, list[Finding]]:
    sheet.refuse_stray_text(target, "Correct or empty it.")
    if sheet.is_numeric(target) and _ends_in_a_total(sheet.numbers(target)):
        last = np.arange(len(sheet)) == len(sheet) - 1
        raise sheet.bad_cell(target, last, "is the total of the rows above", "Remove that row.")
    gaps = sheet.gaps(target)
    if gaps.all():
        raise InputError(f"{target!r} is empty in {sheet.path}.", "Choose another --target.")
    if not gaps.any():
        return ~gaps, []
    message = (
        f"{pluralise(int(gaps.sum()), 'row')} of {sheet.path.name} with no target "
        f"({format_list(sorted(set(sheet.text(target)[gaps])))}) stayed out."
    )
    return ~gaps, [Finding("missing_target", message, "If that is a class, give it another name.")]


def _ends_in_a_total(values: Array) -> bool:
    above = np.nan_to_num(values[:-1], posinf=0, neginf=0)
    largest = np.count_nonzero(above) > 5 and abs(values[-1]) > np.abs(above).max()
    return bool(largest and np.isclose(values[-1], above.sum(), 1e-4, 0))


def targets(sheet: RawTable, known: Array, target: str, regression: bool) -> Array:
    y = sheet.numbers(target)[known] if regression else sheet.take(known).labels(target)
    if y.dtype.kind == "f" and np.isinf(y).any():
        infinite = np.isinf(sheet.numbers(target))
        raise sheet.bad_cell(target, infinite, "is infinite", "Correct or empty it.")
    return y


def is_regression(y: Array, target: str, task: str | None, findings: list[Finding]) -> bool:
    """Whole numbers are classes if they are few and count from 0 or 1, as class codes do."""
    if task is not None:
        check_choice("task", task, ("classification", "regression"))
        if task == "classification" and y.dtype.kind == "f":
            raise InputError(f"{target!r} holds fractions.", "Classes are whole numbers or text.")
        return task == "regression"
    if y.dtype.kind not in "iuf" or y.dtype.kind == "f":
        return y.dtype.kind == "f"
    values = np.unique(y)
    if not 2 < len(values) <= _MOST_CLASS_CODES:
        return len(values) > 2
    codes = len(values) <= 4 or (values[0] in (0, 1) and values[-1] < 2 * len(values))
    taken, other = ("classes", "regression") if codes else ("amounts", "classification")
    message = f"{target!r} has {len(values)} whole-number values, which were taken as {taken}."
    findings.append(Finding("task_inferred", message, f"If that is wrong, pass --task {other}."))
    return not codes
