"""The user's settings for a model, from a JSON file as a tuner writes it."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from seedwise.core.errors import InputError, unknown_choice
from seedwise.core.labels import label_key
from seedwise.core.types import Label, Model
from seedwise.display.text import format_list, pluralise
from seedwise.io.opening import load_json
from seedwise.learners.base.parameters import Role
from seedwise.learners.registry import family_of
from seedwise.tabular.constraints import BY_COLUMN

# Tuners keep the settings under one of these names, beside the score.
_HOLDERS = ("best_params", "best_params_", "params", "best_config", "config", "hyperparameters")
_PREFIX = re.compile(r"^(params?_)?(.*__)?")  # As in scikit-learn's and Optuna's tables of trials.
_ROUNDS = ("n_estimators", "num_boost_round", "num_round", "nrounds")
_SEEDS_AND_LOGS = {
    "random_state",
    "random_seed",
    "seed",
    "n_jobs",
    "verbose",
    "verbosity",
    "silent",
}
_FRACTIONS = ("max_features", "max_samples")  # Here 1.0 means all, and 1 means one.
_OBJECTIVES = ("objective", "loss_function", "loss", "application")
_OF_OBJECTIVES = ("quantile", "quantile_alpha", "tweedie_variance_power", "huber_slope", "fair_c")
_CLASS_COUNTS = ("num_class", "classes_count")
_CLASSIFIES = re.compile(r"binary|multi|log_?loss|entropy|xent|softmax|ov[ar]|logistic|focal", re.I)


def read_params(path: Path) -> dict[str, Any]:
    params = load_json(path, "JSON")
    while isinstance(params, dict) and (
        holder := next((name for name in _HOLDERS if isinstance(params.get(name), dict)), None)
    ):
        params = params[holder]
    if not isinstance(params, dict):
        cause = f"{path} does not hold one set of settings."
        raise InputError(cause, 'Give an object such as {"learning_rate": 0.05}.')
    names = [_PREFIX.sub("", name) for name in params]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{path} sets {repeated[0]!r} for two steps.", "Keep only the model's.")
    return dict(zip(names, params.values(), strict=True))


def implies_regression(params: Mapping[str, Any]) -> bool:
    """Whether the objective is one for amounts, such as Poisson's for counts of 0, 1 and 2."""
    given = [str(params[name]) for name in _OBJECTIVES if params.get(name)]
    return any(not _CLASSIFIES.search(objective) for objective in given)


def defines_model(main_name: str) -> bool:
    """Whether a setting says what the model predicts or may do, and so is not a tuner's choice."""
    return main_name in (*_OBJECTIVES, *_OF_OBJECTIVES, *BY_COLUMN)


def settings_for(
    learner: Model, params: Mapping[str, Any], classes: Sequence[Label]
) -> dict[str, Any]:
    """The settings as ``set_params`` takes them. Seeds, threads and logging are left out."""
    family, own = family_of(learner), learner.get_params(deep=False)
    is_booster_library, main_names = family.native is not None, family.parameters.main_names
    arguments = {main_names.get(name, name): name for name in own}
    ignored = {*_SEEDS_AND_LOGS, *family.threads, *(n for names in family.defaults for n in names)}
    settings: dict[str, Any] = {}
    given: dict[str, str] = {}
    for name, value in params.items():
        if name in ignored:
            continue
        alias = family.early_stopping.rounds if family.early_stopping and name in _ROUNDS else name
        if alias not in own and not (is_booster_library and alias in main_names):
            cause = f"{type(learner).__name__} has no setting {name!r}."
            raise unknown_choice(cause, name, [*(own or main_names)])
        main = main_names.get(alias, alias)
        if main in _CLASS_COUNTS and value not in (None, 1, len(classes)):
            cause = f"{name} is {value}, but the table has {pluralise(len(classes), 'class')}."
            raise InputError(cause, "Correct the settings, or check the target.")
        if main in given and params[given[main]] != value:
            raise InputError(f"{given[main]!r} and {name!r} are one setting.", "Give only one.")
        if main not in given:
            given[main] = name
            settings[arguments.get(main, alias)] = _typed(main, value, classes)
    if refused := family.parameters.active(settings, Role.BLOCKS):
        raise InputError(f"seedwise cannot train with {format_list(refused)}.", "Leave it out.")
    return settings


def _typed(name: str, value: Any, classes: Sequence[Label]) -> Any:
    """JSON has only text as keys, and many tuners write whole numbers as floats."""
    if isinstance(value, float) and value.is_integer() and name not in _FRACTIONS:
        return int(value)
    if name.startswith("class_weight") and isinstance(value, dict):
        labels = {label_key(label): label for label in classes}
        if unknown := [key for key in value if label_key(key) not in labels]:
            raise unknown_choice(f"{name} names the class {unknown[0]!r}.", unknown[0], classes)
        return {labels[label_key(key)]: weight for key, weight in value.items()}
    return value
