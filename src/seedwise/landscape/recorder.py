"""Record the end of an optimiser's path, from inside the user's own training loop."""

from collections import deque
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from seedwise.core.errors import InputError
from seedwise.core.types import Array
from seedwise.landscape.paths import MAX_POINTS

_DIMENSIONS = 1021  # The sketch's size. A prime never aligns with the width of a layer.


class Recorder:
    """Record an optimiser's path. Call ``update`` after each step, then ``path_measures``.

    The recorder holds one copy of the weights, one more byte per weight, and 4 kB per iterate.
    Step lengths are exact. With over 1,021 weights, the points are a count sketch: the weights
    get random signs and are summed in 1,021 groups, which preserves distances to about 2%.

    Args:
        module: A module, its optimiser, or its parameters. Only trainable weights are recorded.
        keep: How many of the latest iterates to keep, from 2 to 2,000.

    Raises:
        InputError: If there are no trainable weights, or ``keep`` is out of range.

    Examples:
        >>> recorder = Recorder(nn.Linear(4, 2))
        >>> recorder.update()  # After each optimiser.step().
        >>> recorder.points.shape
        (2, 10)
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
        if not self._weights or not 2 <= keep <= MAX_POINTS:
            raise InputError(
                f"Cannot keep {keep} iterates of {len(self._weights)} trained tensors.",
                f"Give a module or its optimiser, and keep 2 to {MAX_POINTS:,}.",
            )
        self._last = self._flat_weights()
        generator = torch.Generator().manual_seed(0)
        bits = torch.randint(2, self._last.shape, generator=generator, dtype=torch.int8)
        self._signs = 2 * bits - 1
        self._moves: deque[Tensor] = deque(maxlen=keep - 1)

    def update(self) -> None:
        """Record the current weights. This does not synchronise with an accelerator."""
        current = self._flat_weights()
        step = current - self._last.to(current)
        self._last, self._signs = current, self._signs.to(current.device)
        width = min(len(step), _DIMENSIONS)
        sketch = nn.functional.pad(step * self._signs, (0, -len(step) % width)).view(-1, width)
        self._moves.append(torch.cat([step.norm()[None], sketch.sum(dim=0)]))

    @property
    def steps(self) -> Array:
        """The length of each recorded step."""
        return self._history()[:, 0]

    @property
    def points(self) -> Array:
        """An array of iterates x dimensions, relative to the first iterate that is kept."""
        return np.cumulative_sum(self._history()[:, 1:], axis=0, include_initial=True)

    def _flat_weights(self) -> Tensor:
        flat = torch.cat([weight.detach().reshape(-1) for weight in self._weights])
        return flat.to(torch.promote_types(flat.dtype, torch.float32))

    def _history(self) -> Array:
        if not self._moves:
            raise InputError("No step was recorded.", "Call update() after each optimiser step.")
        return np.array([move.numpy(force=True) for move in self._moves], float)
