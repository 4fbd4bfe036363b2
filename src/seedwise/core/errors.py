"""The errors that users are meant to read. Any other exception is a bug in seedwise."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from seedwise.display.text import format_list

_PACKAGES = {
    "hub": "huggingface-hub",
    "dask": "distributed",
    "onnx": "onnx onnxruntime",
    "mlflow": "mlflow-skinny",
}


class InputError(ValueError):
    """The error for input that seedwise cannot use. Its message is the cause and then the remedy.

    Args:
        cause: A sentence that says what is wrong.
        remedy: A sentence that says what to do about it.

    Attributes:
        cause: What is wrong.
        remedy: What to do about it.
    """

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}"


class ModelError(InputError):
    """The user's model raised an exception, which is this error's ``__cause__``."""


class NotDistillableError(InputError):
    """The model does not support distillation."""


@contextmanager
def model_errors(action: str, remedy: str) -> Iterator[None]:
    """Report an exception from the user's model as a ``ModelError``.

    Wrap only the call into the model, or a bug in seedwise would be blamed on it. ``action``
    starts a sentence, as in "Predicting the hold-out".

    Raises:
        ModelError: If the block raises anything but the two below.
        InputError: If the block does. It passes through unchanged.
        MemoryError: If the block does. It passes through unchanged.
    """
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = f"{action} failed with {type(error).__name__}: {first_line(error)}."
        raise ModelError(cause, remedy) from error


def unknown_choice(cause: str, name: object, choices: Collection[object]) -> InputError:
    """The error for a name that is not among ``choices``. It suggests a close match."""
    close = get_close_matches(str(name), [str(choice) for choice in choices], n=1)
    hint = f"Did you mean {close[0]!r}? " if close else ""
    return InputError(cause, f"{hint}Choose from {format_list(choices, limit=15)}.")


def check_choice(option: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise unknown_choice(f"There is no {option} {value!r}.", value, choices)


@contextmanager
def missing_extra(extra: str, purpose: str) -> Iterator[None]:
    """Wrap the import of an optional package, and say how to install it if it is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = f"Run: pip install {_PACKAGES.get(extra, extra)}"
        raise InputError(f"{purpose} needs the {extra} extra.", remedy) from error


def first_line(error: BaseException) -> str:
    """The first line of an exception's message, for quoting inside a sentence."""
    lines = str(error).strip().splitlines()
    return lines[0].rstrip(".") if lines else type(error).__name__
