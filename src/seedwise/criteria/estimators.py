"""A scikit-learn model as the matrix that it is linear in."""

import copy
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone, is_classifier
from sklearn.decomposition import KernelPCA
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Kernel
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from seedwise.core.errors import InputError
from seedwise.core.memory import check_memory
from seedwise.core.types import Array
from seedwise.criteria.designs import (
    Design,
    check_decomposition,
    check_new_rows,
    check_size,
    checked,
    products,
    targets,
)

_NOT_PLAIN = ("positive", "class_weight", "normalize_y")


def design_of(model: Any, X: Any, y: Any) -> tuple[Design, Array]:
    """With its targets. Steps that are not fitted are fitted here, on copies."""
    if isinstance(model, type):
        raise InputError(f"The model is the class {model.__name__}.", f"Give {model.__name__}().")
    *steps, last = _flattened(model)
    if hasattr(last, "transform") and not hasattr(last, "predict"):
        steps, last = [*steps, last], LinearRegression(fit_intercept=False)
    wanted = targets(y, hasattr(last, "__sklearn_tags__") and is_classifier(last))
    for place, step in enumerate(steps):
        steps[place] = _fitted(step, copy.deepcopy(X), y)  # A step may work in place.
        _check_width(steps[place], X, len(wanted))
        X = steps[place].transform(copy.deepcopy(X))

    def prepared(new: Any) -> Array:
        for step in steps:
            new = step.transform(copy.deepcopy(new))
        return checked(new, "new features").astype(float)

    ridge, features = getattr(last, "alpha", 0.0), checked(X, "features")
    if np.ndim(ridge) or ridge < 0 or any(getattr(last, name, None) for name in _NOT_PLAIN):
        raise _unknown(last)
    if isinstance(last, LinearRegression | Ridge | RidgeClassifier):
        design = Design(
            features,
            False,
            ridge,
            last.fit_intercept,
            lambda new: products(prepared(new), features),
        )
    elif getattr(last, "kernel", None) == "precomputed":
        design = Design(features, True, ridge)
    else:
        design = _of_kernel(last, features.astype(float), wanted, ridge, prepared)
    return design, wanted


def _flattened(model: Any) -> list[Any]:
    if isinstance(model, Pipeline):
        return [inner for _, step in model.steps for inner in _flattened(step)]
    return [] if model in (None, "passthrough") else [model]


def _check_width(step: Any, X: Any, rows: int) -> None:
    """Polynomial and random features know their number before they are made."""
    width = getattr(step, "n_components", None)
    if not issparse(X):  # The polynomials of sparse rows are sparse.
        width = getattr(step, "n_output_features_", width)
    if isinstance(width, Integral):
        what = f"{int(width):,} features of {type(step).__name__}"
        check_size(rows * int(width), what, "Make fewer, or use a kernel or a sample of the rows.")


def _of_kernel(
    last: Any, rows: Array, y: Array, ridge: float, prepared: Callable[[Any], Array]
) -> Design:
    bare = callable(last) and not hasattr(last, "fit")
    if not (bare or isinstance(last, GaussianProcessRegressor | KernelRidge)):
        raise _unknown(last)
    check_size(len(rows) ** 2, "kernel")
    check_decomposition(len(rows), len(rows))
    kernel, prior = last, None
    if isinstance(last, GaussianProcessRegressor):
        kernel, prior = _fitted(last, rows, y).kernel_, 1.0
    elif isinstance(last, KernelRidge):
        kernel = last._get_kernel
    if isinstance(kernel, Kernel):  # White noise shows only on a row's kernel with itself.
        ridge += max(0.0, (kernel(rows[:1]) - kernel(rows[:1], rows[:1])).item())

    def against(new: Any) -> tuple[Array, Array]:
        new = prepared(new)
        check_new_rows(len(new), len(rows))
        own = [np.diagonal(kernel(part, part)) for part in np.array_split(new, 1 + len(new) // 256)]
        return np.asarray(kernel(new, rows)), np.concatenate(own)

    return Design(
        checked(kernel(rows, rows), "kernel's values"), True, ridge, False, against, prior
    )


def _fitted(step: Any, X: Any, y: Any) -> Any:
    """A seed that is not set becomes 0, so that every call sees the same features."""
    try:
        check_is_fitted(step, "kernel_" if isinstance(step, GaussianProcessRegressor) else None)
    except NotFittedError:
        if isinstance(step, KernelPCA | Nystroem):
            side = min(len(y), step.n_components) if isinstance(step, Nystroem) else len(y)
            check_memory(8 * side**2, f"Fitting {type(step).__name__}", "Use a sample of the rows.")
        unset = [
            n for n, v in step.get_params().items() if n.endswith("random_state") and v is None
        ]
        return clone(step).set_params(**dict.fromkeys(unset, 0)).fit(X, y)
    return step


def _unknown(last: Any) -> InputError:
    return InputError(
        f"This {type(last).__name__} is not a plain least-squares model in fixed features.",
        "Give a LinearRegression, Ridge, RidgeClassifier, KernelRidge or Gaussian process, a "
        "transformer, a kernel or a PyTorch module.",
    )
