"""Results as plain sentences, and progress as a bar on standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from seedwise.core.results import Record


def say(text: str, style: str | None = None, *, stderr: bool = False) -> None:
    """Print text as it is: neither markup nor control characters in it have any effect."""
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    safe = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    safe = safe.encode(console.encoding, "backslashreplace").decode(console.encoding)
    console.print(safe, style=style, soft_wrap=not console.is_terminal)


def show(record: Record, as_json: bool, preamble: Iterable[str] = ()) -> None:
    """End the output with the verdict, or print ``to_dict()`` and nothing else."""
    if as_json:
        sys.stdout.write(record.to_json())
        return
    notes = [*preamble, *(f"Note: {finding}" for finding in record.findings)]
    for note in [*notes, ""] if notes else []:
        say(note, "dim")
    for sentence in record.verdict:
        say(sentence)


@contextmanager
def progress_bar(total: int) -> Iterator[Callable[[int], None]]:
    columns = ("Training", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    bar = Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
    task = bar.add_task("", total=total)

    def update(done: int) -> None:
        bar.start()
        bar.update(task, completed=done)

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()
