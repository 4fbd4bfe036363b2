"""Every objective of XGBoost."""

import numpy as np
from sklearn.base import is_classifier

from seedwise.core.errors import InputError
from seedwise.core.types import Model
from seedwise.learners.base import objectives
from seedwise.learners.base.objectives import Objective, with_parameter

_CLASSIFICATION = {
    "binary:logistic": objectives.STANDARD,
    "reg:logistic": objectives.STANDARD,
    "multi:softprob": objectives.STANDARD,
    "multi:softmax": objectives.STANDARD,
    "binary:hinge": Objective("accuracy"),
}
_REGRESSION = {
    "reg:squarederror": objectives.STANDARD,
    "reg:linear": objectives.STANDARD,
    "reg:absoluteerror": objectives.ABSOLUTE_ERROR,
    "reg:squaredlogerror": Objective("mean_squared_log_error"),
    "count:poisson": objectives.POISSON,
    "reg:gamma": objectives.GAMMA,
    "reg:logistic": objectives.CROSS_ENTROPY,
    "binary:logistic": objectives.CROSS_ENTROPY,
    "binary:logitraw": Objective("cross_entropy_of_logits", predicts_target=False),
    "binary:hinge": objectives.ABSOLUTE_ERROR,  # For 0/1 predictions this is the error rate.
    "survival:cox": Objective("cox_loss", predicts_target=False),
}


def objective_of(model: Model) -> Objective:
    params = {name: value for name, value in model.get_params().items() if value is not None}
    classifier = is_classifier(model)
    name = params.get("objective", "binary:logistic" if classifier else "reg:squarederror")
    if classifier:
        if callable(name):  # XGBoost applies the usual link to its margins.
            return objectives.STANDARD
        if name not in _CLASSIFICATION:
            raise objectives.not_probabilities_error(name)
        return _CLASSIFICATION[name]
    match name:
        case "reg:quantileerror":
            if np.size(alpha := params.get("quantile_alpha", 0.5)) > 1:
                raise objectives.several_outputs_error(name)
            return with_parameter("pinball_loss", np.ravel(alpha)[0])
        case "reg:pseudohubererror":
            return with_parameter("pseudo_huber_loss", params.get("huber_slope", 1))
        case "reg:tweedie":
            power = params.get("tweedie_variance_power", 1.5)
            return with_parameter("mean_tweedie_deviance", power)
        case "rank:ndcg" | "rank:pairwise" | "rank:map":
            return objectives.ranking(name == "rank:ndcg" and params.get("ndcg_exp_gain", True))
        case "multi:softprob" | "multi:softmax":
            raise objectives.several_outputs_error(name)
        case "survival:aft":
            raise InputError(
                "The objective 'survival:aft' needs two bounds per row, which fit cannot be given.",
                "Train with xgboost.train, and measure the predictions with Pool.",
            )
    return _REGRESSION.get(name, objectives.UNKNOWN)
