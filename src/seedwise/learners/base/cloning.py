"""Unfitted copies of models."""

from typing import Any

from sklearn.base import clone


def clone_unfitted(model: Any) -> Any:
    """``clone``, also for models that copy their lists or drop their Nones, as CatBoost does."""
    try:
        return clone(model, safe=False)
    except (RuntimeError, KeyError):
        return type(model)(**{n: _copied(v) for n, v in model.get_params(deep=False).items()})


def _copied(value: Any) -> Any:
    return (
        type(value)(map(_copied, value)) if type(value) in (list, tuple) else clone_unfitted(value)
    )
