"""The options by which ``report``, ``select`` and ``flips`` read saved predictions."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Argument, Option

from seedwise.cli import options
from seedwise.cli.options import reading
from seedwise.cli.sharing import sharing

if TYPE_CHECKING:
    from seedwise.core.pool import Pool
    from seedwise.core.types import Kind


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What the user says about files of predictions. Each field is an option of the command."""

    truth: Annotated[str | None, Option(help="The file, or the column, of true targets.")] = None
    kind: Annotated[str | None, reading("probabilities, logits, labels, multilabel or values.")] = (
        None
    )
    classes: Annotated[str | None, reading("The class of each column, separated by commas.")] = None
    id: Annotated[str | None, reading("The column that names the rows.")] = None
    by_position: Annotated[bool, reading("Join rows by position, not id.", "--by-position")] = False
    columns: Annotated[
        list[str] | None, reading("A column of predictions; repeat, or use *.", "--column")
    ] = None
    target: Annotated[str | None, reading("The column to take from the truth file.")] = None
    decimal: options.Decimal = None
    sheet: options.Sheet = None
    encoding: options.Encoding = None
    threshold: options.Threshold = None
    positive: options.Positive = None

    @property
    def class_names(self) -> list[str] | None:
        return None if self.classes is None else [name.strip() for name in self.classes.split(",")]

    @property
    def id_column(self) -> str | bool | None:
        return False if self.by_position else self.id


@sharing(ReadOptions)
def _read(
    given: ReadOptions,
    files: Annotated[
        list[Path],
        Argument(help="Saved predictions: files, patterns, a folder, a pool or a run folder."),
    ],
    *,
    metric: options.Metric = None,
) -> "Pool":
    from seedwise.io.predictions.read import read

    return read(
        files,
        given.truth,
        kind=cast("Kind | None", given.kind),
        classes=given.class_names,
        id=given.id_column,
        columns=given.columns or (),
        target=given.target,
        decimal=given.decimal,
        sheet=given.sheet,
        encoding=given.encoding,
        threshold=given.threshold,
        positive=given.positive,
        metric=metric,
    )


reads_predictions = sharing(_read)
