"""Results as plain sentences, and progress as a bar on standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Table

from seedwise.display.grid import Grid
from seedwise.display.summary import Summary


def print_text(text: str, style: str | None = None, *, stderr: bool = False) -> None:
    """Print text as it is: neither markup nor control characters in it have any effect."""
    console = _console(stderr)
    console.print(_safe(text, console), style=style, soft_wrap=not console.is_terminal)


def print_result(
    record: Summary, as_json: bool, preamble: Iterable[str] = (), grids: Iterable[Grid] = ()
) -> None:
    """End the output with the verdict, or print ``to_dict()`` and nothing else."""
    if as_json:
        sys.stdout.write(record.to_json())
        return
    for grid in grids:
        _print(grid)
    notes = [*preamble, *(f"Note: {finding}" for finding in record.findings)]
    for note in [*notes, ""] if notes else []:
        print_text(note, "dim")
    for sentence in record.verdict:
        print_text(sentence)


def _print(grid: Grid) -> None:
    console = _console(stderr=False)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for i, heading in enumerate(grid.header):
        table.add_column(
            _safe(heading, console),
            justify="right" if i in grid.numeric else "left",
            overflow="fold",
        )
    for i, row in enumerate(grid.rows):
        table.add_row(*(_safe(c, console) for c in row), style="bold" if i == grid.marked else None)
    print_text(f"{grid.title}. {grid.note}".strip(), "bold")
    console.print(table, "")


def _console(stderr: bool) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def _safe(text: str, console: Console) -> str:
    printable = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    return printable.encode(console.encoding, "backslashreplace").decode(console.encoding)


@contextmanager
def progress_bar(
    total: int, label: str = "Training", then: str | None = None
) -> Iterator[Callable[..., None]]:
    """``then`` names the work that goes on once the count is full."""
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
