"""Turn a scikit-learn model into its design matrix or Gram matrix."""

import copy
from collections.abc import Callable
from functools import partial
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
from sklearn.metrics import pairwise_kernels
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from seedwise.core.errors import InputError
from seedwise.core.memory import check_memory
from seedwise.core.types import Array, Model
from seedwise.criteria import designs
from seedwise.criteria.designs import Design, as_matrix, check_size

_UNSUPPORTED_SETTINGS = ("positive", "class_weight", "normalize_y")


def design_of(model: Model, X: Any, y: Any) -> tuple[Design, Array]:
    """Return the design and the encoded targets. Unfitted steps are fitted here, on copies."""
    if isinstance(model, type):
        raise InputError(f"The model is the class {model.__name__}.", f"Give {model.__name__}().")
    *steps, last = _flatten(model)
    if hasattr(last, "transform") and not hasattr(last, "predict"):
        steps, last = [*steps, last], LinearRegression(fit_intercept=False)
    targets = designs.encode_targets(y, hasattr(last, "__sklearn_tags__") and is_classifier(last))
    for i, step in enumerate(steps):
        steps[i] = _ensure_fitted(step, copy.deepcopy(X), y)  # A step may work in place.
        _check_width(steps[i], X, len(targets))
        X = steps[i].transform(copy.deepcopy(X))

    def transform(new: Any) -> Array:
        for step in steps:
            new = step.transform(copy.deepcopy(new))
        return as_matrix(new, "new features").astype(float)

    def cross_kernel(new: Any) -> tuple[Array, Array]:
        return designs.linear_kernel(transform(new), features)

    ridge, features = getattr(last, "alpha", 0.0), as_matrix(X, "features")
    if np.ndim(ridge) or ridge < 0 or any(getattr(last, s, None) for s in _UNSUPPORTED_SETTINGS):
        raise _unsupported_model(last)
    if isinstance(last, LinearRegression | Ridge | RidgeClassifier):
        return Design(features, False, ridge, last.fit_intercept, cross_kernel), targets
    if getattr(last, "kernel", None) == "precomputed":
        return Design(features, True, ridge), targets
    return _kernel_design(last, features.astype(float), targets, ridge, transform), targets


def _flatten(model: Model) -> list[Model]:
    if isinstance(model, Pipeline):
        return [inner for _, step in model.steps for inner in _flatten(step)]
    return [] if model in (None, "passthrough") else [model]


def _check_width(step: Model, X: Any, rows: int) -> None:
    """Refuse too many polynomial or random features before they are computed."""
    width = getattr(step, "n_components", None)
    if not issparse(X):  # The polynomials of sparse rows are sparse.
        width = getattr(step, "n_output_features_", width)
    if isinstance(width, Integral):
        what = f"{int(width):,} features of {type(step).__name__}"
        check_size(rows * int(width), what, "Make fewer, or use a kernel or a sample of the rows.")


def _kernel_design(
    model: Model, rows: Array, y: Array, ridge: float, transform: Callable[[Any], Array]
) -> Design:
    is_function = callable(model) and not hasattr(model, "fit")
    if not (is_function or isinstance(model, GaussianProcessRegressor | KernelRidge)):
        raise _unsupported_model(model)
    check_size(len(rows) ** 2, "kernel")
    designs.check_decomposition(len(rows), len(rows))
    kernel, prior_variance = model, None
    if isinstance(model, GaussianProcessRegressor):
        kernel, prior_variance = _ensure_fitted(model, rows, y).kernel_, 1.0
    elif isinstance(model, KernelRidge):
        params = {"gamma": model.gamma, "degree": model.degree, "coef0": model.coef0}
        params = (model.kernel_params or {}) if callable(model.kernel) else params
        kernel = partial(pairwise_kernels, metric=model.kernel, filter_params=True, **params)
    if isinstance(kernel, Kernel):  # White noise appears only when it is called with one argument.
        ridge += max(0.0, (kernel(rows[:1]) - kernel(rows[:1], rows[:1])).item())

    def cross_kernel(new: Any) -> tuple[Array, Array]:
        new = transform(new)
        designs.check_new_rows(len(new), len(rows))
        diagonals = [np.diagonal(kernel(b, b)) for b in np.array_split(new, 1 + len(new) // 256)]
        return np.asarray(kernel(new, rows)), np.concatenate(diagonals)

    gram = as_matrix(kernel(rows, rows), "kernel's values")
    return Design(gram, True, ridge, cross_kernel=cross_kernel, prior_variance=prior_variance)


def _ensure_fitted(step: Model, X: Any, y: Any) -> Model:
    """Fit a copy if need be. An unset seed becomes 0, so that every call sees the same features."""
    try:
        check_is_fitted(step, "kernel_" if isinstance(step, GaussianProcessRegressor) else None)
    except NotFittedError:
        if isinstance(step, KernelPCA | Nystroem):
            side = min(len(y), step.n_components) if isinstance(step, Nystroem) else len(y)
            check_memory(8 * side**2, f"Fitting {type(step).__name__}", designs.SUBSAMPLE)
        unset = (name for name, value in step.get_params().items() if value is None)
        seeds = {name: 0 for name in unset if name.endswith("random_state")}
        return clone(step).set_params(**seeds).fit(X, y)
    return step


def _unsupported_model(model: object) -> InputError:
    return InputError(
        f"This {type(model).__name__} is not a plain least-squares model in fixed features.",
        "Give a LinearRegression, Ridge, RidgeClassifier, KernelRidge or Gaussian process, a "
        "transformer, a kernel or a PyTorch module.",
    )
