"""Apply a sweep's hyperparameter to the rows, their labels, the training options or the module."""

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

_BUILT_IN = ("rows", "label_noise", "lr", "batch_size", "epochs")


@dataclass(frozen=True)
class CellConfig:
    """Everything that one cell is trained from. ``recipe`` goes to ``seedwise.torch.train``."""

    build: Callable[..., nn.Module]
    rows: Batch
    recipe: Mapping[str, Any]
    seed: int
    max_rows: int | None = None
    label_noise: float = 0

    def with_value(self, name: str, value: Any) -> Self:
        """Return a copy in which one hyperparameter has this value."""
        if name == "rows":
            _check_range(name, value, 2, self.rows.size)
            return replace(self, max_rows=int(value))
        if name == "label_noise":
            _check_range(name, value, 0, 1)
            y = self.rows.target
            if y is None or y.numel() != len(y) or (y.is_floating_point() and len(y.unique()) > 2):
                raise InputError("Label noise needs classes.", "Give one class number per row.")
            check_no_padding(array_of(y), "The targets hold")
            return replace(self, label_noise=value)
        if name == "lr":
            optimizer = partial(self.recipe.get("optimizer") or torch.optim.Adam, lr=value)
            _check_call(optimizer, name, "the optimizer", [])
            return replace(self, recipe={**self.recipe, "optimizer": optimizer})
        if name in _BUILT_IN:
            _check_range(name, value, 1, 10**9)
            return replace(self, recipe={**self.recipe, name: int(value)})
        build = partial(self.build, **{name: value})
        _check_call(build, name, "the function that builds the module")
        return replace(self, build=build)

    def training_rows(self) -> Batch:
        """Subsample the rows and corrupt their labels. Both sets are nested across the cells."""
        rows, generator = self.rows, torch.Generator().manual_seed(self.seed)
        order = torch.randperm(rows.size, generator=generator)
        chances = torch.rand(rows.size, generator=generator)
        if self.label_noise and (y := rows.target) is not None:
            classes = y.unique()
            drawn = classes[torch.randint(len(classes), y.shape, generator=generator)]
            rows = Batch(rows.inputs, drawn.where(chances.view(y.shape) < self.label_noise, y))
        return rows if self.max_rows is None else rows.rows(order[: self.max_rows].sort().values)


def _check_range(name: str, value: object, low: float, high: float) -> None:
    if not isinstance(value, int | float) or not low <= value <= high:
        raise InputError(f"{name!r} cannot be {value!r}.", f"Give {low} to {high:,}.")


def _check_call(call: partial[Any], name: str, callee: str, *args: object) -> None:
    """Refuse a hyperparameter that the function does not accept, without calling it."""
    signature = inspect.signature(call.func)
    try:
        signature.bind_partial(*call.args, *args, **call.keywords)
    except TypeError as error:
        choices = [*signature.parameters, *(() if name in _BUILT_IN else _BUILT_IN)]
        raise unknown_choice(f"{name!r} is not an argument of {callee}.", name, choices) from error
