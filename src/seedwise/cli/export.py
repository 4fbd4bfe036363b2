"""The ``seedwise export`` command."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from seedwise.cli import options


def export(
    run: Annotated[Path, Argument(help="A folder written by seedwise fit.")],
    format: Annotated[str, Option(help="native, onnx or mlflow.")],
    out: Annotated[Path, Option(help="The file to write, or for mlflow the folder.")],
    data: Annotated[Path | None, Option(help="Rows of your own to check it on too.")] = None,
    without_threshold: Annotated[
        bool, Option("--without-threshold", help="Leave the decision threshold out.")
    ] = False,
    overwrite: options.Overwrite = False,
    allow_pickle: options.AllowPickle = False,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    as_json: options.Json = False,
) -> None:
    """Write a run's model for another runtime, and check it there against predict."""
    from seedwise.display.terminal import print_result
    from seedwise.io.atomic import reserve_file
    from seedwise.io.runs import load_run
    from seedwise.io.tables.files import read_table
    from seedwise.workflows.export import export_run

    marker = "MLmodel" if format == "mlflow" else None
    with reserve_file(out, overwrite, marker), redirect_stdout(sys.stderr):
        saved = load_run(run, allow_pickle, with_rows=False)
        rows = None if data is None else read_table(data, decimal, sheet, encoding)
        result = export_run(saved, format, out, rows, keep_threshold=not without_threshold)
    print_result(result, as_json, [f"Wrote {out}."])
