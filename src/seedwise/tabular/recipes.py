"""The model that ``--model`` names, behind the preprocessing that a table needs."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from seedwise.core.errors import InputError, first_line, model_errors
from seedwise.core.types import Array, Model
from seedwise.learners import registry
from seedwise.learners.base.wrappers import innermost
from seedwise.learners.common.settings import steps_of


def recipe(
    name: str, classifier: bool, prepare: ColumnTransformer, y: Array
) -> Callable[[int], Pipeline]:
    """A function from a seed to an unfitted Pipeline that takes the raw table, to learn ``y``."""
    own = _own_function(name, classifier) if ":" in name else None

    def pipeline(seed: int) -> Pipeline:
        model = own(seed) if own else registry.build(name, classifier, y)
        prepares_itself = any(isinstance(step, ColumnTransformer) for _, step in steps_of(model))
        if classifier:
            model = registry.family_of(innermost(model)).with_labels(model)
        first = [] if prepares_itself else [("prepare", clone(prepare))]
        return Pipeline([*first, ("model", model)])

    return pipeline


def _own_function(name: str, classifier: bool) -> Callable[[int], Model]:
    sys.path.append(str(Path.cwd()))
    try:
        function = resolve_name(name)
    except MemoryError:
        raise
    except Exception as error:
        raise InputError(
            f"--model {name} cannot be imported: {first_line(error)}.",
            "Give module:function, for a module in this folder or an installed one.",
        ) from error
    return partial(_called, function, name, classifier)


def _called(function: Callable[[int], Model], name: str, classifier: bool, seed: int) -> Model:
    remedy = "It must take a seed and return an unfitted scikit-learn estimator."
    with model_errors(f"--model {name}", remedy):
        model = function(seed)
        made = model.__sklearn_tags__().estimator_type
    wanted = "classifier" if classifier else "regressor"
    if made not in (wanted, None):
        raise InputError(
            f"--model {name} gives a {made}, but the target needs a {wanted}.",
            "Change the model, or set --task.",
        )
    return model
