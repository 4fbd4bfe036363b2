"""Where a training loop's checkpoint keeps the model's weights."""

from collections.abc import Mapping
from typing import Any

_NESTS = ("state_dict", "model_state_dict", "model_state", "model", "module", "net")


def extract_state_dict(state: Mapping[str, Any]) -> Mapping[str, Any]:
    """The weights without the optimiser's state that is saved beside them."""
    return next((state[key] for key in _NESTS if isinstance(state.get(key), Mapping)), state)
