"""Convert every form of data that a module can be given to one type of batch."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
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
from seedwise.core.types import Array

_BATCH_SIZE = 256
_TARGET_KEYS = ("labels", "label", "targets", "target")


class Batch(NamedTuple):
    """A module's inputs, and their targets if known. Positional inputs are named "0", "1", ..."""

    inputs: dict[str, Tensor]
    target: Tensor | None = None

    @property
    def size(self) -> int:
        return len(next(iter(self.inputs.values())))

    @property
    def n_cells(self) -> int:
        return sum(values.numel() for values in self.inputs.values())

    @property
    def is_real_valued(self) -> bool:
        return all(values.is_floating_point() for values in self.inputs.values())

    def rows(self, index: Tensor | Array | slice | int) -> "Batch":
        if isinstance(index, Tensor) and index.ndim == 1:
            return self._map(lambda values: values.index_select(0, index.to(values.device)))
        return self._map(lambda values: values[index])

    def like(self, module: nn.Module) -> "Batch":
        """Move the batch to the module's device, and its real numbers to the module's precision."""
        weight = next(module.parameters(), torch.empty(0))
        return self._map(
            lambda t: t.to(weight.device, weight.dtype if t.is_floating_point() else None)
        )

    def copy(self) -> "Batch":
        """Copy the batch to the CPU, detached from any graph."""
        return self._map(lambda values: values.detach().to("cpu", copy=True))

    def trim_padding(self) -> "Batch":
        """Drop the trailing token positions that are padding in every row."""
        mask = self.inputs.get("attention_mask")
        if mask is None or mask.ndim != 2 or not mask.any():
            return self
        end = int(mask.any(dim=0).nonzero().max()) + 1
        inputs = {n: v[:, :end] if v.shape == mask.shape else v for n, v in self.inputs.items()}
        return Batch(inputs, self.target)

    def arguments(self, module: nn.Module) -> tuple[tuple[Any, ...], dict[str, Tensor]]:
        """Match the inputs to ``forward``'s parameters by name, or else pass them as one dict."""
        if "0" in self.inputs:
            return tuple(self.inputs.values()), {}
        parameters, has_kwargs = _parameters_of(type(module).forward)
        named = {name: values for name, values in self.inputs.items() if name in parameters}
        if has_kwargs and (named or not parameters):
            return (), self.inputs
        if not named and len(self.inputs) == 1 and isinstance(module, nn.Sequential):
            return tuple(self.inputs.values()), {}
        return ((), named) if named else ((self.inputs,), {})

    def _map(self, function: Callable[[Tensor], Tensor]) -> "Batch":
        inputs = {name: function(values) for name, values in self.inputs.items()}
        return Batch(inputs, None if self.target is None else function(self.target))


def forward(module: nn.Module, batch: Batch) -> Any:
    """Run the module on the batch, and return its raw output."""
    args, kwargs = batch.like(module).arguments(module)
    with forward_errors():
        return module(*args, **kwargs)


def forward_errors() -> AbstractContextManager[None]:
    return model_errors(
        "Running the module",
        "If it cannot take these rows, give batches like its training ones, or a tuple (X, y).",
    )


def backward(loss: Tensor) -> None:
    """Backpropagate the loss, which also runs the module's gradient hooks."""
    remedy = "Check the module's hooks, and that its output can be differentiated."
    with model_errors("The backward pass", remedy):
        loss.backward()


def batches_of(data: Any, *, shuffle: bool = False) -> Iterator[Batch]:
    """Iterate over the batches of a loader, a data set, ``(X, y)`` or ``X``.

    Rows that can be indexed come in their own order, or with ``shuffle`` in a random one,
    whatever the loader's sampler would do.
    """
    if isinstance(data, tuple | Mapping) or (hasattr(data, "shape") and hasattr(data, "__array__")):
        whole = as_batch(data)
        order = torch.randperm(whole.size) if shuffle else torch.arange(whole.size)
        yield from map(whole.rows, order.split(_BATCH_SIZE) if whole.size else ())
        return
    if isinstance(data, DataLoader):
        if (dataset := _dataset_of(data)) is not None:
            workers, collate = data.num_workers, data.collate_fn
            data = DataLoader(
                dataset, data.batch_size, shuffle, num_workers=workers, collate_fn=collate
            )
    elif isinstance(data, IterableDataset):
        data = DataLoader(data, _BATCH_SIZE)
    elif hasattr(data, "__getitem__") and not isinstance(data, list | str):
        data = DataLoader(data, _BATCH_SIZE, shuffle)
    if not isinstance(data, Iterable):
        raise InputError(f"The data is a {type(data).__name__}.", "Give a loader, or (X, y).")
    yield from map(as_batch, data)


