"""Low-rank (LoRA) adapters: two thin matrices whose scaled product is the update to a layer."""

import re
from typing import NamedTuple

from seedwise.spectra.weights import LazyTensor, Weights

_DOWN = re.compile(
    r"(?P<layer>.*)[._]lora[._](?P<embedding>embedding_)?(?P<side>A|down)\b(?P<rest>.*)"
)


class Adapter(NamedTuple):
    """The update ``scale * up @ down``. The scale is None if the checkpoint does not give it."""

    layer: str
    up_name: str
    up: LazyTensor
    down: LazyTensor
    scale: float | None

    @property
    def shape(self) -> tuple[int, int]:
        return self.up.shape[0], self.down.shape[1]


def find_adapter(name: str, weights: Weights) -> Adapter | None:
    """Return the adapter whose down-projection has this name, or None if there is none."""
    if (match := _DOWN.fullmatch(name)) is None:
        return None
    other = "B" if match["side"] == "A" else "up"
    up_name = name[: match.start("side")] + other + match["rest"]
    down, up = weights.tensors[name], weights.tensors.get(up_name)
    if up is None or up.shape[1:2] != down.shape[:1] or {up.kind, down.kind} != {"real"}:
        return None
    if not (down.shape and down.shape[0] and up.shape[0]) or up.matrix.shape[1] != down.shape[0]:
        return None
    scale = _scale(match["layer"], down.shape[0], weights)
    return Adapter(match["layer"], up_name, up.matrix, down.matrix, scale)


def _scale(layer: str, rank: int, weights: Weights) -> float | None:
    config = weights.config
    if (stored := weights.tensors.get(f"{layer}.alpha")) and stored.shape in ((), (1,)):
        return float(stored.rows().item()) / rank
    alpha = config.get("lora_alpha")
    if not isinstance(alpha, int | float) or config.get("alpha_pattern"):
        return None
    return float(alpha / (rank**0.5 if config.get("use_rslora") else rank))
