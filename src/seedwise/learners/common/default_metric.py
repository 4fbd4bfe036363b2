"""The metric by which a model is judged when the user names none: the loss that it minimises."""

from sklearn.ensemble import AdaBoostRegressor, BaggingRegressor, VotingRegressor

from seedwise.core.results import Finding
from seedwise.core.types import Metric, Model
from seedwise.learners.base import objectives
from seedwise.learners.base.fitted import Unwrapped
from seedwise.learners.base.objectives import Objective
from seedwise.learners.base.parameters import Role
from seedwise.learners.registry import family_of

# A quantile is still that quantile after the target is transformed and transformed back.
_UNCHANGED_BY_TRANSFORMS = ("pinball_loss(", "mean_absolute_error")
_CLASS_WEIGHTS = {
    *("class_weight", "class_weights", "auto_class_weights", "scale_pos_weight", "is_unbalance"),
    *("pos_bagging_fraction", "neg_bagging_fraction", "priors", "class_prior"),
}


def objective_of(model: Model) -> Objective:
    """The objective of a model inside any wrappers. Raises if it cannot be measured."""
    unwrapped = Unwrapped.of(model)
    learner = unwrapped.learner
    objective = family_of(learner).objective(learner)
    if isinstance(learner, BaggingRegressor | AdaBoostRegressor | VotingRegressor):
        named = getattr(learner, "estimators", None) or [("", learner.estimator)]
        found = {objective_of(part) for _, part in named if hasattr(part, "fit")}
        objective = found.pop() if len(found) == 1 else objective
    if unwrapped.transforms_target and objective.predicts_target:
        kept = (objective.metric or "").startswith(_UNCHANGED_BY_TRANSFORMS)
        return objective if kept else objectives.STANDARD
    return objective


def metric_for(model: Model, metric: Metric | None) -> Metric | None:
    """The user's metric, or else the model's own loss. The objective is checked either way."""
    own = objective_of(model).metric
    return own if metric is None else metric


def unscored_finding(model: Model, metric: Metric | None, has_groups: bool) -> Finding | None:
    """A finding that says why the model cannot be scored on a hold-out, or None if it can be."""
    objective = objective_of(model)
    if metric is None and not objective.known:
        return Finding(
            "not_scored",
            "The model cannot be scored, because the loss behind its objective is not known.",
            "Name a metric to score it by.",
        )
    if objective.ranks and not has_groups and metric in (None, objective.metric):
        return Finding(
            "not_scored",
            "The ranker cannot be scored, because the hold-out's queries are not known.",
            "Give each hold-out row's query as groups, or let a splitter make the hold-out.",
        )
    return None


def weighs_classes(model: Model) -> bool:
    """Whether the settings make the model's loss count some classes for more than others."""
    learner = Unwrapped.of(model).learner
    params = learner.get_params() if hasattr(learner, "get_params") else {}
    return not _CLASS_WEIGHTS.isdisjoint(family_of(learner).parameters.active(params, Role.REMOVED))
