"""The options by which ``report`` and ``select`` read saved predictions."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

from seedwise.cli import options

if TYPE_CHECKING:
    from seedwise.core.pool import Pool


def _read(
    files: options.Files,
    *,
    truth: options.Truth = None,
    kind: options.Kind = None,
    classes: options.Classes = None,
    id: options.Id = None,
    by_position: options.ByPosition = False,
    columns: options.Columns = None,
    target: options.TruthColumn = None,
    decimal: options.Decimal = None,
    threshold: options.Threshold = None,
    positive: options.Positive = None,
    metric: options.Metric = None,
) -> "Pool":
    from seedwise.io.predictions import read

    return read(
        files,
        truth,
        kind=kind,
        classes=options.split(classes),
        id=False if by_position else id,
        columns=columns or (),
        target=target,
        decimal=decimal,
        threshold=threshold,
        positive=positive,
        metric=metric,
    )


def reads_predictions(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's first parameter, a pool, with the options that read one."""
    shared = inspect.signature(_read).parameters
    own = list(inspect.signature(command).parameters.values())[1:]

    @wraps(command)
    def run(**given: Any) -> None:
        command(_read(**{name: given.pop(name) for name in shared}), **given)

    parameters = [*shared.values(), *own]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
