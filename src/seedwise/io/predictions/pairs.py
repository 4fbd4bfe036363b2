"""An old and a new model's saved predictions, with the truth and the groups of their rows."""

from collections.abc import Sequence
from pathlib import Path

from seedwise.core.errors import InputError
from seedwise.core.types import Array
from seedwise.io.predictions.joining import paired, row_order
from seedwise.io.predictions.members import ColumnOptions, MemberPredictions, members_of
from seedwise.io.predictions.read import open_source, truth_from
from seedwise.io.tables.files import Reader
from seedwise.io.tables.raw import RawTable

DECIDED = "prediction"


def read_pair(
    paths: Sequence[Path], request: ColumnOptions, reader: Reader, at_threshold: bool
) -> tuple[MemberPredictions, list[RawTable]]:
    """The two members, and those of their files that are tables.

    Files that say what was decided are taken at their word: their models may have had a threshold.
    """
    sources = [open_source(path, reader) for path in paths]
    sheets = [source for source in sources if isinstance(source, RawTable)]
    decided = len(sheets) == len(sources) and all(sheet.match(DECIDED) for sheet in sheets)
    if decided and not (request.columns or at_threshold):
        request = ColumnOptions(request.truth, request.id, [DECIDED])
    members = members_of(sources, request)
    members.names = ["old", "new"]
    return members, sheets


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
    opened = {sheet.path: sheet for sheet in tables}
    source = None if truth is None else opened.get(truth) or open_source(truth, reader)
    y = members.truth if source is None else truth_from(source, members, id, target, by)
    if by is None:
        return y, None
    tables = [*tables, *([source] if isinstance(source, RawTable) else [])]
    sheet = next((sheet for sheet in tables if sheet.match(by)), None)
    if sheet is None:
        if tables:
            tables[0].find(by)
        raise InputError(f"No table has the column {by!r}.", "Give one that has it as --data.")
    name = sheet.find(by)
    order = row_order(
        *paired(sheet, [members.rows, *members.spare_ids], id, [name]), may_have_more=True
    )
    return y, sheet.text(name) if order is None else sheet.text(name)[order]
