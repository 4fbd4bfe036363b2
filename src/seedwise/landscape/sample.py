"""The rows on which a landscape is measured: read once, and dealt into even, random batches."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from seedwise.core.errors import InputError
from seedwise.core.results import Finding
from seedwise.core.seeds import global_seed
from seedwise.nets.batches import Batch, array_of, batches_of
from seedwise.nets.modes import seeded
from seedwise.torch.reading import copied

_MOST_CELLS = 2**29
_REDRAWN = Finding(
    "augmented",
    "The loader gives other rows on each pass, so one pass was kept and used throughout.",
    "To measure the plain training loss, give a loader without augmentation.",
)


class Sample:
    """Batches that differ in shape, as padded text does, stay as they came."""

    def __init__(self, data: Any, rows: int | None) -> None:
        self.findings = redrawn(data)
        self.batches = _first_rows(data, rows)
        self.size = sum(batch.size for batch in self.batches)
        self._whole = _whole(self.batches)
        if self._whole is not None:
            count = -(-self.size // max(4, self.batches[0].size))
            self.batches = [*map(self._whole.rows, torch.randperm(self.size).tensor_split(count))]

    def draw(self) -> Batch:
        """Rows for one step of training."""
        if self._whole is not None:
            return self._whole.rows(torch.randint(self.size, (self.batches[0].size,)))
        sizes = torch.tensor([batch.size - 0.999 for batch in self.batches])  # Not a lone row.
        return self.batches[int(sizes.multinomial(1))]

    @property
    def targets(self) -> Tensor | None:
        """Those of the first batch's shape."""
        found = [batch.target for batch in self.batches if batch.target is not None]
        return torch.cat([t for t in found if t.shape[1:] == found[0].shape[1:]]) if found else None


def redrawn(data: Any) -> tuple[Finding, ...]:
    def start(seed: int) -> list[bytes]:
        with seeded(seed), global_seed(seed):
            first = next(batches_of(data), Batch({}))
        return [array_of(values).tobytes() for values in first.inputs.values()]

    return (_REDRAWN,) * (not isinstance(data, Iterator) and start(0) != start(1))


def _first_rows(data: Any, rows: int | None) -> list[Batch]:
    if rows is not None and rows < 2:
        raise InputError(f"Cannot measure on {rows} rows.", "Ask for 2 or more.")
    batches, count, cells = [], 0, 0
    for batch in batches_of(data, shuffled=True):
        batches.append(copied(batch.rows(slice(rows and rows - count))))
        count, cells = count + batch.size, cells + sum(t.numel() for t in batch.inputs.values())
        if rows and count >= rows:
            break
        if cells > _MOST_CELLS:
            raise InputError(
                f"The data holds over {_MOST_CELLS:,} numbers, and is kept in memory.",
                "Measure on a sample: a few thousand are enough for rows=.",
            )
    if not batches:
        raise InputError("The data has no rows.", "Give a loader that can be read again.")
    return batches


def _whole(batches: list[Batch]) -> Batch | None:
    def shapes(batch: Batch) -> tuple[object, ...]:
        return (*(t is not None and t.shape[1:] for t in (*batch.inputs.values(), batch.target)),)

    if len({*map(shapes, batches)}) > 1:
        return None
    inputs = {name: torch.cat([b.inputs[name] for b in batches]) for name in batches[0].inputs}
    targets = [batch.target for batch in batches if batch.target is not None]
    return Batch(inputs, torch.cat(targets) if targets else None)
