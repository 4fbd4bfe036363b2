"""What a pool's modules say together, gathered with one of them in memory at a time."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from torch import nn

from seedwise.core.errors import InputError
from seedwise.core.types import Array
from seedwise.nets.batches import Batch
from seedwise.nets.modes import channels_last, copy_module, to_device
from seedwise.nets.outputs import Head


class Said(NamedTuple):
    """The members' mean, and on each row their variance summed over columns."""

    mean: Array
    spread: Array


def ask(
    modules: Sequence[nn.Module],
    weights: Array,
    sets: Sequence[Callable[[], Iterable[Batch]]],
    kind: str,
    device: Any,
) -> tuple[list[Said], list[Array]]:
    """What they say on each set of batches, and each one's own answers on the last."""
    each = []
    means: list[Any] = [0.0] * len(sets)
    squares: list[Any] = [0.0] * len(sets)
    for place in np.flatnonzero(weights).tolist():
        module = to_device(modules[place], device)
        for i, batches in enumerate(sets):
            said = said_by(module, batches(), kind).astype(float)
            means[i] += weights[place] * said
            squares[i] += weights[place] * np.square(said).sum(axis=1)
        each.append(said)
        del module  # Before the next is opened.
    if not all(np.isfinite(mean).all() for mean in means):
        raise InputError(
            "A member answers NaN on the new rows.", "Give an augment= that it can take."
        )
    unbiased = 1 / (1 - np.square(weights).sum() or 1)
    spreads = (
        unbiased * np.maximum(s - np.square(m).sum(axis=1), 0)
        for m, s in zip(means, squares, strict=True)
    )
    return [*map(Said, means, spreads)], each


def said_by(module: nn.Module, batches: Iterable[Batch], kind: str) -> Array:
    first = next(rest := iter(batches))
    if any(isinstance(part, nn.Conv2d) for part in module.modules()):
        module = copy_module(module)  # Its layout is about to change.
    with channels_last(module, first.rows(slice(2))):
        return Head.of(module, first, kind).answers(module, chain([first], rest))
