"""Each criterion, for whichever kind of model it is given. PyTorch loads only for a module."""

from typing import TYPE_CHECKING, Any

from seedwise.core.errors import InputError
from seedwise.core.types import Array
from seedwise.criteria import bayes, linear
from seedwise.criteria.designs import Design, checked, targets
from seedwise.criteria.factorisation import Factorisation
from seedwise.criteria.records import Criterion, LeaveOneOut
from seedwise.display.text import format_list

if TYPE_CHECKING:
    from seedwise.criteria.networks.solver import Interpolator


def is_network(model: Any) -> bool:
    return hasattr(model, "named_parameters")


def factorise(
    model: Any = None,
    X: Any = None,
    y: Any = None,
    *,
    features: Any = None,
    gram: Any = None,
    ridge: float = 0.0,
    **unknown: Any,
) -> Factorisation:
    """Decompose a linear or kernel model once, for any number of criteria.

    Args:
        features, gram: In place of a model and ``X``. Neither gets an intercept.
        ridge: For those two, a penalty on the squared weights. A model brings its own.
    """
    if unknown:
        raise InputError(
            f"A linear or kernel model takes no {format_list(unknown)}.", "Leave it out."
        )
    if isinstance(model, Factorisation):
        if ridge or any(given is not None for given in (X, y, features, gram)):
            raise InputError("A factorisation already has its rows and ridge.", "Give it alone.")
        return model
    if is_network(model):
        raise InputError("For a network there is no closed form of this.", "Use iic or loo.")
    if sum(given is not None for given in (model, features, gram)) != 1 or (model is None) != (
        X is None
    ):
        raise InputError(
            "The model is missing, or given twice.",
            "Give (model, X, y), or features= or gram= with y=.",
        )
    if not ridge >= 0 or (ridge and model is not None):
        raise InputError(
            f"The ridge is {ridge}.", "Give 0 or more, and only with features or gram."
        )
    if model is not None:
        from seedwise.criteria.estimators import design_of

        return Factorisation.of(*design_of(model, X, y))
    matrix = checked(features, "features") if gram is None else checked(gram, "kernel's values")
    return Factorisation.of(Design(matrix, gram is not None, ridge), targets(y))


def iic(model: Any = None, X: Any = None, y: Any = None, **options: Any) -> Criterion:
    """The interpolating information criterion, for a model that fits its rows exactly.

    The options are those of ``factorise``, or for a network:

    Args:
        regulariser: ``"weight norm"``, ``"distance"`` (from ``start``), ``"input gradients"``, or a
            function from the parameters, by name, to a number. By default, the distance if there
            is a start and otherwise the weight norm.
        start: The module or its state dict before training; or where your regulariser is least.
        curvature: ``"auto"``, ``"exact"``, ``"estimate"`` or False.
        memory: The bytes that the kernel may take. Past them its log-determinant is estimated.
        seed: For the estimates.

    >>> round(iic(features=[[1, 2, 0, -1], [0, 1, 3, 1]], y=[1, 2]).value, 6)
    -0.039501
    """
    if is_network(model):
        from seedwise.criteria.networks import criterion

        return criterion.iic(model, X, y, **options)
    return linear.iic(factorise(model, X, y, **options))


def bic(model: Any = None, X: Any = None, y: Any = None, **options: Any) -> Criterion:
    """The Bayesian information criterion, for a model that leaves residuals."""
    return linear.penalised(factorise(model, X, y, **options), "BIC")


def aic(model: Any = None, X: Any = None, y: Any = None, **options: Any) -> Criterion:
    """Akaike's information criterion, for a model that leaves residuals."""
    return linear.penalised(factorise(model, X, y, **options), "AIC")


def evidence(
    model: Any = None,
    X: Any = None,
    y: Any = None,
    *,
    gamma: float | None = None,
    tau: float | None = None,
    **options: Any,
) -> Criterion:
    """The log marginal likelihood, with noise variance ``gamma`` and prior variance ``tau``.

    Either is set to its best value if it is not given. ``details`` holds both. Higher is better.
    """
    return bayes.evidence(factorise(model, X, y, **options), gamma, tau)


def pac_bayes(
    model: Any = None,
    X: Any = None,
    y: Any = None,
    *,
    sigma: float = 0.0,
    delta: float = 0.05,
    **options: Any,
) -> Criterion:
    """An interpolator's PAC-Bayes expression, for a sub-Gaussian loss of scale ``sigma``."""
    return linear.pac_bayes(factorise(model, X, y, **options), sigma, delta)


def loo(model: Any = None, X: Any = None, y: Any = None, **options: Any) -> LeaveOneOut:
    """Exact leave-one-out residuals, leverage and influence, on either side of the threshold.

    A network is linearised where it stands, and takes ``start`` and ``memory`` as in ``iic``.
    """
    if is_network(model):
        from seedwise.criteria.networks import linearised

        return linearised.loo(model, X, y, **options)
    return linear.loo(factorise(model, X, y, **options))


def predictive_variance(
    model: Any = None, X: Any = None, y: Any = None, *, new: Any, **options: Any
) -> Array:
    """How unsure the fit is at each ``new`` row, and for a network, each output.

    With ``gram=``, ``new`` is the kernel of the new rows with the training rows, and its diagonal.
    """
    if is_network(model):
        from seedwise.criteria.networks import linearised

        return linearised.variance(model, X, y, new, **options)
    return bayes.variance(factorise(model, X, y, **options), new)


def tangent_kernel(module: Any, X: Any) -> Array:
    """J J' in double precision, with the outputs of each row side by side."""
    from seedwise.criteria.networks.function import Function
    from seedwise.criteria.networks.kernel import full_kernel

    return full_kernel(Function.of(module, X))


def interpolate(module: Any, X: Any, y: Any, **options: Any) -> "Interpolator":
    """The weights nearby that fit the rows exactly with the least regulariser, and the multipliers.

    It takes ``regulariser`` and ``start`` as ``iic`` does, and a ``tolerance`` for the residuals.
    """
    from seedwise.criteria.networks import solver

    return solver.interpolate(module, X, y, **options)
