"""Read predictions that were saved by anything."""

from collections.abc import Iterable, Sequence
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from seedwise.core.decisions import Scoring, Threshold
from seedwise.core.errors import InputError
from seedwise.core.labels import (
    check_spellings,
    label_key,
    normalise_name,
    sort_labels,
    unique_labels,
)
from seedwise.core.pool import Pool
from seedwise.core.results import Finding
from seedwise.core.truth import other_class_name
from seedwise.core.types import Array, Kind, Label, Location, Metric
from seedwise.display.options import option
from seedwise.display.text import format_list
from seedwise.io.pools import is_pool
from seedwise.io.predictions import joining, layout
from seedwise.io.predictions.arrays import ArrayFile, Source, open_source
from seedwise.io.predictions.discover import discover
from seedwise.io.predictions.members import ColumnOptions, MemberPredictions, extract_members
from seedwise.io.tables.files import read_table
from seedwise.io.tables.raw import RawTable


def read(
    files: Location | Iterable[Location],
    truth: Location | ArrayLike | None = None,
    *,
    kind: Kind | None = None,
    classes: Sequence[Label] | None = None,
    id: str | bool | None = None,
    columns: Sequence[str] = (),
    target: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    threshold: Threshold | None = None,
    positive: Label | None = None,
    metric: Metric | None = None,
) -> Pool:
    """Make a pool from npy, npz, CSV, xlsx, Parquet or JSON files.

    Rows are joined by id and classes by name wherever the files have them.

    Args:
        files: Paths, glob patterns or folders: one file for each member, or a single file with one
            column or array slice for each. A saved pool or a run folder is opened as it is.
        truth: The true labels or values: a file of them, the name of the column or array that
            holds them in ``files``, or an array.
        kind: ``"probabilities"``, ``"logits"``, ``"labels"``, ``"multilabel"`` or ``"values"``
            (regression). By default it is inferred, unless that is ambiguous.
        classes: The label of each column, in place of the names in the files.
        id: The column that holds the row ids. By default it is guessed. False joins the rows by
            position.
        columns: The columns or arrays that hold predictions, where that is unclear. ``*`` stands
            for any text.
        target: The column to take from a truth file that has several.
        decimal: The decimal mark, ``"."`` or ``","``, of ambiguous numbers such as 1,234.
        sheet: The sheet to read, where a workbook has several.
        encoding: That of CSV files which are not UTF-8, UTF-16 or Windows-1252.
        threshold: The score from which a row is positive, or one for each label of multi-label
            scores.
        positive: The positive class. Of two classes, by default the one that sorts last.
        metric: The pool's default metric: a scikit-learn scorer, its name, or a function of the
            true and the predicted values.

    Returns:
        A pool with its rows in the order of the first file. Its findings report any files or
        columns that were left out.

    Raises:
        InputError: If a file is missing, damaged or too large, the files do not cover the same
            rows and classes, there is only one member, or the columns or the kind are ambiguous.

    Examples:
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     _ = Path(folder, "a.csv").write_text("id,label\\n1,cat\\n2,dog\\n")
        ...     _ = Path(folder, "b.csv").write_text("id,label\\n2,cat\\n1,cat\\n")
        ...     read(folder, truth=["cat", "dog"])
        Pool(2 members, 2 rows, labels of 'cat' and 'dog', with truth)
    """
    locations = [files] if isinstance(files, str | PathLike) else list(files)
    truth_name = str(fspath(truth)) if isinstance(truth, str | PathLike) else None
    truth_file = Path(truth_name) if truth_name and Path(truth_name).is_file() else None
    if len(locations) == 1 and is_pool(Path(locations[0])):
        if truth is not None or kind or classes or columns:
            cause = f"{locations[0]} is a saved pool, with its own truth, kind and classes."
            raise InputError(cause, "Leave those options out.")
        return Pool.load(locations[0]).using(threshold, positive, metric)

    reader = partial(read_table, decimal=decimal, sheet=sheet, encoding=encoding)
    paths, findings = discover(locations, truth_file)
    truth_column = truth_name if truth_file is None else None
    options = ColumnOptions(truth_column, id, [columns] if isinstance(columns, str) else columns)
    members = extract_members([open_source(path, reader) for path in paths], options)
    y: Any
    if truth_file is not None:
        y = extract_truth(open_source(truth_file, reader), members, id, target)
    else:
        y = truth if truth_name is None else members.truth
    members.findings[:0] = findings
    pool = make_pool(members, y, kind, classes, Scoring(threshold, positive, metric))
    if pool.kind == "labels" and not classes:
        if_two = f"list all classes with {option('classes')}"
        check_spellings(pool.classes, "The predictions or the truth", if_two)
    return pool


