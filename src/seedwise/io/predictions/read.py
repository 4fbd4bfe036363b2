"""Read predictions that were saved by anything."""

from collections.abc import Iterable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from seedwise.core.decisions import Threshold
from seedwise.core.errors import InputError
from seedwise.core.labels import label_key, sort_labels, unique_labels
from seedwise.core.pool import Pool
from seedwise.core.results import Finding
from seedwise.core.truth import other_class_name
from seedwise.core.types import Array, Label, Location, Metric
from seedwise.display.text import format_list
from seedwise.io.opening import format_of
from seedwise.io.pools import is_pool
from seedwise.io.predictions import layout
from seedwise.io.predictions.arrays import JSON, NUMPY, Bundle, read_arrays
from seedwise.io.predictions.discover import discover
from seedwise.io.predictions.joining import RowIndex, by_class, paired, row_order
from seedwise.io.predictions.members import (
    ColumnOptions,
    MemberPredictions,
    column_values,
    members_of,
)
from seedwise.io.tables.files import Reader, read_table
from seedwise.io.tables.raw import RawTable, check_spellings, normalise_name


def read(
    files: Location | Iterable[Location],
    truth: Any = None,
    *,
    kind: str | None = None,
    classes: Sequence[Label] | None = None,
    id: str | bool | None = None,
    columns: Sequence[str] = (),
    target: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    threshold: Threshold | None = None,
    positive: Label | None = None,
    metric: Metric | None = None,
) -> Pool:
    """Make a pool from npy, npz, CSV, xlsx, Parquet or JSON files.

    Rows are joined by id and classes by name wherever the files have them.

    Args:
        files: Paths, glob patterns or folders: one file for each member, or a single file with one
            column or array slice for each. A saved pool or a run folder is opened as it is.
        truth: A file of true answers, the column of the files that holds them, or the answers.
        classes: The label of each column, in place of the names in the files.
        id: The column that names the rows, where it is not found. False joins by position.
        columns: The columns or arrays that hold predictions, where that is unclear. ``*`` stands
            for any text.
        target: The column to take from a truth file that has several.
        decimal: The decimal mark of numbers that have two readings, such as 1,234.
        sheet: The sheet to read, where a workbook has several.
    """
    locations = [files] if isinstance(files, str | PathLike) else list(files)
    named = isinstance(truth, str | PathLike)
    truth_file = Path(truth) if named and Path(truth).is_file() else None
    if len(locations) == 1 and is_pool(Path(locations[0])):
        if truth is not None or kind or classes or columns:
            raise InputError(
                f"{locations[0]} is a saved pool, with its own truth, kind and classes.",
                "Leave those options out.",
            )
        return Pool.load(locations[0]).using(threshold, positive, metric)

    reader = partial(read_table, decimal=decimal, sheet=sheet)
    paths, findings = discover(locations, truth_file)
    truth_column = str(truth) if named and truth_file is None else None
    request = ColumnOptions(truth_column, id, [columns] if isinstance(columns, str) else columns)
    members = members_of([open_source(path, reader) for path in paths], request)
    y: Any
    if truth_file is not None:
        y = truth_from(open_source(truth_file, reader), members, id, target)
    else:
        y = members.truth if named else truth
    members.findings[:0] = findings
    pool = pool_of(members, y, kind, classes, threshold, positive).using(metric=metric)
    if pool.kind == "labels" and not classes:
        check_spellings(pool.classes, "The predictions or the truth", "list all with --classes")
    return pool


def pool_of(
    members: MemberPredictions,
    y: Any,
    kind: str | None,
    classes: Sequence[Label] | None,
    threshold: Threshold | None,
    positive: Label | None,
    first_row: int = 0,
) -> Pool:
    ids = members.rows.ids
    if not classes and (pair := _scored_pair(members, y, positive)):
        classes, positive = pair, pair[1] if positive is None else positive
    return Pool(
        members.predictions,
        y,
        kind,
        classes or _classes(members, y),
        members.names,
        first_row + np.arange(members.rows.count) if ids is None else _typed(ids.tolist()),
        threshold=threshold,
        positive=positive,
        findings=members.findings,
    )


