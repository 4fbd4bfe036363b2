"""Print results as plain sentences, and show progress as a bar on standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console, JustifyMethod
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Table

from seedwise.display.grid import Grid
from seedwise.display.summary import Summary


def print_text(text: str, style: str | None = None, *, stderr: bool = False) -> None:
    """Print text as it is: neither markup nor control characters in it have any effect."""
    console = _console(stderr)
    console.print(_escape(text, console), style=style, soft_wrap=not console.is_terminal)


def print_result(
    record: Summary, as_json: bool, preamble: Iterable[str] = (), grids: Iterable[Grid] = ()
) -> None:
    """Print the tables, the notes and then the verdict. With ``as_json``, print only the JSON."""
    if as_json:
        sys.stdout.write(record.to_json())
        return
    for grid in grids:
        _print_grid(grid)
    notes = [*preamble, *(f"Note: {finding}" for finding in record.findings)]
    if notes:
        notes.append("")
    for note in notes:
        print_text(note, "dim")
    for sentence in record.verdict:
        print_text(sentence)


def _print_grid(grid: Grid) -> None:
    console = _console(stderr=False)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for i, heading in enumerate(grid.header):
        justify: JustifyMethod = "right" if i in grid.numeric else "left"
        table.add_column(_escape(heading, console), justify=justify, overflow="fold")
    for i, row in enumerate(grid.rows):
        cells = (_escape(cell, console) for cell in row)
        table.add_row(*cells, style="bold" if i == grid.marked else None)
    print_text(f"{grid.title}. {grid.note}".strip(), "bold")
    console.print(table, "")


def _console(stderr: bool) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def _escape(text: str, console: Console) -> str:
    """Escape control characters, and any character that the terminal's encoding lacks."""
    printable = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    return printable.encode(console.encoding, "backslashreplace").decode(console.encoding)


@contextmanager
def progress_bar(
    total: int, label: str = "Training", then: str | None = None
) -> Iterator[Callable[..., None]]:
    """Yield a callback that takes the number of finished steps, and shows it as a bar.

    ``then`` labels a second bar, for work that continues after the last step.
    """
    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    bar = Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
    task = bar.add_task(label, total=total)

    def update(done: int, planned: int = total) -> None:
        bar.start()
        bar.update(task, completed=done, total=planned)
        if done == total and then and len(bar.tasks) == 1:
            bar.add_task(then, total=1)

    try:
        yield update
        for later in bar.task_ids[1:]:
            bar.update(later, completed=1)
    finally:
        if bar.live.is_started:
            bar.stop()