def make_pool(
    members: MemberPredictions,
    y: Any,
    kind: Kind | None,
    classes: Sequence[Label] | None,
    scoring: Scoring,
    first_row: int = 0,
) -> Pool:
    """Make the pool. Rows without ids are numbered from ``first_row``."""
    rows, positive = members.rows, scoring.positive
    numbers = first_row + np.arange(rows.count)
    if not classes and (pair := _classes_of_single_score(members, y, positive)):
        classes, positive = pair, pair[1] if positive is None else positive
    return Pool(
        members.predictions,
        y,
        kind,
        classes or _named_classes(members, y),
        members.names,
        numbers if rows.ids is None else _restore_integers(rows.ids.tolist()),
        threshold=scoring.threshold,
        positive=positive,
        metric=scoring.metric,
        findings=members.findings,
    )


def extract_truth(
    source: Source,
    members: MemberPredictions,
    id: str | bool | None,
    target: str | None,
    skip: str | None = None,
) -> Array:
    """Take the truth from its file, in the members' row order. ``skip`` is a column to ignore."""
    wanted = members.rows
    if isinstance(source, ArrayFile):
        arrays = source.guess_main(id) if target is None else source.select([target])
        if len(arrays) > 1:
            raise _ambiguous_truth(source.path, list(arrays))
        y = np.atleast_1d(next(iter(arrays.values())))
        ids = source.ids(id if id is False or id in source.arrays else None)
        rows = joining.RowIndex(source.path, len(y), ids)
    else:
        names = [] if target is None else [source.find(target)]
        rows, wanted = joining.match_id_columns(source, [wanted, *members.other_ids], id, names)
        names = names or layout.other_columns(source, [rows.column, skip and source.match(skip)])
        y = _truth_values(source, names, members)
    if rows.ids is None and not members.same_order:
        raise InputError(
            f"{source.path} has no ids, and the predictions list their rows in different orders.",
            "Add the ids to the truth file.",
        )
    if rows.ids is None and wanted.named and id is not False:
        message = f"{source.path.name} has no ids, so its rows were joined by position."
        members.findings.append(Finding("by_position", message, "Add the ids, to be sure."))
    return joining.reorder(y, joining.row_order(rows, wanted, may_have_more=True))


def _truth_values(table: RawTable, names: list[str], members: MemberPredictions) -> Array:
    """One column of labels or values, or one column of 0 and 1 for each of the members' classes."""
    if len(names) == 1:
        return layout.column_values(table, names)
    if not all(table.is_numeric(n) and np.isin(table.numbers(n), (0, 1)).all() for n in names):
        raise _ambiguous_truth(table.path, names)
    indicators = layout.column_values(table, names)
    if not table.named:
        return indicators
    labels = [layout.class_name(name) for name in names]
    if members.classes is None or members.classes == [*map(str, range(len(names)))]:
        members.classes = labels if np.ndim(members.predictions[0]) == 2 else None
        return indicators
    return joining.align_classes(indicators, labels, members.classes, table.path)


def _ambiguous_truth(path: Path, names: list[str]) -> InputError:
    cause = f"{path} holds {format_list(names, 8)}, and which is the truth is unclear."
    return InputError(cause, f"Name it with {option('target')}.")


def _named_classes(members: MemberPredictions, y: Any) -> Sequence[Label] | None:
    """The classes that the files name, where their names are more than positions."""
    if members.classes is None or members.classes == [*map(str, range(len(members.classes)))]:
        return None
    true = _true_classes(y)
    return _restore_integers([_match_label(name, true) for name in members.classes])


def _classes_of_single_score(
    members: MemberPredictions, y: Any, positive: Label | None
) -> list[Any] | None:
    """The two classes, if each member's one score is named for one of them. That one is last."""
    if not members.score_names or np.asarray(members.predictions[0]).dtype.kind != "f":
        return None
    known = _true_classes(y)
    if y is None and positive is not None:
        known = (positive, other_class_name(positive))
    scored = [_match_label(name, known) for name in members.score_names]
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


def _match_label(name: str, labels: Sequence[Any]) -> Any:
    """The label that a header stands for. Headers are often written in another letter case."""
    wanted = normalise_name(label_key(name))
    near = [label for label in labels if normalise_name(label_key(label)) == wanted]
    return near[0] if len(near) == 1 else name


def _restore_integers(names: list[Any]) -> list[Any]:
    """Integers where every name is exactly one, and otherwise the names as they are."""
    texts = [str(name) for name in names]
    exact = all(t.removeprefix("-").isdecimal() and len(t) < 19 and str(int(t)) == t for t in texts)
    return [int(text) for text in texts] if exact else names
