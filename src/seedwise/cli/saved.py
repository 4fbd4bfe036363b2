"""The options by which ``report`` and ``select`` read saved predictions."""

from typing import TYPE_CHECKING, cast

from seedwise.cli import options
from seedwise.cli.sharing import sharing

if TYPE_CHECKING:
    from seedwise.core.pool import Pool


def _read(
    files: options.Files,
    *,
    truth: options.Truth = None,
    kind: options.Kind = None,
    classes: options.Classes = None,
    id: options.Id = None,
    by_position: options.ByPosition = False,
    columns: options.Columns = None,
    target: options.TruthColumn = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    threshold: options.Threshold = None,
    positive: options.Positive = None,
    metric: options.Metric = None,
) -> "Pool":
    from seedwise.core.types import Kind
    from seedwise.io.predictions.read import read

    return read(
        files,
        truth,
        kind=cast(Kind | None, kind),
        classes=options.split(classes),
        id=False if by_position else id,
        columns=columns or (),
        target=target,
        decimal=decimal,
        sheet=sheet,
        threshold=threshold,
        positive=positive,
        metric=metric,
    )


reads_predictions = sharing(_read)
