"""The model that ``--model`` names, behind the preprocessing that a table needs."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from seedwise.core.errors import InputError, model_errors
from seedwise.core.types import Model
from seedwise.learners import registry
from seedwise.learners.base.wrappers import innermost
from seedwise.learners.common.settings import steps_of
from seedwise.tabular.dataset import Dataset


def make_recipe(name: str, data: Dataset, prepare: ColumnTransformer) -> Callable[[int], Pipeline]:
    """A function from a seed to an unfitted Pipeline that takes the raw table."""
    classifier, y = data.is_classification, data.train.y
    factory = _import_factory(name, classifier) if ":" in name else None

    def pipeline(seed: int) -> Pipeline:
        model = factory(seed) if factory else registry.build(name, classifier, y)
        prepares_itself = any(isinstance(step, ColumnTransformer) for _, step in steps_of(model))
        if classifier:
            model = registry.family_of(innermost(model)).with_labels(model)
        first = [] if prepares_itself else [("prepare", clone(prepare))]
        return Pipeline([*first, ("model", model)])

    return pipeline


def _import_factory(name: str, classifier: bool) -> Callable[[int], Model]:
    sys.path.append(str(Path.cwd()))
    remedy = "Give module:function, for a module in this folder or an installed one."
    with model_errors(f"Importing --model {name}", remedy):
        function = resolve_name(name)
    return partial(_call_factory, function, name, classifier)


def _call_factory(
    function: Callable[[int], Model], name: str, classifier: bool, seed: int
) -> Model:
    remedy = "It must take a seed and return an unfitted scikit-learn estimator."
    with model_errors(f"--model {name}", remedy):
        model = function(seed)
        estimator_type = model.__sklearn_tags__().estimator_type
    wanted = "classifier" if classifier else "regressor"
    if estimator_type not in (wanted, None):
        raise InputError(
            f"--model {name} gives a {estimator_type}, but the target needs a {wanted}.",
            "Change the model, or set --task.",
        )
    return model
