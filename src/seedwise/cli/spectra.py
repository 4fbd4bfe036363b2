"""The ``seedwise spectra`` command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from seedwise.cli import options
from seedwise.core.errors import InputError


def spectra(
    checkpoints: Annotated[list[str], Argument(help="Files, folders or Hugging Face names.")],
    *,
    out: options.Page = None,
    scores: Annotated[Path | None, Option(help="A table with a row for each checkpoint.")] = None,
    score: Annotated[str | None, Option(help="Its column of scores.")] = None,
    family: Annotated[str | None, Option(help="Its column of families, such as depths.")] = None,
    traps: Annotated[bool, Option("--traps", help="Also count correlation traps.")] = False,
    convention: Annotated[str, Option(help="seedwise or weightwatcher.")] = "seedwise",
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Judge checkpoints from their weights alone."""
    from seedwise.display.terminal import print_result, progress_bar
    from seedwise.io.atomic import reserve_file
    from seedwise.spectra import analysis, grids, ranking

    with reserve_file(out, overwrite):
        values = families = None
        if scores is not None:
            from seedwise.io.tables.files import read_table
            from seedwise.spectra.scores import read_scores

            table = read_table(scores, decimal, sheet, encoding)
            values, families = read_scores(table, checkpoints, score, family)
        elif score or family:
            raise InputError("--score and --family name a table's columns.", "Give it as --scores.")
        alone = len(checkpoints) == 1 and scores is None
        with progress_bar(len(checkpoints), "Layers" if alone else "Checkpoints") as progress:
            args: dict[str, Any] = {"convention": convention, "traps": traps, "progress": progress}
            result: analysis.Spectra | ranking.Checkpoints
            if alone:
                result = analysis.analyze(checkpoints[0], **args)
                tables = grids.layer_grids(result.layers, result.left_out, full=False)
            else:
                result = ranking.rank(checkpoints, values, families, **args)
                parts = result.table, result.correlations, result.by_family
                tables = grids.checkpoint_grids(*parts, full=False)
        if out is not None:
            result.save(out)
    print_result(result, as_json, [f"Wrote {out}."] if out else [], tables)
