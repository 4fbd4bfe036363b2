"""Extract the members' predictions from opened files, with their rows and classes aligned."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.labels import label_key, normalise_name
from seedwise.core.results import Finding
from seedwise.core.types import Array
from seedwise.display.options import option
from seedwise.display.text import format_list
from seedwise.io.predictions import joining, layout
from seedwise.io.predictions.arrays import ArrayFile, Source
from seedwise.io.predictions.discover import member_names
from seedwise.io.predictions.joining import RowIndex, reorder
from seedwise.io.tables.raw import RawTable, is_unnamed


@dataclass(frozen=True)
class ColumnOptions:
    """The columns or arrays that the user named as the truth, the ids and the predictions."""

    truth: str | None
    id: str | bool | None
    columns: Sequence[str]


@dataclass
class MemberPredictions:
    """Everything that the files of predictions hold.

    Attributes:
        same_order: Whether all files list their rows in the same order.
        truth: The values of the truth column, if the user named one.
        score_names: The classes that single columns of scores are named for, such as ``bad`` in
            ``p_bad``.
        other_ids: If ``rows`` has no real ids, the columns by which a truth file could be joined.
    """

    names: Sequence[str] | None
    predictions: Array | list[Array]
    rows: RowIndex
    classes: list[str] | None = None
    same_order: bool = True
    truth: Array | None = None
    score_names: Sequence[str] = ()
    findings: list[Finding] = field(default_factory=list)
    other_ids: Sequence[RowIndex] = ()


def extract_members(sources: Sequence[Source], options: ColumnOptions) -> MemberPredictions:
    """Several files are one member each. A single file has a column or an array slice for each."""
    if len(sources) > 1:
        return _member_per_file(sources, options)
    if isinstance(sources[0], RawTable):
        return _member_per_column(sources[0], options)
    return _member_per_slice(sources[0], options)


def _member_per_column(table: RawTable, options: ColumnOptions) -> MemberPredictions:
    truth = [] if options.truth is None else [table.find(options.truth)]
    id_name = layout.id_column(table, options.id, truth, alone=True)
    names = layout.match_columns(table, options.columns)
    names = names or layout.other_columns(table, [id_name, *truth])
    if len(names) < 2 or layout.sums_to_one(table, [n for n in names if n != "prediction"]):
        raise _only_one_member(table)
    values = [layout.column_values(table, [name]) for name in names]
    text = [name for name, column in zip(names, values, strict=True) if column.dtype.kind == "U"]
    columns_option = option("columns", flag="column")
    if text and any(column.dtype.kind == "f" for column in values):
        cause = f"In {table.path}, {format_list(text)} holds text and other columns hold numbers."
        raise InputError(cause, f"Name the members' columns with {columns_option}.")
    members = MemberPredictions(names, values, RowIndex.of(table, id_name))
    members.other_ids = _other_ids(table, members.rows, names)
    members.truth = layout.column_values(table, truth) if truth else None
    if not options.columns:
        listed = format_list(names, 12)
        message = f"Each column of {table.path.name} was read as a member: {listed}."
        advice = (
            f"Name the truth with {option('truth')}, and leave out ready-made ensembles with "
            f"{columns_option}."
        )
        members.findings.append(Finding("wide_table", message, advice))
    return members


def _member_per_slice(file: ArrayFile, options: ColumnOptions) -> MemberPredictions:
    arrays = _prediction_arrays(file, options)
    given = file.first("members", "runs")
    names: Sequence[str] | None = None if given is None else given.tolist()
    predictions: Array | list[Array]
    if len(arrays) > 1:
        names, predictions = list(arrays), list(arrays.values())
        shape = (len(arrays), *predictions[0].shape)
    else:
        predictions = next(iter(arrays.values()))
        shape = np.shape(predictions)
        if len(shape) < 2 or (len(shape) == 2 and names is None and shape[0] >= shape[1]):
            raise _only_one_member(file)
    rows = RowIndex(file.path, shape[1], file.ids(options.id))
    members = MemberPredictions(names, predictions, rows, _class_names(file, shape[2:]))
    if options.truth is not None:
        members.truth = file.select([options.truth])[options.truth]
    return members


def _member_per_file(sources: Sequence[Source], options: ColumnOptions) -> MemberPredictions:
    indexes = [_row_index(source, options) for source in sources]
    orders = joining.row_orders(indexes)
    tables = {i: source for i, source in enumerate(sources) if isinstance(source, RawTable)}
    if options.id is None and len(tables) == len(sources) and not indexes[0].named:
        skip = layout.match_columns(tables[0], options.columns) + _truth_column(tables[0], options)
        if name := joining.find_shuffled_ids([*tables.values()], orders, skip):
            return _member_per_file(sources, replace(options, id=name))
    members = MemberPredictions(member_names([source.path for source in sources]), [], indexes[0])
    members.same_order = all(order is None for order in orders)

    if options.columns or not tables:
        chosen = [layout.match_columns(table, options.columns) for table in tables.values()]
    else:
        aligned = [t if (order := orders[i]) is None else t.take(order) for i, t in tables.items()]
        candidates = [
            layout.other_columns(table, [indexes[i].column, *_truth_column(table, options)])
            for i, table in tables.items()
        ]
        chosen, members.findings = layout.prediction_columns(aligned, candidates)
    columns = dict(zip(tables, chosen, strict=True))
    if 0 in tables:
        members.other_ids = _other_ids(tables[0], indexes[0], columns[0])

    parts, headers, truths = [], [], []
    for i, (source, order) in enumerate(zip(sources, orders, strict=True)):
        if isinstance(source, RawTable):
            values, truth = layout.column_values(source, columns[i]), _truth_column(source, options)
            y = layout.column_values(source, truth) if truth else None
            header = [layout.class_name(name) for name in columns[i]] if source.named else None
        else:
            values, y = _only_array(source, options), source.first(options.truth or "")
            header = _class_names(source, values.shape[1:])
        parts.append(reorder(values, order))
        headers.append(header)
        if y is not None:
            truths.append((source, reorder(y, order)))
    members.truth = _common_truth(truths, sources[0], options)
    members.predictions = _align_classes(parts, headers, sources, members)
    return members


def _row_index(source: Source, options: ColumnOptions) -> RowIndex:
    if isinstance(source, ArrayFile):
        count = len(np.atleast_1d(_only_array(source, options)))
        return RowIndex(source.path, count, source.ids(options.id))
    skip = _truth_column(source, options)
    return RowIndex.of(source, layout.id_column(source, options.id, skip, alone=False))


def _truth_column(table: RawTable, options: ColumnOptions) -> list[str]:
    """The name of the table's truth column in a list, which is empty if it has none."""
    name = options.truth and table.match(options.truth)
    return [name] if name else []


