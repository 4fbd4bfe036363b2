"""Aliases that several layers share."""

from collections.abc import Callable
from os import PathLike
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Label: TypeAlias = str | int | float | bool
Location: TypeAlias = str | PathLike[str]

Estimator: TypeAlias = Any
"""Anything with scikit-learn's estimator interface."""

Metric: TypeAlias = str | Callable[..., float]
"""A scikit-learn scorer, its name, or a function of the true and the predicted values."""
