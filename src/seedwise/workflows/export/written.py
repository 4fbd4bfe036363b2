"""What each format hands back, so that all can be checked in one way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from seedwise.core.errors import InputError
from seedwise.core.results import Finding
from seedwise.core.types import Array


class Served(NamedTuple):
    """A runtime's labels or values, and any probabilities."""

    predictions: Array
    probabilities: Array | None


@dataclass(frozen=True)
class Written:
    """A model that has been written in some format.

    Attributes:
        serve: Predicts rows of numbers and raw text with it, as its runtime has loaded it.
    """

    runtime: str
    serve: Callable[[pd.DataFrame], Served]
    inputs: dict[str, str]
    levels: dict[str, list[Any]] = field(default_factory=dict)
    findings: Sequence[Finding] = ()


def cannot_hold(form: str, what: str, remedy: str = "Export an MLflow model.") -> InputError:
    return InputError(f"{form} cannot hold {what}.", remedy)


NO_READER = "the preprocessing of a model of your own, or of a run from an earlier release"
