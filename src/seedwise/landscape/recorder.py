"""Keep the end of an optimiser's path, from inside the user's own training loop."""

from collections import deque
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from seedwise.core.errors import InputError
from seedwise.core.types import Array
from seedwise.landscape.paths import MOST_POINTS

_DIMENSIONS = 1021  # A prime, so that no layer's columns fall into step with it.


class Recorder:
    """Call ``update`` after each step, and give the recorder to ``path_measures``.

    It holds one copy of the weights, a byte for each, and 8 kB for each of the last ``keep``
    iterates. Their lengths of step are exact. Over 1,021 weights, the points are a sketch: the
    weights get random signs and are summed in 1,021 groups, which keeps distances to about 2%.
    """

    def __init__(
        self, module: nn.Module | torch.optim.Optimizer | Iterable[Tensor], keep: int = 1000
    ) -> None:
        given = module.parameters() if isinstance(module, nn.Module) else module
        if isinstance(given, torch.optim.Optimizer):
            given = [weight for group in given.param_groups for weight in group["params"]]
        self._weights = [
            w for w in given if getattr(w, "requires_grad", False) and not nn.parameter.is_lazy(w)
        ]
        if not self._weights or not 2 <= keep <= MOST_POINTS:
            raise InputError(
                f"Cannot keep {keep} iterates of {len(self._weights)} trained tensors.",
                f"Give a module or its optimiser, and keep 2 to {MOST_POINTS:,}.",
            )
        self._last = self._flat()
        generator = torch.Generator().manual_seed(0)
        self._signs = (
            torch.randint(2, self._last.shape, generator=generator, dtype=torch.int8) * 2 - 1
        )
        self._moves: deque[Tensor] = deque(maxlen=keep - 1)

    def update(self) -> None:
        """Nothing is read back from an accelerator here, so training does not wait."""
        now = self._flat()
        step, self._last, self._signs = now - self._last.to(now), now, self._signs.to(now.device)
        width = min(len(step), _DIMENSIONS)
        groups = nn.functional.pad(step * self._signs, (0, -len(step) % width)).view(-1, width)
        self._moves.append(torch.cat([step.norm()[None], groups.sum(dim=0)]))

    @property
    def steps(self) -> Array:
        return self._recorded()[:, 0]

    @property
    def points(self) -> Array:
        """Iterates x dimensions, measured from the first that is kept."""
        return np.cumulative_sum(self._recorded()[:, 1:], axis=0, include_initial=True)

    def _flat(self) -> Tensor:
        flat = torch.cat([weight.detach().reshape(-1) for weight in self._weights])
        return flat.to(torch.promote_types(flat.dtype, torch.float32))

    def _recorded(self) -> Array:
        if not self._moves:
            raise InputError("No step was recorded.", "Call update() after each optimiser step.")
        return np.array([move.numpy(force=True) for move in self._moves], float)
