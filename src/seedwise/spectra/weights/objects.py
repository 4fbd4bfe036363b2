"""The weights of models that are already in memory."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.state_dicts import extract_state_dict
from seedwise.spectra.weights.tensors import Tensor, Weights, from_numpy, from_torch, unread


def weights_in(model: Any) -> Weights:
    """From a module, a state dict, a scikit-learn MLP or what wraps one, or matrices."""
    for wrapped in ("best_estimator_", "model_", "regressor_", "estimator_", "module_"):
        if hasattr(model, wrapped):
            return weights_in(getattr(model, wrapped))
    if hasattr(model, "named_steps"):
        return weights_in(model[-1])
    if hasattr(model, "coefs_"):
        return Weights({f"coefs_.{i}": from_numpy(w) for i, w in enumerate(model.coefs_)})
    if hasattr(model, "state_dict"):
        buffers = frozenset(name for name, _ in model.named_buffers() if "weight" not in name)
        return Weights(dict(_flattened(model.state_dict())), _config(model), buffers=buffers)
    if hasattr(model, "named_estimators_"):
        members = {name: weights_in(member) for name, member in model.named_estimators_.items()}
        return Weights({f"{m}.{n}": t for m, w in members.items() for n, t in w.tensors.items()})
    model = list(model) if isinstance(model, Iterator) else model
    if isinstance(model, Mapping):
        tensors = dict(_flattened(nest := extract_state_dict(model)))
        for name, other in model.items() if nest is not model else ():
            if other is not nest and any(len(t.shape) > 1 for _, t in _flattened(other)):
                tensors[str(name)] = unread("saved beside the model's weights")
    else:
        several = isinstance(model, list | tuple) and not _is_nested_matrix(model)
        tensors = dict(_flattened(model if several else {"matrix": model}))
    if not any(tensor.size or tensor.shape for tensor in tensors.values()):
        raise InputError(
            f"This {type(model).__name__} holds no weights.",
            "Give a checkpoint's path, a PyTorch module or state dict, a fitted MLP, or matrices.",
        )
    return Weights(tensors)


def _flattened(value: Any, *names: str) -> Iterator[tuple[str, Tensor]]:
    value = value.state_dict() if hasattr(value, "state_dict") else value
    value = value.toarray() if hasattr(value, "toarray") else value
    if hasattr(value, "is_quantized"):
        yield ".".join(names), from_torch(value)
    elif hasattr(value, "__array__") or _is_nested_matrix(value):
        array = np.asarray(value)
        typed = array.dtype.kind == "i" and array.itemsize == 8  # Nothing is quantised to 64 bits.
        yield ".".join(names), from_numpy(array.astype(float) if typed else array)
    elif isinstance(value, Mapping | list | tuple):
        if not (isinstance(value, Mapping) and "param_groups" in value):  # An optimiser's state.
            for name, item in value.items() if isinstance(value, Mapping) else enumerate(value):
                yield from _flattened(item, *names, str(name))
    elif not (value is None or np.isscalar(value) or type(value).__name__ == "dtype"):
        yield ".".join(names), unread(type(value).__name__)


def _is_nested_matrix(value: Any) -> bool:
    if not isinstance(value, list) or not all(isinstance(row, list) and row for row in value):
        return False
    return len({*map(len, value)}) == 1 and all(isinstance(row[0], int | float) for row in value)


def _config(module: Any) -> dict[str, Any]:
    """What a Hugging Face model, and any adapter on it, would save beside their weights."""
    parts: list[Any] = [
        getattr(module, "config", None),
        *getattr(module, "peft_config", {}).values(),
    ][:2]
    return {k: v for part in parts if hasattr(part, "to_dict") for k, v in part.to_dict().items()}
