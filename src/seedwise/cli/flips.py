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
        Path, Argument(help="The model in service: its predictions, run folder or model file.")
    ],
    new: Annotated[Path, Argument(help="The new model, in the same form.")],
    data: Annotated[
        Path | None,
        Option(help="The rows to score two models on, or a table for --truth and --by."),
    ] = None,
    *,
    by: Annotated[str | None, Option(help="A column to split the flips by.")] = None,
    max_rate: Annotated[
        float | None, Option(min=0, max=1, help="Exit with 1 if a larger share of decisions flips.")
    ] = None,
    max_drop: Annotated[
        float | None, Option(min=0, help="Exit with 1 if the score falls by measurably more.")
    ] = None,
    tolerance: Annotated[
        str | None, Option(help="For regression, count the moves of over this much, such as 5%.")
    ] = None,
    metric: options.Metric = None,
    noise: Annotated[
        float | None, Option(min=0, help="The mean flip rate between reruns. Runs know their own.")
    ] = None,
    out: Annotated[Path | None, Option(help="A CSV or Parquet file for the flipped rows.")] = None,
    offset: Annotated[
        str | None, Option(help="The column that a model file adds to its margin, or none.")
    ] = None,
    accept: options.Accept = None,
    allow_pickle: options.AllowPickle = False,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Count the decisions that a new model changes, and gate a release on them."""
    from seedwise.core.decisions import Scoring
    from seedwise.core.types import Kind
    from seedwise.display.terminal import print_result, print_text
    from seedwise.io.atomic import check_free
    from seedwise.io.model_files import model_format
    from seedwise.io.predictions.members import ColumnOptions
    from seedwise.io.predictions.pairs import read_pair, truth_and_groups, with_probabilities
    from seedwise.io.predictions.read import make_pool
    from seedwise.io.tables.blocks import TableFile
    from seedwise.io.tables.files import read_table
    from seedwise.io.tables.writing import write_table
    from seedwise.measure.flips import flips_of
    from seedwise.measure.gate import Limits
    from seedwise.measure.grids import flips_grids
    from seedwise.measure.noise import Noise

    if out is not None:
        check_free(out, overwrite)
    reader = partial(read_table, decimal=given.decimal, sheet=given.sheet, encoding=given.encoding)
    table = TableFile(data, given.decimal, given.sheet, given.encoding) if data else None
    compares_models = any(path.is_dir() or model_format(path) for path in (old, new))
    truth, target, id_column = given.truth, given.target, given.id_column
    scoring, limits = Scoring(given.threshold, given.positive, metric), Limits(max_rate, max_drop)
    fraction = None if tolerance is None else _parse_tolerance(tolerance)
    baseline: Noise | float | None = noise
    source = decisions = None
    if truth is not None and Path(truth).is_file():
        source, truth = Path(truth), None
    elif truth is not None and table and (compares_models or table.head.match(truth)):
        source, target, truth = data, truth, None

    if compares_models:
        from seedwise.workflows.native_runs import load_model
        from seedwise.workflows.release import pool_of, score_pair

        models = [load_model(path, allow_pickle) for path in (old, new)]
        if table is None:
            raise InputError("Two models need rows to be compared on.", "Give a table as --data.")
        own_truth = table.head.find(target) if source == data and target else None
        columns = [table.head.find(name) for name in (by, given.id) if name]
        pair = score_pair(models, table, own_truth, columns, accept or (), offset)
        rows, join = pair.rows(id_column), False if source == data else id_column
        y = truth_and_groups(rows, [pair.table], source, target, None, join, reader)[0]
        groups = None if by is None else pair.table.text(columns[0])
        pool, decisions = pool_of(pair, rows.rows.ids, y, scoring)
        if noise is None and given.threshold is None and (stored := pair.models[1].run.noise):
            baseline = Noise.from_dict(stored)
    else:
        tables = [] if data is None else [reader(data)]
        request = ColumnOptions(truth, id_column, given.columns or ())
        members, own = read_pair([old, new], request, reader, given.threshold is not None)
        y, groups = truth_and_groups(
            members, [*tables, *own], source, target, by, id_column, reader
        )
        kind = cast(Kind | None, given.kind)
        pool = make_pool(members, y, kind, given.class_names, scoring, first_row=1)
        if metric is not None:
            pool, decisions = with_probabilities(pool, own, request)

    result = flips_of(pool, baseline, groups, decisions, tolerance=fraction, limits=limits)
    if out is not None:
        write_table(result.rows.to_frame(), out)
    print_result(result, as_json, [f"Wrote {out}."] if out else [], flips_grids(result))
    if result.gate is not None and as_json:
        print_text(result.gate.verdict[0], stderr=True)
    if result.gate is not None and not result.gate.passed:
        raise Exit(FAILED_GATE)


def _parse_tolerance(text: str) -> float:
    """A bare 5 could mean 5% or five units, so only fractions may go without the percent sign."""
    from seedwise.io.tables.cells import parse_number

    value = parse_number(text.strip(), ".")
    if value is None or not (value < 1 or "%" in text):
        remedy = "Give a share of the old prediction, such as 5% or 0.05."
        raise InputError(f"The tolerance is {text!r}.", remedy)
    return value
