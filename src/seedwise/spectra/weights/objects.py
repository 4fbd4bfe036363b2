"""The weights of models that are already in memory."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.state_dicts import extract_state_dict
from seedwise.core.wrappers import held_model
from seedwise.spectra.weights.tensors import (
    LazyTensor,
    Weights,
    from_numpy,
    from_torch,
    placeholder,
)


def weights_in(model: Any) -> Weights:
    """Read a module, a state dict, matrices, or a scikit-learn MLP inside any wrappers."""
    if hasattr(model, "named_estimators_"):
        members = {name: weights_in(member) for name, member in model.named_estimators_.items()}
        return Weights({f"{m}.{n}": t for m, w in members.items() for n, t in w.tensors.items()})
    if (inner := held_model(model)) is not None:
        return weights_in(inner)
    if hasattr(model, "coefs_"):
        return Weights({f"coefs_.{i}": from_numpy(w) for i, w in enumerate(model.coefs_)})
    if hasattr(model, "state_dict"):
        buffers = frozenset(name for name, _ in model.named_buffers() if "weight" not in name)
        return Weights(
            dict(_named_tensors(model.state_dict())), _hugging_face_config(model), buffers=buffers
        )
    model = list(model) if isinstance(model, Iterator) else model
    if isinstance(model, Mapping):
        tensors = _checkpoint_tensors(model)
    else:
        several = isinstance(model, list | tuple) and not _is_nested_matrix(model)
        tensors = dict(_named_tensors(model if several else {"matrix": model}))
    if not any(tensor.itemsize or tensor.shape for tensor in tensors.values()):
        raise InputError(
            f"This {type(model).__name__} holds no weights.",
            "Give a checkpoint's path, a PyTorch module or state dict, a fitted MLP, or matrices.",
        )
    return Weights(tensors)


def _checkpoint_tensors(checkpoint: Mapping[Any, Any]) -> dict[str, LazyTensor]:
    """The state dict's tensors, and a placeholder for each other entry that holds a matrix."""
    state_dict = extract_state_dict(checkpoint)
    tensors = dict(_named_tensors(state_dict))
    if state_dict is not checkpoint:
        for name, other in checkpoint.items():
            if other is not state_dict and any(len(t.shape) > 1 for _, t in _named_tensors(other)):
                tensors[str(name)] = placeholder("saved beside the model's weights")
    return tensors


def _named_tensors(value: Any, *names: str) -> Iterator[tuple[str, LazyTensor]]:
    """Every tensor in a nested structure, with its dotted path."""
    value = value.state_dict() if hasattr(value, "state_dict") else value
    value = value.toarray() if hasattr(value, "toarray") else value
    if hasattr(value, "is_quantized"):
        yield ".".join(names), from_torch(value)
    elif hasattr(value, "__array__") or _is_nested_matrix(value):
        array = np.asarray(value)
        # Nothing is quantised to 64 bits, so such integers are the weights themselves.
        is_int64 = array.dtype.kind == "i" and array.itemsize == 8
        yield ".".join(names), from_numpy(array.astype(float) if is_int64 else array)
    elif isinstance(value, Mapping | list | tuple):
        is_optimiser_state = isinstance(value, Mapping) and "param_groups" in value
        if not is_optimiser_state:
            for name, item in value.items() if isinstance(value, Mapping) else enumerate(value):
                yield from _named_tensors(item, *names, str(name))
    elif not (value is None or np.isscalar(value) or type(value).__name__ == "dtype"):
        yield ".".join(names), placeholder(type(value).__name__)


def _is_nested_matrix(value: Any) -> bool:
    if not isinstance(value, list) or not all(isinstance(row, list) and row for row in value):
        return False
    return len({*map(len, value)}) == 1 and all(isinstance(row[0], int | float) for row in value)


def _hugging_face_config(module: Any) -> dict[str, Any]:
    """The configuration of a Hugging Face model, merged with that of its first adapter."""
    adapter = next(iter(getattr(module, "peft_config", {}).values()), None)
    parts: list[Any] = [getattr(module, "config", None), adapter]
    return {k: v for part in parts if hasattr(part, "to_dict") for k, v in part.to_dict().items()}
