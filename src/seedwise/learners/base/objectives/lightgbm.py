"""Every objective of LightGBM, with its aliases."""

from collections.abc import Mapping
from dataclasses import replace
from inspect import signature
from typing import Any

from sklearn.base import is_classifier

from seedwise.core.types import Model
from seedwise.learners.base import objectives
from seedwise.learners.base.objectives import Objective, with_parameter
from seedwise.learners.base.parameters.lightgbm import PARAMETERS

_SQUARED = (
    *("regression", "regression_l2", "l2", "mean_squared_error", "mse"),
    *("l2_root", "root_mean_squared_error", "rmse"),
)
_BINARY = ("binary", "cross_entropy", "xentropy")
_MULTICLASS = ("multiclass", "softmax", "multiclassova", "multiclass_ova", "ova", "ovr")
_UNUSUAL_LINKS = (*_MULTICLASS[2:], "cross_entropy_lambda", "xentlambda")
RANDOM_RANKING = ("rank_xendcg", "xendcg", "xe_ndcg", "xe_ndcg_mart", "xendcg_mart")

_REGRESSION = {
    **dict.fromkeys(_SQUARED, objectives.STANDARD),
    **dict.fromkeys(
        ("regression_l1", "l1", "mean_absolute_error", "mae"), objectives.ABSOLUTE_ERROR
    ),
    **dict.fromkeys(("mape", "mean_absolute_percentage_error"), objectives.RELATIVE_ERROR),
    **dict.fromkeys(_BINARY, objectives.CROSS_ENTROPY),
    **dict.fromkeys(
        ("cross_entropy_lambda", "xentlambda"),
        Objective("cross_entropy_of_intensities", predicts_target=False),
    ),
    "poisson": objectives.POISSON,
    "gamma": objectives.GAMMA,
}


def objective_of(model: Model) -> Objective:
    own = model.get_params()
    # The scikit-learn interface lets any alias overrule its own argument.
    params = PARAMETERS.by_main_name(own | {"objective": None})
    name = params.get("objective", own["objective"])
    if name is None:
        ranks = "group" in signature(model.fit).parameters
        default = "binary" if is_classifier(model) else "regression"
        name = "lambdarank" if ranks else default
    name = name.lower() if isinstance(name, str) else name
    unusual = name in _UNUSUAL_LINKS or params.get("sigmoid", 1) != 1 or params.get("reg_sqrt")
    return replace(_objective(name, params, is_classifier(model)), usual_link=not unusual)


def _objective(name: Any, params: Mapping[str, Any], classifier: bool) -> Objective:
    if classifier:
        if name not in (*_BINARY, *_MULTICLASS):
            raise objectives.not_probabilities_error(name)
        return objectives.STANDARD
    if name in _MULTICLASS:
        raise objectives.several_outputs_error(name)
    if name in ("lambdarank", *RANDOM_RANKING):
        return objectives.ranking("label_gain" not in params)
    match name:
        case "quantile":
            return with_parameter("pinball_loss", params.get("alpha", 0.9))
        case "huber":
            return with_parameter("huber_loss", params.get("alpha", 0.9))
        case "fair":
            return with_parameter("fair_loss", params.get("fair_c", 1))
        case "tweedie":
            power = params.get("tweedie_variance_power", 1.5)
            return with_parameter("mean_tweedie_deviance", power)
    return _REGRESSION.get(name, objectives.UNKNOWN)
