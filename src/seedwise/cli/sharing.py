"""Give several commands one set of options, which reach each as a single argument."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

_Command = Callable[..., object]


def sharing(gather: _Command) -> Callable[[_Command], _Command]:
    """A decorator that replaces a command's first parameter with those of ``gather``."""
    shared = inspect.signature(gather).parameters

    def decorate(command: _Command) -> _Command:
        @wraps(command)
        def run(**given: Any) -> object:
            return command(gather(**{name: given.pop(name) for name in shared}), **given)

        _, *own = inspect.signature(command).parameters.values()
        parameters = sorted([*shared.values(), *own], key=lambda parameter: parameter.kind)
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate
