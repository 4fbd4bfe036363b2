"""The one list of estimators that wrap another model.

Wrappers are recognised by name, so that reading a model's weights does not import scikit-learn.
"""

from seedwise.core.types import Model


def inner_model(wrapper: Model) -> Model | None:
    """The model directly inside a wrapper, or None if this is not a wrapper.

    A wrapper gets all its predictions from that one model. If the wrapper is fitted, the result is
    its fitted copy of the model.
    """
    classes = {c.__name__ for c in type(wrapper).__mro__ if c.__module__.startswith("sklearn.")}
    if "Pipeline" in classes:
        return wrapper.steps[-1][1]
    if "TransformedTargetRegressor" in classes:
        return getattr(wrapper, "regressor_", wrapper.regressor)
    if "VotingClassifier" in classes:
        voters = getattr(wrapper, "estimators_", [voter for _, voter in wrapper.estimators])
        return voters[0] if len(voters) == 1 else None
    if "FrozenEstimator" in classes:
        return wrapper.estimator
    if classes & {"FixedThresholdClassifier", "TunedThresholdClassifierCV"}:
        return getattr(wrapper, "estimator_", wrapper.estimator)
    if is_unfitted_search(wrapper):
        return getattr(wrapper, "estimator", None)
    return getattr(wrapper, "best_estimator_", None)


def held_model(holder: Model) -> Model | None:
    """Like ``inner_model``, but also for an estimator that merely holds a trained model.

    Examples are ``StableClassifier`` and the estimators around a PyTorch module. The held model has
    their weights, but need not give their predictions.
    """
    for name in ("model_", "estimator_", "module_"):
        if hasattr(holder, name):
            return getattr(holder, name)
    return inner_model(holder)


def is_unfitted_search(model: Model) -> bool:
    """Whether the model is a hyperparameter search, of any library, that has not yet run."""
    is_search = hasattr(model, "refit") and hasattr(model, "cv")
    return is_search and not hasattr(model, "best_estimator_")
