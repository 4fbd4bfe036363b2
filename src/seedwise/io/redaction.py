"""Remove what a fitted model keeps for each training row but does not need to predict."""

from typing import Any

from seedwise.core.types import Model

# A student's sample weights are its soft labels, and out-of-bag predictions track the true ones.
_PER_ROW = ("_sample_weight", "oob_decision_function_", "oob_prediction_")


def drop_row_arrays(model: Model) -> None:
    """Clear these attributes in place, in the model and in every estimator inside it."""
    pending: list[Any] = [model]
    visited = set()
    while pending:
        part = pending.pop()
        if id(part) in visited:
            continue
        visited.add(id(part))
        if isinstance(part, list | tuple):
            pending += part
        elif isinstance(part, dict):
            pending += part.values()
        elif hasattr(part, "get_params") and not isinstance(part, type):
            attributes = vars(part)
            attributes.update({name: None for name in _PER_ROW if name in attributes})
            pending += attributes.values()
