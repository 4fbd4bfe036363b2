"""What a knob of a sweep turns: the rows, their labels, the recipe, or the module itself."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import torch
from torch import nn

from seedwise.core.errors import InputError, unknown_choice
from seedwise.core.truth import check_no_padding
from seedwise.nets.batches import Batch, array_of

_OURS = ("rows", "label_noise", "lr", "batch_size", "epochs")


@dataclass(frozen=True)
class Setting:
    """Everything that one cell is trained from. ``recipe`` goes to ``seedwise.torch.train``."""

    build: Callable[..., nn.Module]
    rows: Batch
    recipe: Mapping[str, Any]
    seed: int
    most: int | None = None
    noise: float = 0

    def turned(self, knob: str, value: Any) -> Self:
        if knob == "rows":
            _check(knob, value, 2, self.rows.size)
            return replace(self, most=int(value))
        if knob == "label_noise":
            _check(knob, value, 0, 1)
            if (
                (y := self.rows.target) is None
                or y.numel() != len(y)
                or (y.is_floating_point() and len(y.unique()) > 2)
            ):
                raise InputError("Label noise needs classes.", "Give one class number a row.")
            check_no_padding(array_of(y), "The targets hold")
            return replace(self, noise=value)
        if knob == "lr":
            optimizer = partial(self.recipe.get("optimizer") or torch.optim.Adam, lr=value)
            _check_takes(optimizer, "The optimizer takes no lr.", "lr", [], [])
            return replace(self, recipe={**self.recipe, "optimizer": optimizer})
        if knob in _OURS:
            _check(knob, value, 1, 10**9)
            return replace(self, recipe={**self.recipe, knob: int(value)})
        cause = f"The knob {knob!r} is not an argument of the function that builds the module."
        _check_takes(build := partial(self.build, **{knob: value}), cause, knob, _OURS)
        return replace(self, build=build)

    def training_rows(self) -> Batch:
        """Fewer rows are among the more, and so are the fewer labels that are drawn again."""
        rows, generator = self.rows, torch.Generator().manual_seed(self.seed)
        order, chances = (f(rows.size, generator=generator) for f in (torch.randperm, torch.rand))
        if self.noise and (y := rows.target) is not None:
            classes = y.unique()
            drawn = classes[torch.randint(len(classes), y.shape, generator=generator)]
            rows = Batch(rows.inputs, drawn.where(chances.view(y.shape) < self.noise, y))
        return rows if self.most is None else rows.rows(order[: self.most].sort().values)


def _check(knob: str, value: Any, least: float, most: float) -> None:
    if not isinstance(value, int | float) or not least <= value <= most:
        raise InputError(f"The knob {knob!r} is at {value!r}.", f"Give {least} to {most:,}.")


def _check_takes(call: partial[Any], cause: str, knob: str, others: Any, *given: Any) -> None:
    signature = inspect.signature(call.func)
    try:
        signature.bind_partial(*call.args, *given, **call.keywords)
    except TypeError as error:
        raise unknown_choice(cause, knob, [*signature.parameters, *others]) from error
