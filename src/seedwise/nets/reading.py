"""Read a user's loader, data set or arrays into memory."""

import math
from itertools import islice
from operator import length_hint

from torch import nn
from torch.utils.data import DataLoader, Dataset

from seedwise.core.memory import check_memory
from seedwise.core.seeds import global_seed
from seedwise.nets.batches import Batch, batches_of, concat_batches, require_rows
from seedwise.nets.modes import torch_seed
from seedwise.nets.types import DataSource


def read_batches(
    data: DataSource,
    *,
    shuffle: bool = False,
    max_rows: int | None = None,
    max_cells: float = math.inf,
    copies: int = 1,
) -> list[Batch]:
    """Copy the batches to the CPU, since a loader may reuse its buffers or hold files open.

    Reading stops at ``max_rows`` rows, or after the batch that exceeds ``max_cells`` numbers.
    The data is refused if ``copies`` copies of it would not fit in memory. If it has a length,
    that is decided from its first batch. The caller seeds the random generators.
    """
    batches: list[Batch] = []
    rows = cells = n_bytes = 0
    for batch in batches_of(data, shuffle=shuffle):
        batch = batch if max_rows is None else batch.rows(slice(max_rows - rows))
        rows, cells = rows + batch.size, cells + batch.n_cells
        n_bytes += sum(values.nbytes for values in batch.inputs.values())
        limit = min(max_cells / max(cells, 1), (max_rows or math.inf) / max(rows, 1))
        growth = 1 if batches else min(_count_batches(data, batch), limit)
        check_memory(
            copies * n_bytes * growth, "Reading the rows into memory", "Use a sample of them."
        )
        batches.append(batch.copy())
        if rows == max_rows or cells > max_cells:
            break
    return require_rows(batches)


def in_memory(data: DataSource, module: nn.Module, max_cells: float = math.inf) -> Batch:
    """Read the rows as one batch, without changing the global random state."""
    with torch_seed(0), global_seed(0):
        batches = read_batches(data, max_cells=max_cells, copies=2)
    return concat_batches(batches, padding_of(module))


def first_batches(data: DataSource, count: int, *, shuffle: bool = False) -> list[Batch]:
    """Take the first batches as they are, on whatever device they come, with fixed seeds."""
    with torch_seed(0), global_seed(0):
        return require_rows(islice(batches_of(data, shuffle=shuffle), count))


def padding_of(module: nn.Module) -> int:
    """The id of a Hugging Face model's padding token, and 0 for any other module."""
    return getattr(getattr(module, "config", None), "pad_token_id", None) or 0


def _count_batches(data: DataSource, first: Batch) -> float:
    """Estimate the number of batches. It is 1 if the data has no length."""
    if isinstance(data, DataLoader):
        return length_hint(data, 1)
    return length_hint(data) / first.size if isinstance(data, Dataset) else 1
