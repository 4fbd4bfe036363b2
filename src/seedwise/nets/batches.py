"""Whatever a user feeds a module, as batches of one shape."""

import inspect
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import (
    DataLoader,
    IterableDataset,
    RandomSampler,
    SequentialSampler,
    Subset,
    SubsetRandomSampler,
)

from seedwise.core.errors import InputError, model_errors

_BATCH = 256
_TARGETS = ("labels", "label", "targets", "target")


class Batch(NamedTuple):
    """A module's inputs, and their targets if known. Positional inputs are named "0", "1", ..."""

    inputs: dict[str, Tensor]
    target: Tensor | None = None

    @property
    def size(self) -> int:
        return len(next(iter(self.inputs.values())))

    def rows(self, which: Any) -> "Batch":
        def taken(values: Tensor) -> Tensor:
            numbered = isinstance(which, Tensor) and which.ndim == 1
            return values.index_select(0, which.to(values.device)) if numbered else values[which]

        inputs = {name: taken(values) for name, values in self.inputs.items()}
        return Batch(inputs, None if self.target is None else taken(self.target))

    def like(self, module: nn.Module) -> "Batch":
        """On the module's device, and with real numbers in its precision."""
        weight = next(module.parameters(), torch.empty(0))

        def moved(values: Tensor) -> Tensor:
            return values.to(weight.device, weight.dtype if values.is_floating_point() else None)

        inputs = {name: moved(values) for name, values in self.inputs.items()}
        return Batch(inputs, None if self.target is None else moved(self.target))

    def trimmed(self) -> "Batch":
        """Without the padding that no row of text reaches into."""
        mask = self.inputs.get("attention_mask")
        if mask is None or mask.ndim != 2 or not mask.any():
            return self
        end = int(mask.any(dim=0).nonzero().max()) + 1
        inputs = {n: v[:, :end] if v.shape == mask.shape else v for n, v in self.inputs.items()}
        return Batch(inputs, self.target)

    def arguments(self, module: nn.Module) -> tuple[tuple[Any, ...], dict[str, Tensor]]:
        """Named inputs go to the parameters of that name, or if there are none, in one dict."""
        if "0" in self.inputs:
            return tuple(self.inputs.values()), {}
        takes, any_name = _parameters_of(type(module).forward)
        named = {name: values for name, values in self.inputs.items() if name in takes}
        if any_name and (named or not takes):
            return (), self.inputs
        if not named and len(self.inputs) == 1 and isinstance(module, nn.Sequential):
            return tuple(self.inputs.values()), {}
        return ((), named) if named else ((self.inputs,), {})


def forward(module: nn.Module, batch: Batch) -> Any:
    """The module's output for the batch, as the module gives it."""
    args, kwargs = batch.like(module).arguments(module)
    with forward_errors():
        return module(*args, **kwargs)


def forward_errors() -> AbstractContextManager[None]:
    return model_errors(
        "Running the module",
        "If it cannot take these rows, give batches like its training ones, or a tuple (X, y).",
    )


def backward_errors() -> AbstractContextManager[None]:
    return model_errors(
        "The backward pass", "Check the module's hooks, and that its output can be differentiated."
    )


def batches_of(data: Any, *, shuffled: bool = False) -> Iterator[Batch]:
    """From a loader, a data set, ``(X, y)`` or ``X``.

    Where the rows can be reached by number they come in order, or if asked, in a random one.
    """
    if isinstance(data, tuple | Mapping) or (hasattr(data, "shape") and hasattr(data, "__array__")):
        whole = as_batch(data)
        order = torch.randperm(whole.size) if shuffled else torch.arange(whole.size)
        yield from map(whole.rows, order.split(_BATCH) if whole.size else ())
        return
    if isinstance(data, DataLoader):
        if (rows := _rows_of(data)) is not None:
            options: dict[str, Any] = {
                "collate_fn": data.collate_fn,
                "num_workers": data.num_workers,
            }
            data = DataLoader(rows, data.batch_size, shuffled, **options)
    elif isinstance(data, IterableDataset):
        data = DataLoader(data, _BATCH)
    elif hasattr(data, "__getitem__") and not isinstance(data, list | str):
        data = DataLoader(data, _BATCH, shuffled)
    if not isinstance(data, Iterable):
        raise InputError(f"The data is a {type(data).__name__}.", "Give a loader, or (X, y).")
    yield from map(as_batch, data)


