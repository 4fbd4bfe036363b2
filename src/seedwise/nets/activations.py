"""Detect whether a module ends in a softmax or a sigmoid.

Its outputs alone cannot show this, because small logits can look like probabilities.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor


@contextmanager
def record_activations() -> Iterator[list[tuple[str, Tensor]]]:
    """Collect the name and the result of each softmax and sigmoid that runs in this block."""
    results: list[tuple[str, Tensor]] = []
    try:  # Only this private mode sees inside TorchScript modules.
        from torch.utils._python_dispatch import TorchDispatchMode as Mode
    except ImportError:
        from torch.overrides import TorchFunctionMode as Mode  # type: ignore[assignment]

    class ActivationRecorder(Mode):
        def record(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            result = func(*args, **kwargs or {})
            if (name := func.__name__.partition(".")[0].strip("_")) in ("softmax", "sigmoid"):
                results.append((name, result.flatten()))
            return result

        __torch_dispatch__ = __torch_function__ = record

    with ActivationRecorder():  # type: ignore[no-untyped-call]
        yield results


def find_activation(scores: Tensor, recorded: list[tuple[str, Tensor]]) -> str | None:
    """The name of the activation that produced these scores, or None if they are raw."""
    if scores.shape[1] > 1 and scores.min() >= 0 and (scores.sum(dim=1) - 1).abs().max() < 1e-5:
        return "softmax"  # This also covers the mean of several softmaxes.
    return next((name for name, result in recorded if torch.equal(result, scores.flatten())), None)
