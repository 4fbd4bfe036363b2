"""The ``seedwise`` command. Each subcommand imports what it needs only when it runs."""

import warnings
from typing import Annotated

import typer

from seedwise import __version__
from seedwise.cli import audit, export, fit, flips, predict, report, select, sources, spectra
from seedwise.core.errors import InputError, first_line
from seedwise.display.options import command_line

BAD_INPUT = 2

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    fit.fit,
    predict.predict,
    export.export,
    report.report,
    select.select,
    flips.flips,
    sources.sources,
    audit.audit,
    spectra.spectra,
):
    app.command()(command)


def _show_version(requested: bool) -> None:
    if requested:
        typer.echo(f"seedwise {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Measure how much retraining changes predictions, and choose the one model to ship."""


def main(arguments: list[str] | None = None) -> None:
    def print_message(label: str, message: object) -> None:
        from seedwise.display.terminal import print_text

        print_text(f"{label}: {message}", stderr=True)

    try:
        with warnings.catch_warnings(), command_line():
            warnings.showwarning = lambda message, *_, **__: print_message("Warning", message)
            app(arguments, prog_name="seedwise")
    except InputError as error:
        print_message("Error", error)
        raise SystemExit(BAD_INPUT) from None
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}." if error.filename else str(error)
        print_message("Error", " ".join([cause, *getattr(error, "__notes__", ())]))
        raise SystemExit(BAD_INPUT) from None
    except MemoryError as error:
        print_message("Error", f"Memory ran out ({first_line(error)}). Give fewer rows or members.")
        raise SystemExit(BAD_INPUT) from None
