"""Type aliases and protocols that several layers share."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, Protocol, TypeAlias

from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
Label: TypeAlias = str | int | float | bool
Location: TypeAlias = str | PathLike[str]

Kind: TypeAlias = Literal["probabilities", "logits", "labels", "multilabel", "values"]
"""What an array of predictions holds."""

Metric: TypeAlias = str | Callable[..., float]
"""A scikit-learn scorer, its name, or a function of the true and the predicted values."""

FitParams: TypeAlias = Mapping[str, Any]
"""Keyword arguments for a model's ``fit``."""


class Shaped(Protocol):
    """An array, a sparse matrix, a tensor or a data frame."""

    @property
    def shape(self) -> tuple[int, ...]: ...


Features: TypeAlias = Shaped | Sequence[object]
"""Rows in any form that a model takes, including a list of documents or records."""


class Splitter(Protocol):
    """A scikit-learn cross-validation splitter."""

    def get_n_splits(self, *args: Any, **kwargs: Any) -> int: ...

    def split(self, *args: Any, **kwargs: Any) -> Any: ...


Holdout: TypeAlias = (
    Features | tuple[Features, ArrayLike | None] | tuple[Features, ArrayLike | None, ArrayLike]
)
"""``X_val``, ``(X_val, y_val)`` or ``(X_val, y_val, offset_val)``."""


class Predictor(Protocol):
    """A fitted model of any library."""

    def predict(self, X: Any, /) -> Any: ...


class Estimator(Predictor, Protocol):
    """A model with scikit-learn's ``fit`` and ``predict``."""

    def fit(self, X: Any, y: Any, /) -> Any: ...


Recipe: TypeAlias = Estimator | Callable[[int], Estimator]
"""An unfitted estimator, or a function from a seed to one."""

Model: TypeAlias = Any
"""An estimator whose own library's attributes are used, which no protocol could list."""
