"""Unfitted copies of models."""

from typing import Any

from sklearn.base import clone


def clone_unfitted(model: Any) -> Any:
    """Like ``sklearn.base.clone``, but also for a constructor that alters its arguments.

    CatBoost's copies lists and drops None values, which ``clone`` refuses.
    """
    if type(model) in (list, tuple):
        return type(model)(map(clone_unfitted, model))
    try:
        return clone(model, safe=False)
    except (RuntimeError, KeyError):
        params = model.get_params(deep=False)
        return type(model)(**{name: clone_unfitted(value) for name, value in params.items()})
