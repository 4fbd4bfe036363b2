"""Spell an option as the caller would type it: as an argument in Python, or as a flag."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_IN_COMMAND = ContextVar("in_command", default=False)


@contextmanager
def command_line() -> Iterator[None]:
    """Within this block, messages name command-line flags."""
    token = _IN_COMMAND.set(True)
    try:
        yield
    finally:
        _IN_COMMAND.reset(token)


def option(name: str, value: object = None, *, flag: str | None = None) -> str:
    """Spell an option for a message.

    ``flag`` is the option's name in commands, where that differs. A boolean value stands for a
    flag that takes no value, so False needs the ``flag`` that switches the option off.

    >>> option("truth"), option("kind", "logits")
    ('truth=', "kind='logits'")
    >>> with command_line():
    ...     option("y", flag="truth"), option("kind", "logits"), option("allow_pickle", True)
    ('--truth', '--kind logits', '--allow-pickle')
    """
    if not _IN_COMMAND.get():
        return f"{name}=" if value is None else f"{name}={value!r}"
    flag = "--" + (flag or name).replace("_", "-")
    return flag if value is None or isinstance(value, bool) else f"{flag} {value}"