def _dataset_of(loader: Any) -> Any:
    """The loader's data set if a built-in sampler visits each row once, and otherwise None."""
    sampler, dataset = loader.sampler, loader.dataset
    if not loader.batch_size:
        return None
    if type(sampler) is SubsetRandomSampler:
        return Subset(dataset, sampler.indices)
    is_permutation = type(sampler) is RandomSampler and not sampler.replacement
    visits_once = is_permutation or type(sampler) is SequentialSampler
    return dataset if visits_once and len(sampler) == len(dataset) else None


def as_batch(item: Any) -> Batch:
    """Convert a tensor, a dict that may hold ``labels``, or a tuple that ends in its targets."""
    target = None
    if isinstance(item, tuple | list):
        parts, target = (item[:-1], item[-1]) if len(item) > 1 else (item, None)
        item = parts[0] if len(parts) == 1 else {str(i): part for i, part in enumerate(parts)}
    if getattr(getattr(item, "dtype", None), "names", None):
        item = {name: item[name] for name in item.dtype.names}
    given = dict(item) if isinstance(item, Mapping) else {"0": item}
    for name in _TARGET_KEYS:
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
            f"A batch has parts of {sorted(sizes)} rows.", "Give every part the same length."
        )
    return batch


def require_rows(batches: Iterable[Batch]) -> list[Batch]:
    """Collect the batches in a list, and refuse an empty one."""
    if not (collected := list(batches)):
        raise InputError("The data has no rows.", "Give a loader that can be read again.")
    return collected


def require_targets(target: Tensor | None, subject: str) -> Tensor:
    """Return the targets, or refuse the data that ``subject`` names because it has none."""
    if target is None:
        raise InputError(f"{subject} has no targets.", "Give (X, y), or labelled batches.")
    return target


def concat_batches(batches: Iterable[Batch], padding: int = 0) -> Batch:
    """Join batches. Text with an attention mask is padded on the right with the id ``padding``."""
    parts = require_rows(batches)

    def concat(name: str) -> Tensor:
        pieces = [part.inputs[name] for part in parts]
        if "attention_mask" in parts[0].inputs and pieces[0].ndim == 2:
            width = max(piece.shape[1] for piece in pieces)
            fill = 0 if name.endswith(("mask", "type_ids")) else padding
            pieces = [nn.functional.pad(p, (0, width - p.shape[1]), value=fill) for p in pieces]
        if len({piece.shape[1:] for piece in pieces}) > 1:
            raise InputError(
                "The batches' rows differ in shape.",
                "Resize or pad them to one shape, or give an attention_mask.",
            )
        return torch.cat([piece.cpu() for piece in pieces])

    inputs = {name: concat(name) for name in parts[0].inputs}
    targets = [part.target for part in parts if part.target is not None]
    return Batch(inputs, torch.cat(targets).cpu() if targets else None)


def records(batch: Batch) -> Array:
    """Pack the inputs into one NumPy array, which is structured if there are several inputs."""
    arrays = {name: array_of(values) for name, values in batch.inputs.items()}
    if [*arrays] == ["0"]:
        return arrays["0"]
    packed = np.empty(batch.size, [(name, a.dtype, a.shape[1:]) for name, a in arrays.items()])
    for name, array in arrays.items():
        packed[name] = array
    return packed


def array_of(values: Tensor) -> Array:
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
    """The names of a method's parameters, and whether it also takes ``**kwargs``."""
    _, *found = inspect.signature(forward).parameters.values()
    names = {p.name for p in found if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    return names, any(p.kind == p.VAR_KEYWORD for p in found)