def _rows_of(loader: Any) -> Any:
    """The data set that a loader goes through once, if its sampler is one of the plain ones."""
    sampler, rows = loader.sampler, loader.dataset
    if not loader.batch_size:
        return None
    if type(sampler) is SubsetRandomSampler:
        return Subset(rows, sampler.indices)
    once = type(sampler) is RandomSampler and not sampler.replacement
    return (
        rows if (once or type(sampler) is SequentialSampler) and len(sampler) == len(rows) else None
    )


def as_batch(item: Any) -> Batch:
    """From a tensor, a dict with any ``labels``, or several parts that end in the target."""
    target = None
    if isinstance(item, tuple | list):
        parts, target = (item[:-1], item[-1]) if len(item) > 1 else (item, None)
        item = parts[0] if len(parts) == 1 else {str(i): part for i, part in enumerate(parts)}
    if getattr(getattr(item, "dtype", None), "names", None):
        item = {name: item[name] for name in item.dtype.names}
    given = dict(item) if isinstance(item, Mapping) else {"0": item}
    for name in _TARGETS:
        found = given.pop(name, None)
        target = found if target is None else target
    inputs = {name: t for name, values in given.items() if (t := _tensor(values)) is not None}
    batch = Batch(inputs, None if target is None else _tensor(target))
    if not inputs or (target is not None and batch.target is None):
        raise InputError(
            "A batch holds something other than rows of numbers, such as text or a single sample.",
            "Tokenise text, number the classes from 0, and give samples through a DataLoader.",
        )
    if len(sizes := {len(t) for t in (*inputs.values(), batch.target) if t is not None}) > 1:
        raise InputError(
            f"A batch has parts of {sorted(sizes)} rows.", "Give each one entry a row."
        )
    return batch


def concat_batches(batches: Iterable[Batch], padding: int = 0) -> Batch:
    """One batch. Text with an attention mask is padded on the right, its ids with ``padding``."""
    parts = list(batches)
    if not parts:
        raise InputError("The data has no rows.", "Give a loader that can be read again.")

    def whole(name: str, pieces: list[Tensor]) -> Tensor:
        if "attention_mask" in parts[0].inputs and pieces[0].ndim == 2:
            width, fill = (
                max(p.shape[1] for p in pieces),
                0 if name.endswith(("mask", "type_ids")) else padding,
            )
            pieces = [nn.functional.pad(p, (0, width - p.shape[1]), value=fill) for p in pieces]
        if len({piece.shape[1:] for piece in pieces}) > 1:
            raise InputError(
                "The batches' rows differ in shape.",
                "Resize or pad them to one shape, or give an attention_mask.",
            )
        return torch.cat([piece.cpu() for piece in pieces])

    inputs = {name: whole(name, [part.inputs[name] for part in parts]) for name in parts[0].inputs}
    targets = [part.target for part in parts if part.target is not None]
    return Batch(inputs, torch.cat(targets).cpu() if targets else None)


def records(batch: Batch) -> np.ndarray[Any, Any]:
    """The inputs as one NumPy array with an entry a row, structured if they are several."""
    arrays = {name: array_of(values) for name, values in batch.inputs.items()}
    if [*arrays] == ["0"]:
        return arrays["0"]
    packed = np.empty(batch.size, [(name, a.dtype, a.shape[1:]) for name, a in arrays.items()])
    for name, array in arrays.items():
        packed[name] = array
    return packed


def array_of(values: Tensor) -> np.ndarray[Any, Any]:
    half = values.dtype in (torch.float16, torch.bfloat16)
    return (values.float() if half else values).numpy(force=True)


def _tensor(values: Any) -> Tensor | None:
    if isinstance(values, Tensor):
        return values if values.ndim else None
    array = np.asarray(values)
    if array.dtype.kind not in "biuf" or not array.ndim:
        return None
    return torch.from_numpy(np.require(array, requirements=["C", "W"]))


@cache
def _parameters_of(forward: Any) -> tuple[set[str], bool]:
    """Their names, and whether any other name is taken too."""
    _, *found = inspect.signature(forward).parameters.values()
    names = {p.name for p in found if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    return names, any(p.kind == p.VAR_KEYWORD for p in found)
