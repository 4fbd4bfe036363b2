"""Read a user's data once, without a trace in the random state, to ask modules about it."""

import math
from collections.abc import Sequence
from itertools import islice
from operator import length_hint
from typing import Any

import numpy as np
from torch import nn
from torch.utils.data import DataLoader, Dataset

from seedwise.core.errors import InputError
from seedwise.core.memory import check_memory
from seedwise.core.pool import Pool
from seedwise.core.seeds import global_seed
from seedwise.core.truth import check_classes, check_no_padding
from seedwise.core.types import Array, Label
from seedwise.nets.batches import Batch, array_of, batches_of, concat_batches
from seedwise.nets.modes import seeded, to_device
from seedwise.nets.outputs import Head


def in_memory(data: Any, module: nn.Module, most_cells: float = math.inf) -> Batch:
    """All the rows as one batch, or the first that fill ``most_cells``."""
    return concat_batches(_read(data, 0, most_cells, copies=2), padding_of(module))


def _read(data: Any, seed: int, most_cells: float = math.inf, copies: int = 1) -> list[Batch]:
    """Data that states its length is judged by its first batch, and any other as it comes."""
    batches: list[Batch] = []
    cells = held = 0
    with seeded(seed), global_seed(seed):
        for batch in batches_of(data):
            cells += sum(values.numel() for values in batch.inputs.values())
            held += sum(values.nbytes for values in batch.inputs.values())
            ahead = 1 if batches else min(_batches_in(data, batch), most_cells / max(cells, 1))
            check_memory(
                copies * held * ahead, "Reading the rows into memory", "Use a sample of them."
            )
            batches.append(copied(batch))
            if cells > most_cells:
                break
    return batches


def _batches_in(data: Any, first: Batch) -> float:
    """One, where that is not known."""
    if isinstance(data, DataLoader):
        return length_hint(data, 1)
    return length_hint(data) / first.size if isinstance(data, Dataset) else 1


def check_columns(y: Array, classes: int) -> None:
    check_no_padding(y, "The targets hold")
    if not np.isin(y, np.arange(classes)).all():
        cause = f"The targets do not fit the module's {classes} classes."
        raise InputError(
            cause, f"Give targets from 0 to {classes - 1}, as its columns are numbered."
        )


def first_batches(data: Any, count: int, *, shuffled: bool = False) -> list[Batch]:
    if not (batches := [*islice(batches_of(data, shuffled=shuffled), count)]):
        raise InputError("The data has no rows.", "Give a loader that can be read again.")
    return batches


def padding_of(module: nn.Module) -> int:
    return getattr(getattr(module, "config", None), "pad_token_id", None) or 0


class EvalSet:
    """Rows that are read once, so that every module is asked the same ones."""

    def __init__(self, data: Any, device: Any, kind: str | None = None, seed: int = 0) -> None:
        self.batches = _read(data, seed)
        if len({tuple(t.ndim for t in batch.inputs.values()) for batch in self.batches}) > 1:
            raise InputError(
                "A module cannot take these rows: the batches differ in their number of axes.",
                "A list is read as a list of batches. Give inputs and targets as a tuple (X, y).",
            )
        self.target = concat_batches(Batch({}, batch.target) for batch in self.batches).target
        self.device, self.kind, self.seed = device, kind, seed

    def answers(self, module: nn.Module) -> Array:
        module = to_device(module, self.device)
        with seeded(self.seed):
            head = Head.of(module, Batch(self.batches[0].inputs, self.target), self.kind)
            self.kind = head.kind  # The first module settles it for all.
            return head.answers(module, self.batches)

    def pool(
        self,
        answers: Sequence[Array],
        names: Sequence[str] | None = None,
        classes: Sequence[Label] | None = None,
        **options: Any,
    ) -> Pool:
        y = None if self.target is None else array_of(self.target)
        if self.kind == "probabilities":
            width = answers[0].shape[1]
            classes = check_classes(
                range(width) if classes is None else classes, answers[0][None], self.kind
            )
            if y is not None and y.size == len(y):
                check_columns(y, width)
                y = np.asarray(classes)[y.ravel().astype(int)]
        return Pool(answers, y, self.kind, classes, names, **options)


def copied(batch: Batch) -> Batch:
    """A loader may reuse its buffers, or hold a file open for each tensor that it shares."""
    inputs = {name: values.detach().to("cpu", copy=True) for name, values in batch.inputs.items()}
    return Batch(
        inputs, None if batch.target is None else batch.target.detach().to("cpu", copy=True)
    )
