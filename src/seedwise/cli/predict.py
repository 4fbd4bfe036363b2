"""The ``seedwise predict`` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from seedwise.cli import options


def predict(
    run: Annotated[Path, Argument(help="A folder written by seedwise fit.")],
    data: Annotated[Path, Argument(help="The rows to score: CSV, xlsx or Parquet.")],
    out: Annotated[Path, Option(help="The CSV or Parquet file to write.")],
    overwrite: options.Overwrite = False,
    accept: options.Accept = None,
    allow_pickle: options.AllowPickle = False,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    as_json: options.Json = False,
) -> None:
    """Score new rows with a run's model, matching columns by name.

    Rows that are plainly unlike the training rows are refused, and lesser drift is named.
    """
    from seedwise.display.terminal import print_result
    from seedwise.io.atomic import reserve_file
    from seedwise.io.runs import load_run
    from seedwise.io.tables.blocks import TableFile
    from seedwise.workflows.predict import predict_table

    with reserve_file(out, overwrite):
        saved = load_run(run, allow_pickle, with_rows=False)
        source = TableFile(data, decimal, sheet, encoding)
        scored = predict_table(saved, source, out, accept or ())
    print_result(scored, as_json, [f"Wrote {out}."])
