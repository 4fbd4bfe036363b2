"""The losses of scikit-learn's regressors. Any other model is assumed to use the standard loss."""

from sklearn.linear_model import (
    GammaRegressor,
    PoissonRegressor,
    QuantileRegressor,
    TweedieRegressor,
)

from seedwise.core.types import Model
from seedwise.learners.base import objectives
from seedwise.learners.base.objectives import Objective, with_parameter

_BY_NAME = {
    "absolute_error": objectives.ABSOLUTE_ERROR,
    "poisson": objectives.POISSON,
    "gamma": objectives.GAMMA,
}


def objective_of(model: Model) -> Objective:
    if isinstance(model, QuantileRegressor):
        return with_parameter("pinball_loss", model.quantile)
    if isinstance(model, TweedieRegressor) and model.power >= 1:
        return with_parameter("mean_tweedie_deviance", model.power)
    if isinstance(model, PoissonRegressor | GammaRegressor):
        return objectives.POISSON if isinstance(model, PoissonRegressor) else objectives.GAMMA
    name = getattr(model, "loss", getattr(model, "criterion", None))
    if name == "quantile":
        quantile = getattr(model, "quantile", getattr(model, "alpha", None))
        return objectives.UNKNOWN if quantile is None else with_parameter("pinball_loss", quantile)
    return _BY_NAME.get(name, objectives.STANDARD) if isinstance(name, str) else objectives.STANDARD