def open_source(path: Path, reader: Reader) -> RawTable | Bundle:
    return read_arrays(path) if format_of(path) in NUMPY + JSON else reader(path)


def truth_from(
    source: RawTable | Bundle,
    members: MemberPredictions,
    id: str | bool | None,
    target: str | None,
    skip: str | None = None,
) -> Array:
    wanted = members.rows
    if isinstance(source, Bundle):
        arrays = source.main(id) if target is None else source.named([target])
        if len(arrays) > 1:
            raise _which_truth(source.path, list(arrays))
        answers = np.atleast_1d(next(iter(arrays.values())))
        rows = RowIndex(
            source.path,
            len(answers),
            source.ids(id if id is False or id in source.arrays else None),
        )
    else:
        names = [] if target is None else [source.find(target)]
        rows, wanted = paired(source, [wanted, *members.spare_ids], id, names)
        names = names or layout.other_columns(source, [rows.column, skip and source.match(skip)])
        answers = _answers(source, names, members)
    if rows.ids is None and not members.in_one_order:
        raise InputError(
            f"{source.path} has no ids, and the predictions list their rows in different orders.",
            "Add the ids to the truth file.",
        )
    if rows.ids is None and wanted.named and id is not False:
        message = f"{source.path.name} has no ids, so its rows were joined by position."
        members.findings.append(Finding("by_position", message, "Add the ids, to be sure."))
    order = row_order(rows, wanted, may_have_more=True)
    return answers if order is None else answers[order]


def _answers(sheet: RawTable, names: list[str], members: MemberPredictions) -> Array:
    if len(names) == 1:
        return column_values(sheet, names)
    if not all(sheet.is_numeric(n) and np.isin(sheet.numbers(n), (0, 1)).all() for n in names):
        raise _which_truth(sheet.path, names)
    marks = column_values(sheet, names)
    if not sheet.named:
        return marks
    labels = [layout.class_name(name) for name in names]
    if members.classes is None or members.classes == [*map(str, range(len(names)))]:
        members.classes = labels if np.ndim(members.predictions[0]) == 2 else None
        return marks
    return by_class(marks, labels, members.classes, sheet.path)


def _which_truth(path: Path, names: list[str]) -> InputError:
    return InputError(
        f"{path} holds {format_list(names, 8)}, and which is the truth is unclear.",
        "Name it with target (--target).",
    )


def _classes(members: MemberPredictions, y: Any) -> Sequence[Label] | None:
    """The classes that the files name, where their names are more than positions."""
    if members.classes is None or members.classes == [*map(str, range(len(members.classes)))]:
        return None
    true = _true_classes(y)
    return _typed([_spelled_as(name, true) for name in members.classes])


def _scored_pair(members: MemberPredictions, y: Any, positive: Label | None) -> list[Any] | None:
    """The two classes, where a single column of scores is named for the second."""
    if not members.scored or np.asarray(members.predictions[0]).dtype.kind != "f":
        return None
    known = _true_classes(y)
    if y is None and positive is not None:
        known = (positive, other_class_name(positive))
    scored = [_spelled_as(name, known) for name in members.scored]
    if len(known) != 2 or not all(name in known for name in scored):
        return None
    if len({*scored}) > 1:
        raise InputError(
            f"Some files hold the score of {scored[0]!r} and others that of {scored[1]!r}.",
            "Save the same class's score in all of them, or both scores.",
        )
    return sorted(known, key=lambda label: label == scored[0])


def _true_classes(y: Any) -> tuple[Any, ...]:
    return sort_labels(unique_labels(np.asarray(y))[0]) if y is not None and np.ndim(y) == 1 else ()


def _spelled_as(name: str, labels: Sequence[Any]) -> Any:
    """Headers are often written in another letter case than the labels."""
    near = [
        label
        for label in labels
        if normalise_name(label_key(label)) == normalise_name(label_key(name))
    ]
    return near[0] if len(near) == 1 else name


def _typed(names: list[Any]) -> list[Any]:
    """Integers where every name is exactly one, and otherwise the names as they are."""
    texts = [str(name) for name in names]
    exact = all(t.removeprefix("-").isdecimal() and len(t) < 19 and str(int(t)) == t for t in texts)
    return [int(text) for text in texts] if exact else names
