"""The rows on which a landscape is measured, read once and split into random, equal batches."""

from collections.abc import Iterator

import torch
from torch import Tensor

from seedwise.core.errors import InputError
from seedwise.core.results import Finding
from seedwise.core.seeds import global_seed
from seedwise.nets.batches import Batch, array_of, batches_of, concat_batches
from seedwise.nets.modes import torch_seed
from seedwise.nets.reading import read_batches
from seedwise.nets.types import DataSource

_MAX_CELLS = 2**29
_AUGMENTED = Finding(
    "augmented",
    "The loader gives different rows on each pass, so one pass was kept and used throughout.",
    "To measure the plain training loss, give a loader without augmentation.",
)


class FixedBatches:
    """Rows that are held in memory, so that every pass over them gives the same batches.

    The rows are shuffled into new batches, unless the batches differ in shape as text does.
    """

    def __init__(self, data: DataSource, rows: int | None) -> None:
        if rows is not None and rows < 2:
            raise InputError("Cannot measure on fewer than 2 rows.", "Set rows to 2 or more.")
        self.findings = augmentation_findings(data)
        self.batches = read_batches(data, shuffle=True, max_rows=rows, max_cells=_MAX_CELLS)
        if sum(batch.n_cells for batch in self.batches) > _MAX_CELLS:
            raise InputError(
                f"The data holds over {_MAX_CELLS:,} numbers, which is too many to keep in memory.",
                "Measure on a sample with rows=. A few thousand rows are enough.",
            )
        self.size = sum(batch.size for batch in self.batches)
        self._all_rows = None
        if len({*map(_row_shapes, self.batches)}) == 1:
            self._all_rows = concat_batches(self.batches)
            count = -(-self.size // max(4, self.batches[0].size))
            parts = torch.randperm(self.size).tensor_split(count)
            self.batches = [*map(self._all_rows.rows, parts)]

    def draw(self) -> Batch:
        """Draw a random batch for one step of training."""
        if self._all_rows is not None:
            return self._all_rows.rows(torch.randint(self.size, (self.batches[0].size,)))
        # A batch of one row, on which BatchNorm cannot train, gets almost no chance.
        sizes = torch.tensor([batch.size - 0.999 for batch in self.batches])
        return self.batches[int(sizes.multinomial(1))]

    @property
    def targets(self) -> Tensor | None:
        """The targets of all the batches whose targets are shaped like the first one's."""
        found = [batch.target for batch in self.batches if batch.target is not None]
        return torch.cat([t for t in found if t.shape[1:] == found[0].shape[1:]]) if found else None


def augmentation_findings(data: DataSource) -> tuple[Finding, ...]:
    """Report a loader whose first batch depends on the random seed."""

    def first_batch(seed: int) -> list[bytes]:
        with torch_seed(seed), global_seed(seed):
            first = next(batches_of(data), Batch({}))
        return [array_of(values).tobytes() for values in first.inputs.values()]

    return () if isinstance(data, Iterator) or first_batch(0) == first_batch(1) else (_AUGMENTED,)


def _row_shapes(batch: Batch) -> tuple[torch.Size | None, ...]:
    return tuple(None if t is None else t.shape[1:] for t in (*batch.inputs.values(), batch.target))
