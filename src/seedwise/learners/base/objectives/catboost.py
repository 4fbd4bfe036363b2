"""Every loss that CatBoost can minimise. A loss is written as ``Name:key=value;key=value``."""

from seedwise.core.errors import InputError
from seedwise.core.types import Model
from seedwise.learners.base import objectives
from seedwise.learners.base.objectives import Objective, with_parameter

_CLASSIFICATION = (
    *("Logloss", "CrossEntropy", "MultiClass", "MultiClassOneVsAll"),
    *("MultiLogloss", "MultiCrossEntropy"),
)
_RANKING = (
    *("YetiRank", "YetiRankPairwise", "PairLogit", "PairLogitPairwise"),
    *("QuerySoftMax", "QueryCrossEntropy", "GroupQuantile", "LambdaMart", "StochasticFilter"),
    "StochasticRank",
)
_PLAIN = {
    **dict.fromkeys(_CLASSIFICATION, objectives.STANDARD),
    **dict.fromkeys(_RANKING, objectives.ranking(exponential_gain=False)),
    **dict.fromkeys(("RMSE", "MultiRMSE", "MultiRMSEWithMissingValues"), objectives.STANDARD),
    "QueryRMSE": Objective("query_squared_error", predicts_target=False, ranks=True),
    "MultiClassOneVsAll": Objective(usual_link=False),
    "MAE": objectives.ABSOLUTE_ERROR,
    "MAPE": objectives.RELATIVE_ERROR,
    "RMSPE": Objective("relative_squared_error"),
    "Poisson": objectives.POISSON,
    "LogCosh": Objective("log_cosh_loss"),
    "Cox": Objective("cox_loss_of_log_hazards", predicts_target=False),
}
# Each loss has its metric and its parameters' defaults. CatBoost requires those without a default.
_WITH_PARAMETERS: dict[str, tuple[str, dict[str, float | None]]] = {
    "Quantile": ("pinball_loss", {"alpha": 0.5}),
    "LogLinQuantile": ("pinball_loss_of_logs", {"alpha": 0.5}),
    "Expectile": ("expectile_loss", {"alpha": None}),
    "Huber": ("huber_loss", {"delta": None}),
    "Lq": ("lq_loss", {"q": None}),
    "Tweedie": ("mean_tweedie_deviance", {"variance_power": None}),
    "Focal": ("focal_loss", {"focal_alpha": None, "focal_gamma": None}),
}


def objective_of(model: Model) -> Objective:
    params, classifier = model.get_params(), hasattr(model, "predict_proba")
    loss = params.get("objective") or params.get("loss_function")
    if loss is None:
        return objectives.STANDARD
    # The classes of catboost.metrics print in this form. A custom objective does not.
    name, _, text = str(loss).partition(":")
    given = dict(pair.partition("=")[::2] for pair in text.split(";"))
    if name in ("MultiQuantile", "RMSEWithUncertainty", "SurvivalAft"):
        raise objectives.several_outputs_error(name)
    if name in _CLASSIFICATION and not classifier:
        raise InputError(f"{name} is a classification loss.", "Use CatBoostClassifier.")
    if name == "Focal" and not classifier:
        return objectives.UNKNOWN
    if name in _WITH_PARAMETERS:
        metric, defaults = _WITH_PARAMETERS[name]
        values = [given.get(key, default) for key, default in defaults.items()]
        if None not in values:
            in_target_units = name != "LogLinQuantile"
            return with_parameter(metric, *values, predicts_target=in_target_units)  # type: ignore[arg-type]
    return _PLAIN.get(name, objectives.STANDARD if classifier else objectives.UNKNOWN)
