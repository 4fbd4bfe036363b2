"""Take the members' predictions out of opened files, with their rows and classes lined up."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.labels import label_key
from seedwise.core.results import Finding
from seedwise.core.types import Array
from seedwise.display.text import format_list
from seedwise.io.predictions import layout
from seedwise.io.predictions.arrays import Bundle
from seedwise.io.predictions.discover import member_names
from seedwise.io.predictions.joining import RowIndex, by_class, row_orders, shuffled_column
from seedwise.io.tables.raw import RawTable, is_unnamed, normalise_name


@dataclass(frozen=True)
class ColumnOptions:
    """What the user said about the files' columns."""

    truth: str | None
    id: str | bool | None
    columns: Sequence[str]


@dataclass
class MemberPredictions:
    """Everything that the files of predictions hold.

    Attributes:
        in_one_order: Whether all files list their rows alike, so that a position means one row.
        spare_ids: Where ``rows`` has no named ids, the columns that another file may be joined by.
        truth: The column that the request named, if it named one.
        scored: What single columns of scores are named for, as ``bad`` in ``p_bad``.
    """

    names: Sequence[str] | None
    predictions: Array | list[Array]
    rows: RowIndex
    classes: list[str] | None = None
    in_one_order: bool = True
    truth: Array | None = None
    scored: Sequence[str] = ()
    findings: list[Finding] = field(default_factory=list)
    spare_ids: Sequence[RowIndex] = ()


def members_of(sources: Sequence[RawTable | Bundle], request: ColumnOptions) -> MemberPredictions:
    if len(sources) > 1:
        return _one_a_file(sources, request)
    if isinstance(sources[0], RawTable):
        return _one_a_column(sources[0], request)
    return _all_in_one_array(sources[0], request)


def column_values(sheet: RawTable, names: Sequence[str]) -> Array:
    """One column as labels or numbers, or several as rows of numbers. A gap is an error."""
    for name in names:
        if (gaps := sheet.gaps(name)).any():
            raise sheet.bad_cell(name, gaps, "is a gap (NaN)", "Fill it in, or drop that row.")
    if len(names) > 1:
        return np.column_stack([sheet.numbers(name) for name in names])
    sheet.refuse_stray_text(names[0], "Correct it.")
    return sheet.labels(names[0])


def _one_a_column(sheet: RawTable, request: ColumnOptions) -> MemberPredictions:
    truth = None if request.truth is None else sheet.find(request.truth)
    id_name = layout.id_column(sheet, request.id, [truth] if truth else [], alone=True)
    names = layout.matching(sheet, request.columns) or layout.other_columns(sheet, [id_name, truth])
    one_member = [name for name in names if name != "prediction"]
    if len(names) < 2 or layout.sums_to_one(sheet, one_member):
        raise _one_member(sheet)
    values = [column_values(sheet, [name]) for name in names]
    text = [name for name, column in zip(names, values, strict=True) if column.dtype.kind == "U"]
    if text and any(column.dtype.kind == "f" for column in values):
        raise InputError(
            f"In {sheet.path}, {format_list(text)} holds text and other columns hold numbers.",
            "Name the members' columns with columns (--column).",
        )
    members = MemberPredictions(names, values, RowIndex.of(sheet, id_name))
    members.spare_ids = _spare_ids(sheet, members.rows, names)
    members.truth = column_values(sheet, [truth]) if truth else None
    if not request.columns:
        message = (
            f"Each column of {sheet.path.name} was read as a member: {format_list(names, 12)}."
        )
        advice = "Name the truth with --truth, and leave out ready-made ensembles with --column."
        members.findings.append(Finding("wide_table", message, advice))
    return members


def _all_in_one_array(bundle: Bundle, request: ColumnOptions) -> MemberPredictions:
    arrays = _arrays(bundle, request)
    given = bundle.first("members", "runs")
    names: Sequence[str] | None = None if given is None else given.tolist()
    predictions: Array | list[Array]
    if len(arrays) > 1:
        names, predictions = list(arrays), list(arrays.values())
        shape = (len(arrays), *predictions[0].shape)
    else:
        predictions = next(iter(arrays.values()))
        shape = np.shape(predictions)
        if len(shape) < 2 or (len(shape) == 2 and names is None and shape[0] >= shape[1]):
            raise _one_member(bundle)
    rows = RowIndex(bundle.path, shape[1], bundle.ids(request.id))
    members = MemberPredictions(names, predictions, rows, _class_names(bundle, shape[2:]))
    if request.truth is not None:
        members.truth = bundle.named([request.truth])[request.truth]
    return members


