"""The ``seedwise flips`` command."""

from functools import partial
from pathlib import Path
from typing import Annotated, cast

from typer import Argument, Exit, Option

from seedwise.cli import options
from seedwise.cli.saved import ReadOptions
from seedwise.cli.sharing import sharing
from seedwise.core.errors import InputError

FAILED_GATE = 1


@sharing(ReadOptions)
def flips(
    given: ReadOptions,
    old: Annotated[
        Path, Argument(help="The model in service: its predictions, or its run folder.")
    ],
    new: Annotated[Path, Argument(help="The new model, in the same form.")],
    data: Annotated[
        Path | None, Option(help="The rows to score two runs on, or a table for --truth and --by.")
    ] = None,
    *,
    by: Annotated[str | None, Option(help="A column to split the flips by.")] = None,
    max_rate: Annotated[
        float | None, Option(min=0, max=1, help="Exit with 1 if a larger share of decisions flips.")
    ] = None,
    noise: Annotated[
        float | None, Option(min=0, help="The mean flip rate between reruns. Runs know their own.")
    ] = None,
    out: Annotated[Path | None, Option(help="A CSV or Parquet file for the flipped rows.")] = None,
    allow_pickle: options.AllowPickle = False,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Count the decisions that a new model changes, and gate a release on them."""
    from seedwise.core.decisions import Scoring
    from seedwise.core.types import Kind
    from seedwise.display.terminal import print_result, print_text
    from seedwise.io.atomic import check_free
    from seedwise.io.predictions.members import ColumnOptions
    from seedwise.io.predictions.pairs import read_pair, truth_and_groups
    from seedwise.io.predictions.read import make_pool
    from seedwise.io.runs import load_run
    from seedwise.io.tables.files import read_table, write_table
    from seedwise.measure.flips import flips_of
    from seedwise.measure.grids import flips_grids

    if out is not None:
        check_free(out, overwrite)
    reader = partial(read_table, decimal=given.decimal, sheet=given.sheet, encoding=given.encoding)
    tables = [] if data is None else [reader(data)]
    truth, target, id_column = given.truth, given.target, given.id_column
    source = None
    if truth is not None and Path(truth).is_file():
        source, truth = Path(truth), None
    elif truth is not None and tables and (old.is_dir() or tables[0].match(truth)):
        source, target, truth = data, truth, None

    if old.is_dir() or new.is_dir():
        from seedwise.workflows.release import rows_to_join, run_flips

        runs = [load_run(folder, allow_pickle) for folder in (old, new)]
        if not tables:
            raise InputError("Two runs need rows to be compared on.", "Give a table as --data.")
        rows = rows_to_join(tables[0], runs[1], id_column)
        join = False if source == data else id_column
        y = truth_and_groups(rows, tables, source, target, None, join, reader)[0]
        groups = None if by is None else tables[0].text(tables[0].find(by))
        result = run_flips(runs, tables[0], rows.rows.ids, y, groups, given.threshold, noise)
    else:
        request = ColumnOptions(truth, id_column, given.columns or ())
        pair, own = read_pair([old, new], request, reader, given.threshold is not None)
        y, groups = truth_and_groups(pair, [*tables, *own], source, target, by, id_column, reader)
        kind, scoring = cast(Kind | None, given.kind), Scoring(given.threshold, given.positive)
        pool = make_pool(pair, y, kind, given.class_names, scoring, first_row=1)
        result = flips_of(pool, noise, groups)

    if max_rate is not None and result.rate is None:
        raise InputError("Regression values have no flips to gate.", "Give a --threshold.")
    if out is not None:
        write_table(result.rows.to_frame(), out)
    print_result(result, as_json, [f"Wrote {out}."] if out else [], flips_grids(result))
    if max_rate is not None and result.rate is not None and result.rate > max_rate:
        print_text(f"Failed: {result.rate:.4g} is above --max-rate {max_rate:g}.", stderr=True)
        raise Exit(FAILED_GATE)
