"""Read an old and a new model's saved predictions, with the truth and the groups of their rows."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from seedwise.core.decisions import Scoring
from seedwise.core.errors import InputError
from seedwise.core.labels import label_positions
from seedwise.core.pool import Pool
from seedwise.core.types import Array
from seedwise.display.options import option
from seedwise.io.predictions.arrays import open_source
from seedwise.io.predictions.joining import match_id_columns, reorder, row_order
from seedwise.io.predictions.members import ColumnOptions, MemberPredictions, extract_members
from seedwise.io.predictions.read import extract_truth, make_pool
from seedwise.io.tables.files import Reader
from seedwise.io.tables.raw import RawTable

_DECISION_COLUMN = "prediction"


def read_pair(
    paths: Sequence[Path], options: ColumnOptions, reader: Reader, at_threshold: bool
) -> tuple[MemberPredictions, list[RawTable]]:
    """Read the two members. Also return those of their files that are tables.

    If both files have a column of decisions, it is used in place of their scores, because each
    model may have had its own threshold.
    """
    sources = [open_source(path, reader) for path in paths]
    tables = [source for source in sources if isinstance(source, RawTable)]
    with_decisions = [table for table in tables if table.match(_DECISION_COLUMN)]
    if len(with_decisions) == len(sources) and not (options.columns or at_threshold):
        options = ColumnOptions(options.truth, options.id, [_DECISION_COLUMN])
    members = extract_members(sources, options)
    members.names = ["old", "new"]
    return members, tables


def with_probabilities(
    pair: Pool, tables: Sequence[RawTable], options: ColumnOptions
) -> tuple[Pool, Array | None]:
    """For files as ``predict`` writes them: their probabilities, and the decisions of ``pair``.

    Any other pair is returned as it is, with no decisions.
    """
    with_scores = [table for table in tables if any(n.startswith("p_") for n in table.names)]
    if pair.kind != "labels" or options.columns or len(with_scores) < len(pair):
        return pair, None
    members = extract_members(tables, ColumnOptions(options.truth, options.id, ["p_*"]))
    members.names = [*pair.members]
    scoring = Scoring(None, pair.positive, pair.metric)
    scores = make_pool(members, pair.y, "probabilities", None, scoring, first_row=1)
    columns = label_positions(np.array(pair.classes, object), scores.classes)
    return scores, columns[pair.decisions()]


def truth_and_groups(
    members: MemberPredictions,
    tables: Sequence[RawTable],
    truth: Path | None,
    target: str | None,
    by: str | None,
    id: str | bool | None,
    reader: Reader,
) -> tuple[Array | None, Array | None]:
    """The truth from its file, and the ``by`` column from the first table that has it."""
    opened = {table.path: table for table in tables}
    source = None if truth is None else opened.get(truth) or open_source(truth, reader)
    y = members.truth if source is None else extract_truth(source, members, id, target, by)
    if by is None:
        return y, None
    if isinstance(source, RawTable):
        tables = [*tables, source]
    if not tables:
        raise InputError(f"No table has the column {by!r}.", f"Give one as {option('data')}.")
    table = next((table for table in tables if table.match(by)), tables[0])
    name = table.find(by)
    rows, wanted = match_id_columns(table, [members.rows, *members.other_ids], id, [name])
    return y, reorder(table.text(name), row_order(rows, wanted, may_have_more=True))