def _other_ids(table: RawTable, rows: RowIndex, predictions: Sequence[str]) -> list[RowIndex]:
    names = [] if rows.named else [n for n in table.names if n not in predictions]
    return [RowIndex.of(table, n) for n in names if not is_unnamed(n) and table.is_unique(n)]


def _align_classes(
    parts: list[Array],
    headers: Sequence[list[str] | None],
    sources: Sequence[Source],
    members: MemberPredictions,
) -> list[Array]:
    """Give every member a column for each class in any header. Record them in ``members``."""
    named = [header for header in headers if header]
    if not named or any(part.ndim != 2 for part in parts):
        members.score_names = sorted({header[0] for header in named})
        return parts
    classes = max(named, key=len).copy()
    known = {*map(label_key, classes), *map(normalise_name, classes)}
    for header, source in zip(headers, sources, strict=True):
        new = [n for n in header or () if known.isdisjoint([label_key(n), normalise_name(n)])]
        if new and new == header:
            raise joining.class_mismatch(source.path, new, classes)
        classes += new
        known |= {*map(label_key, new)}
    members.classes = classes
    return [
        joining.align_classes(part, header, classes, source.path) if header else part
        for part, header, source in zip(parts, headers, sources, strict=True)
    ]


def _common_truth(
    truths: Sequence[tuple[Source, Array]], first: Source, options: ColumnOptions
) -> Array | None:
    """The truth column, which must be the same in every file that has it."""
    if options.truth is not None and not truths:
        cause = f"{options.truth!r} is neither a file nor a column of {first.path}."
        raise InputError(cause, "Give the file or the column that holds the truth.")
    for source, y in truths[1:]:
        if not np.array_equal(y, truths[0][1]):
            raise InputError(
                f"{source.path} and {truths[0][0].path} differ in {options.truth!r}.",
                "The truth must be the same in every file: check that they list the same rows.",
            )
    return truths[0][1] if truths else None


def _prediction_arrays(file: ArrayFile, options: ColumnOptions) -> dict[str, Array]:
    return file.select(options.columns) or file.guess_main(options.truth, options.id)


def _only_array(file: ArrayFile, options: ColumnOptions) -> Array:
    arrays = _prediction_arrays(file, options)
    if len(arrays) > 1:
        raise file.ambiguity_error(arrays)
    return next(iter(arrays.values()))


def _class_names(file: ArrayFile, width: tuple[int, ...]) -> list[str] | None:
    """The file's class names, if it has one for each column."""
    names = file.first("classes", "class_names", "labels")
    if names is None or len(width) != 1 or names.shape != width:
        return None
    return [str(name) for name in names.tolist()]


def _only_one_member(source: Source) -> InputError:
    return InputError(
        f"{source.path} holds only one member's predictions.",
        "Stability is measured between runs: give two or more files, or one column for each run.",
    )