def _one_a_file(sources: Sequence[RawTable | Bundle], request: ColumnOptions) -> MemberPredictions:
    skipped: dict[int, list[str | None]] = {}
    files = []
    for i, source in enumerate(sources):
        if isinstance(source, Bundle):
            count = len(np.atleast_1d(_only_array(source, request)))
            files.append(RowIndex(source.path, count, source.ids(request.id)))
            continue
        truth = source.match(request.truth) if request.truth else None
        id_name = layout.id_column(source, request.id, [truth] if truth else [], alone=False)
        skipped[i] = [id_name, truth]
        files.append(RowIndex.of(source, id_name))
    orders = row_orders(files)
    sheets = {i: s for i, s in enumerate(sources) if isinstance(s, RawTable)}
    if request.id is None and len(sheets) == len(sources) and not files[0].named:
        taken = [*layout.matching(sheets[0], request.columns), *filter(None, skipped[0][1:])]
        if name := shuffled_column([*sheets.values()], orders, taken):
            return _one_a_file(sources, replace(request, id=name))
    members = MemberPredictions(member_names([source.path for source in sources]), [], files[0])
    members.in_one_order = all(order is None for order in orders)

    chosen = dict(zip(sheets, _columns(sheets, orders, skipped, request, members), strict=True))
    if 0 in sheets:
        members.spare_ids = _spare_ids(sheets[0], files[0], chosen[0])
    parts, headers, truths = [], [], []
    for i, (source, order) in enumerate(zip(sources, orders, strict=True)):
        if isinstance(source, RawTable):
            values, truth_name = column_values(source, chosen[i]), skipped[i][1]
            answers = column_values(source, [truth_name]) if truth_name else None
            header = [layout.class_name(name) for name in chosen[i]] if source.named else None
        else:
            values, answers = _only_array(source, request), source.first(request.truth or "")
            header = _class_names(source, values.shape[1:])
        parts.append(values if order is None else values[order])
        headers.append(header)
        if answers is not None:
            truths.append((source, answers if order is None else answers[order]))
    members.truth = _agreed_truth(truths, sources[0], request)
    members.predictions = _line_classes_up(parts, headers, sources, members)
    return members


def _spare_ids(sheet: RawTable, rows: RowIndex, predictions: Sequence[str]) -> list[RowIndex]:
    left = [] if rows.named else [n for n in sheet.names if n not in predictions]
    return [
        RowIndex.of(sheet, name) for name in left if not is_unnamed(name) and sheet.is_unique(name)
    ]


def _columns(
    sheets: dict[int, RawTable],
    orders: Sequence[Array | None],
    skipped: dict[int, list[str | None]],
    request: ColumnOptions,
    members: MemberPredictions,
) -> list[list[str]]:
    if request.columns or not sheets:
        return [layout.matching(sheet, request.columns) for sheet in sheets.values()]
    lined_up = [s if (order := orders[i]) is None else s.take(order) for i, s in sheets.items()]
    candidates = [layout.other_columns(sheet, skipped[i]) for i, sheet in sheets.items()]
    chosen, findings = layout.prediction_columns(lined_up, candidates)
    members.findings += findings
    return chosen


def _line_classes_up(
    parts: list[Array],
    headers: Sequence[list[str] | None],
    sources: Sequence[RawTable | Bundle],
    members: MemberPredictions,
) -> list[Array]:
    named = [header for header in headers if header]
    if not named or any(part.ndim != 2 for part in parts):
        members.scored = sorted({header[0] for header in named})
        return parts
    classes = max(named, key=len).copy()
    known = {*map(label_key, classes), *map(normalise_name, classes)}
    for header, source in zip(headers, sources, strict=True):
        new = [
            name
            for name in header or ()
            if known.isdisjoint([label_key(name), normalise_name(name)])
        ]
        if new and new == header:
            raise InputError(
                f"{source.path} has the classes {format_list(new)}, but others have "
                f"{format_list(classes)}.",
                "Name the class columns alike in every file.",
            )
        classes += new
        known |= {*map(label_key, new)}
    members.classes = classes
    triples = zip(parts, headers, sources, strict=True)
    return [
        by_class(part, header, classes, s.path) if header else part for part, header, s in triples
    ]


def _agreed_truth(
    truths: Sequence[tuple[RawTable | Bundle, Array]],
    first: RawTable | Bundle,
    request: ColumnOptions,
) -> Array | None:
    if request.truth is not None and not truths:
        raise InputError(
            f"{request.truth!r} is neither a file nor a column of {first.path}.",
            "Give the file or the column that holds the true answers.",
        )
    for source, answers in truths[1:]:
        if not np.array_equal(answers, truths[0][1]):
            raise InputError(
                f"{source.path} and {truths[0][0].path} differ in {request.truth!r}.",
                "The truth must be the same in every file: check that they list the same rows.",
            )
    return truths[0][1] if truths else None


def _arrays(bundle: Bundle, request: ColumnOptions) -> dict[str, Array]:
    return bundle.named(request.columns) or bundle.main(request.truth, request.id)


def _only_array(bundle: Bundle, request: ColumnOptions) -> Array:
    arrays = _arrays(bundle, request)
    if len(arrays) > 1:
        raise InputError(
            f"{bundle.path} holds the arrays {format_list(arrays)}.",
            "Name the one with the predictions, with columns (--column).",
        )
    return next(iter(arrays.values()))


def _class_names(bundle: Bundle, width: tuple[int, ...]) -> list[str] | None:
    names = bundle.first("classes", "class_names", "labels")
    fits = names is not None and len(width) == 1 and names.shape == width
    return [str(name) for name in names.tolist()] if names is not None and fits else None


def _one_member(source: RawTable | Bundle) -> InputError:
    return InputError(
        f"{source.path} holds only one member's predictions.",
        "Stability is measured between runs: give two or more files, or one column for each run.",
    )
