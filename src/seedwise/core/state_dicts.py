"""Find a model's weights inside a training loop's checkpoint."""

from collections.abc import Mapping
from typing import Any

_WEIGHT_KEYS = ("state_dict", "model_state_dict", "model_state", "model", "module", "net")


def extract_state_dict(state: Mapping[str, Any]) -> Mapping[str, Any]:
    """The weights without the optimiser's state that is saved beside them."""
    return next((state[key] for key in _WEIGHT_KEYS if isinstance(state.get(key), Mapping)), state)
