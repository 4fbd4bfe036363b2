"""The public calls, which dispatch on the kind of model. PyTorch is loaded only for a network."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeGuard

from numpy.typing import ArrayLike

from seedwise.core.errors import InputError
from seedwise.core.types import Array, Estimator, Features
from seedwise.criteria import bayes, linear
from seedwise.criteria.designs import Design, as_matrix, encode_targets
from seedwise.criteria.factorisation import Factorisation
from seedwise.criteria.records import Criterion, LeaveOneOut
from seedwise.display.text import format_list

if TYPE_CHECKING:
    from torch import nn

    from seedwise.criteria.networks.criterion import CurvatureMethod
    from seedwise.criteria.networks.function import Start
    from seedwise.criteria.networks.regularisers import RegulariserSpec
    from seedwise.criteria.networks.solver import Interpolator
    from seedwise.nets.types import DataSource


class FeatureMap(Protocol):
    """A scikit-learn transformer."""

    def transform(self, X: Any, /) -> Any: ...


LinearModel: TypeAlias = Estimator | FeatureMap | Callable[[Array, Array], Any] | Factorisation
"""A least-squares estimator, a transformer, a kernel function, or the result of ``factorise``."""

Inputs: TypeAlias = "Features | DataSource"
"""A matrix of rows. A network also takes a loader, a data set or a mapping of named inputs."""

MAX_KERNEL_BYTES = 6_000_000_000

_DEFAULTS = {"ridge": 0.0, "curvature": "auto", "memory": MAX_KERNEL_BYTES, "seed": 0}


def factorise(
    model: LinearModel | None = None,
    X: Inputs | None = None,
    y: ArrayLike | None = None,
    *,
    features: Features | None = None,
    gram: Features | None = None,
    ridge: float = 0.0,
) -> Factorisation:
    """Decompose a linear or kernel model once, to share the cost among several criteria.

    Args:
        model: A ``LinearRegression``, ``Ridge``, ``RidgeClassifier``, ``KernelRidge`` or Gaussian
            process, after any Pipeline steps; a transformer; or a kernel function. Steps that are
            not fitted are fitted on a copy.
        X: The training rows of ``model``.
        y: The training targets. Text labels, and a classifier's, become columns of -1 and 1.
        features: A matrix of rows x features, in place of ``model`` and ``X``. It has no intercept.
        gram: The kernel of the training rows with themselves, in place of ``model`` and ``X``. It
            has no intercept.
        ridge: The penalty on the squared weights, for ``features`` or ``gram``. A model brings its
            own.

    Returns:
        The decomposition, which each criterion takes in place of all these arguments.

    Raises:
        InputError: If the model is missing, is given twice or is not a least-squares model in fixed
            features; if the data are not finite or do not match; or if they are too large.

    Examples:
        >>> shared = factorise(features=[[1, 2, 0, -1], [0, 1, 3, 1]], y=[1, 2])
        >>> round(iic(shared).value, 3), round(loo(shared).value, 3)
        (-0.04, 2.015)
    """
    if isinstance(model, Factorisation):
        if ridge or any(given is not None for given in (X, y, features, gram)):
            raise InputError("A factorisation already has its rows and ridge.", "Give it alone.")
        return model
    if is_network(model):
        raise InputError("This criterion has no closed form for a network.", "Use iic or loo.")
    sources = sum(given is not None for given in (model, features, gram))
    if sources != 1 or (model is None) != (X is None):
        remedy = "Give (model, X, y), or features= or gram= with y=."
        raise InputError("The model is missing, or given twice.", remedy)
    if not ridge >= 0 or (ridge and model is not None):
        raise InputError(f"The ridge is {ridge}.", "Give 0 or more, with features= or gram= only.")
    if model is not None:
        from seedwise.criteria.estimators import design_of

        return Factorisation.of(*design_of(model, X, y))
    matrix = as_matrix(features, "features") if gram is None else as_matrix(gram, "kernel's values")
    return Factorisation.of(Design(matrix, gram is not None, ridge), encode_targets(y))


def iic(
    model: LinearModel | nn.Module | None = None,
    X: Inputs | None = None,
    y: ArrayLike | None = None,
    *,
    features: Features | None = None,
    gram: Features | None = None,
    ridge: float = 0.0,
    regulariser: RegulariserSpec | None = None,
    start: Start | None = None,
    curvature: CurvatureMethod | bool = "auto",
    memory: float = MAX_KERNEL_BYTES,
    seed: int = 0,
) -> Criterion:
    """Compute the interpolating information criterion of a model that fits its rows exactly.

    For a linear or kernel model with Gram matrix G and targets Y (Hodgkinson et al. 2023), where
    n is the number of rows and N that of rows times outputs:

        IIC = log(tr(Y' G^-1 Y) / 2) + logdet(G) / n - log N

    For a network with Jacobian J, regulariser R and relative curvature K:

        IIC = log(R - min R) + logdet(J J') / N + log(K) / N - log N

    ``features``, ``gram`` and ``ridge`` never apply to a network, and the arguments after them
    apply only to one.

    Args:
        model: A PyTorch module, which is not changed; a model that ``factorise`` takes; or the
            result of ``factorise``.
        X: The training rows of ``model``.
        y: The training targets. For a network, class numbers become one-hot.
        features: A matrix of rows x features, in place of ``model`` and ``X``.
        gram: The kernel of the training rows with themselves, in place of ``model`` and ``X``.
        ridge: The penalty on the squared weights, for ``features`` or ``gram``.
        regulariser: ``"weight norm"``, ``"distance"`` (from ``start``), ``"input gradients"``, or a
            function from the named parameters to a number. The default is the distance if
            ``start`` is given, and otherwise the weight norm.
        start: The module or its state dict before training. For your own regulariser, the search
            for its minimum starts here.
        curvature: ``"exact"``, ``"estimate"``, or ``"auto"``, which is exact up to 2,000 weights.
            False leaves the term out.
        memory: The bytes that the tangent kernel may take. Above this limit its log-determinant is
            estimated, and the curvature is left out.
        seed: The seed of the random probes in the estimates.

    Returns:
        The criterion, for which lower is better. Its terms are ``regulariser``, ``sharpness``,
        ``curvature`` and ``size``.

    Raises:
        InputError: If a linear or kernel model does not interpolate; if a network has too few
            weights or a singular tangent kernel; or if an option does not apply to the model.

    Examples:
        >>> round(iic(features=[[1, 2, 0, -1], [0, 1, 3, 1]], y=[1, 2]).value, 6)
        -0.039501
    """
    options = {"regulariser": regulariser, "curvature": curvature, "seed": seed}
    _check_options(model, features, gram, ridge, start=start, memory=memory, **options)
    if is_network(model):
        from seedwise.criteria.networks import criterion

        return criterion.iic(model, X, y, regulariser, start, curvature, memory, seed)
    return linear.iic(factorise(model, X, y, features=features, gram=gram, ridge=ridge))


def bic(
    model: LinearModel | None = None,
    X: Features | None = None,
    y: ArrayLike | None = None,
    *,
    features: Features | None = None,
    gram: Features | None = None,
    ridge: float = 0.0,
) -> Criterion:
    """Compute the Bayesian information criterion of a model that leaves residuals.

    With k effective parameters, and the noise variance that maximises the likelihood:

        BIC = -2 log likelihood + k log N

    Args:
        model: A model that ``factorise`` takes, or the result of ``factorise``.
        X: The training rows of ``model``.
        y: The training targets.
        features: A matrix of rows x features, in place of ``model`` and ``X``.
        gram: The kernel of the training rows with themselves, in place of ``model`` and ``X``.
        ridge: The penalty on the squared weights, for ``features`` or ``gram``.

    Returns:
        The criterion, for which lower is better. Its terms are ``fit`` and ``parameters``.

    Raises:
        InputError: If the model fits its rows exactly, or ``factorise`` refuses it.

    Examples:
        >>> round(bic(features=[[1], [2], [3], [4]], y=[1, 3, 2, 4]).value, 2)
        9.9
    """
    fit = factorise(model, X, y, features=features, gram=gram, ridge=ridge)
    return linear.penalised_deviance(fit, "BIC")


def aic(
    model: LinearModel | None = None,
    X: Features | None = None,
    y: ArrayLike | None = None,
    *,
    features: Features | None = None,
    gram: Features | None = None,
    ridge: float = 0.0,
) -> Criterion:
    """Compute Akaike's information criterion of a model that leaves residuals.

    With k effective parameters, and the noise variance that maximises the likelihood:

        AIC = -2 log likelihood + 2 k

    Args:
        model: A model that ``factorise`` takes, or the result of ``factorise``.
        X: The training rows of ``model``.
        y: The training targets.
        features: A matrix of rows x features, in place of ``model`` and ``X``.
        gram: The kernel of the training rows with themselves, in place of ``model`` and ``X``.
        ridge: The penalty on the squared weights, for ``features`` or ``gram``.

    Returns:
        The criterion, for which lower is better. Its terms are ``fit`` and ``parameters``.

    Raises:
        InputError: If the model fits its rows exactly, or ``factorise`` refuses it.
    """
    fit = factorise(model, X, y, features=features, gram=gram, ridge=ridge)
    return linear.penalised_deviance(fit, "AIC")


def evidence(
    model: LinearModel | None = None,
    X: Features | None = None,
    y: ArrayLike | None = None,
    *,
    features: Features | None = None,
    gram: Features | None = None,
    ridge: float = 0.0,
    gamma: float | None = None,
    tau: float | None = None,
) -> Criterion:
    """Compute the log evidence, or log marginal likelihood, of a linear or kernel model.

    It is the log density of the targets when each output is Gaussian with covariance
    ``tau G + gamma I``.

    Args:
        model: A model that ``factorise`` takes, or the result of ``factorise``.
        X: The training rows of ``model``.
        y: The training targets.
        features: A matrix of rows x features, in place of ``model`` and ``X``.
        gram: The kernel of the training rows with themselves, in place of ``model`` and ``X``.
        ridge: The penalty on the squared weights, for ``features`` or ``gram``.
        gamma: The variance of the noise. By default, the value that maximises the evidence.
        tau: The prior variance of the weights. By default, the value that maximises the evidence.

    Returns:
        The criterion, for which higher is better. ``details`` holds ``gamma`` and ``tau``.

    Raises:
        InputError: If ``gamma`` is negative or ``tau`` is not positive; if ``gamma`` is 0 and the
            kernel is singular; if the targets are all alike; or if ``factorise`` refuses the model.

    Examples:
        >>> round(evidence(gram=[[1, 0], [0, 1]], y=[1, -1], gamma=0, tau=1).value, 3)
        -2.838
    """
    fit = factorise(model, X, y, features=features, gram=gram, ridge=ridge)
    return bayes.evidence(fit, gamma, tau)


def pac_bayes(
    model: LinearModel | None = None,
    X: Features | None = None,
    y: ArrayLike | None = None,
    *,
    features: Features | None = None,
    gram: Features | None = None,
    ridge: float = 0.0,
    sigma: float = 0.0,
    delta: float = 0.05,
) -> Criterion:
    """Compute the PAC-Bayes expression of a linear or kernel model that fits its rows exactly.

    PAC stands for "probably approximately correct". The expression has the form of such a bound,
    but its prior depends on the data, so it compares models and certifies nothing:

        (m / 2) [IIC + 1 + log 4 + log(1 + m tr(G^-1) / (2 tr(Y' G^-1 Y)))]
            + sigma^2 / 2 + log(1 / delta) / n

    Args:
        model: A model that ``factorise`` takes, or the result of ``factorise``.
        X: The training rows of ``model``.
        y: The training targets.
        features: A matrix of rows x features, in place of ``model`` and ``X``.
        gram: The kernel of the training rows with themselves, in place of ``model`` and ``X``.
        ridge: The penalty on the squared weights, for ``features`` or ``gram``.
        sigma: The scale of the loss, which is taken to be sub-Gaussian.
        delta: The probability with which a bound of this form may fail.

    Returns:
        The criterion, for which lower is better. Its terms are ``complexity``, ``noise`` and
        ``confidence``.

    Raises:
        InputError: If the model does not interpolate, if ``delta`` is outside (0, 1], or if
            ``factorise`` refuses the model.
    """
    fit = factorise(model, X, y, features=features, gram=gram, ridge=ridge)
    return linear.pac_bayes(fit, sigma, delta)


def loo(
    model: LinearModel | nn.Module | None = None,
    X: Inputs | None = None,
    y: ArrayLike | None = None,
    *,
    features: Features | None = None,
    gram: Features | None = None,
    ridge: float = 0.0,
    start: Start | None = None,
    memory: float = MAX_KERNEL_BYTES,
) -> LeaveOneOut:
    """Compute exact leave-one-out residuals, leverage and influence, without refitting.

    For a row with residual e and leverage h, the leave-one-out residual is e / (1 - h). For a model
    that interpolates it is (G^-1 Y)_i / (G^-1)_ii. A network is linearised at its present weights.

    Args:
        model: A PyTorch module, which is not changed; a model that ``factorise`` takes; or the
            result of ``factorise``.
        X: The training rows of ``model``.
        y: The training targets.
        features: A matrix of rows x features, in place of ``model`` and ``X``.
        gram: The kernel of the training rows with themselves, in place of ``model`` and ``X``.
        ridge: The penalty on the squared weights, for ``features`` or ``gram``.
        start: For a network, the module or its state dict before training. By default the weights
            are taken to have started from zero.
        memory: For a network, the bytes that the tangent kernel may take.

    Returns:
        The residuals, their mean square, and each row's leverage and influence.

    Raises:
        InputError: If a network's tangent kernel is singular or exceeds ``memory``; if an option
            does not apply to the model; or if ``factorise`` refuses the model.

    Examples:
        >>> loo(features=[[1, 2, 0, -1], [0, 1, 3, 1]], y=[1, 2]).residuals.round(3)
        array([0.818, 1.833])
    """
    _check_options(model, features, gram, ridge, start=start, memory=memory)
    if is_network(model):
        from seedwise.criteria.networks import linearised

        return linearised.loo(model, X, y, start, memory)
    return linear.loo(factorise(model, X, y, features=features, gram=gram, ridge=ridge))


def predictive_variance(
    model: LinearModel | nn.Module | None = None,
    X: Inputs | None = None,
    y: ArrayLike | None = None,
    *,
    new: Inputs,
    features: Features | None = None,
    gram: Features | None = None,
    ridge: float = 0.0,
    start: Start | None = None,
    memory: float = MAX_KERNEL_BYTES,
) -> Array:
    """Compute the posterior variance of the fitted function at new rows, without the noise.

    With k the kernel of a new row x with the training rows, and ``gamma`` and ``tau`` as in
    ``evidence``, the variance is tau (k(x, x) - k' (G + (gamma / tau) I)^-1 k). A network is
    linearised at its present weights.

    Args:
        model: A PyTorch module, which is not changed; a model that ``factorise`` takes; or the
            result of ``factorise``.
        X: The training rows of ``model``.
        y: The training targets.
        new: The new rows, in the form of ``X`` or ``features``. With ``gram``, a tuple of their
            kernel with the training rows and the diagonal of their kernel with themselves.
        features: A matrix of rows x features, in place of ``model`` and ``X``.
        gram: The kernel of the training rows with themselves, in place of ``model`` and ``X``.
        ridge: The penalty on the squared weights, for ``features`` or ``gram``.
        start: For a network, the module or its state dict before training. By default the weights
            are taken to have started from zero.
        memory: For a network, the bytes that the tangent kernel may take.

    Returns:
        One variance for each new row. For a network with several outputs, rows x free outputs.

    Raises:
        InputError: If the new rows do not match the training rows; if a network's tangent kernel is
            singular or too large for ``memory``; if an option does not apply to the model; or if
            ``factorise`` refuses the model.

    Examples:
        >>> predictive_variance(features=[[1, 0, 0], [0, 1, 0]], y=[1, -1], new=[[1, 0, 2]])
        array([4.])
    """
    _check_options(model, features, gram, ridge, start=start, memory=memory)
    if is_network(model):
        from seedwise.criteria.networks import linearised

        return linearised.variance(model, X, y, new, start, memory)
    return bayes.variance(factorise(model, X, y, features=features, gram=gram, ridge=ridge), new)


def tangent_kernel(module: nn.Module, X: Inputs) -> Array:
    """Compute a network's empirical neural tangent kernel, J J', in double precision.

    Args:
        module: The network, which is not changed. J is the Jacobian of its outputs with respect to
            its trainable weights.
        X: The rows, or a loader or data set of them.

    Returns:
        A square matrix with an entry for each row and free output. A row's outputs are adjacent,
        and a softmax has one free output fewer than it has classes.

    Raises:
        InputError: If the module has no trainable weights, if its output for one row depends on
            other rows, or if the kernel does not fit in memory.
    """
    from seedwise.criteria.networks.function import NetworkFunction
    from seedwise.criteria.networks.kernel import full_kernel

    return full_kernel(NetworkFunction.of(module, X))


def interpolate(
    module: nn.Module,
    X: Inputs,
    y: ArrayLike,
    *,
    regulariser: RegulariserSpec | None = None,
    start: Start | None = None,
    tolerance: float = 1e-6,
) -> Interpolator:
    """Find nearby weights that fit the rows exactly and minimise a regulariser.

    These are the weights that the theory of the IIC describes, and ordinary training does not find
    them. The method is an augmented Lagrangian, which suits small, smooth networks.

    Args:
        module: The network, which is not changed. The search begins at its weights.
        X: The training rows, or a loader or data set of them.
        y: The training targets. Class numbers become one-hot.
        regulariser: The function to minimise, as in ``iic``.
        start: The module or its state dict before training, as in ``iic``.
        tolerance: The largest residual that is allowed, relative to the targets' root mean square.

    Returns:
        A copy of the module with those weights, and the Lagrange multipliers.

    Raises:
        InputError: If the network has fewer weights than targets, if the targets do not match its
            outputs, or if the regulariser has no minimum.
    """
    from seedwise.criteria.networks import solver

    return solver.interpolate(module, X, y, regulariser, start, tolerance)


def is_network(model: object) -> TypeGuard[nn.Module]:
    """Recognise a PyTorch module without importing PyTorch."""
    return hasattr(model, "named_parameters")


def _check_options(
    model: object, features: object, gram: object, ridge: float, **network_options: object
) -> None:
    """Refuse any option that is set although it belongs to the other kind of model."""
    kind, options = "linear or kernel model", network_options
    if is_network(model):
        kind, options = "network", {"features": features, "gram": gram, "ridge": ridge}
    given = [
        name
        for name, value in options.items()
        if (value != _DEFAULTS[name] if name in _DEFAULTS else value is not None)
    ]
    if given:
        raise InputError(f"A {kind} takes no {format_list(given)}.", "Leave it out.")
