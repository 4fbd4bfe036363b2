"""The weights of models that are already in memory."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.states import unnested
from seedwise.io.weights.tensors import Tensor, Weights, from_numpy, from_torch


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
    if isinstance(model, Mapping):
        tensors = dict(_flattened(unnested(model)))
    elif isinstance(model, list | tuple) and not all(np.ndim(row) == 1 for row in model):
        tensors = dict(_flattened(model))
    else:
        tensors = dict(
            _flattened({"matrix": np.array(model) if isinstance(model, list) else model})
        )
    if not tensors:
        raise InputError(
            f"This {type(model).__name__} holds no weights.",
            "Give a checkpoint's path, a PyTorch module or state dict, a fitted MLP, or matrices.",
        )
    return Weights(tensors)


def _flattened(value: Any, *names: str) -> Iterator[tuple[str, Tensor]]:
    if isinstance(value, Mapping | list | tuple):
        for name, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _flattened(item, *names, str(name))
    elif hasattr(value, "is_quantized"):
        yield ".".join(names), from_torch(value)
    elif hasattr(value, "__array__"):
        array = np.asarray(value)
        typed = array.dtype.kind == "i" and array.itemsize == 8  # Nothing is quantised to 64 bits.
        yield ".".join(names), from_numpy(array.astype(float) if typed else array)


def _config(module: Any) -> dict[str, Any]:
    """What a Hugging Face model, and any adapter on it, would save beside their weights."""
    parts: list[Any] = [
        getattr(module, "config", None),
        *getattr(module, "peft_config", {}).values(),
    ][:2]
    return {k: v for part in parts if hasattr(part, "to_dict") for k, v in part.to_dict().items()}
