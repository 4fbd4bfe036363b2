"""Named tensors that are read a few rows at a time, wherever they are kept."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from math import ceil, prod
from typing import Any

import numpy as np

from seedwise.core.types import Array

_BLOCK_CELLS = 2**19


@dataclass(frozen=True)
class LazyTensor:
    """A tensor whose values are read lazily.

    Attributes:
        kind: ``"real"``, ``"integer"``, or the name of a type that cannot be read.
        itemsize: The bytes in each value.
        cells: A function that reads the values from one flat position up to another.
    """

    shape: tuple[int, ...]
    kind: str
    itemsize: int
    cells: Callable[[int, int], Array]

    def rows(self, start: int = 0, stop: int | None = None) -> Array:
        """Read a range of the first axis, with each entry flattened into a row."""
        height, width = self.shape[0] if self.shape else 1, prod(self.shape[1:])
        stop = height if stop is None else min(stop, height)
        return self.cells(start * width, stop * width).reshape(stop - start, width)

    def blocks(self, min_rows: int = 1) -> Iterator[Array]:
        """Read all the rows, in blocks of at least ``min_rows``."""
        step = max(min_rows, _BLOCK_CELLS // prod(self.shape[1:]))
        return (self.rows(start, start + step) for start in range(0, self.shape[0], step))

    def view(self, shape: tuple[int, ...], offset: int = 0) -> "LazyTensor":
        """View the cells from ``offset`` onwards in another shape."""
        return LazyTensor(
            shape, self.kind, self.itemsize, lambda a, b: self.cells(offset + a, offset + b)
        )

    @property
    def matrix(self) -> "LazyTensor":
        """The tensor with all axes after the first flattened into one."""
        return self.view((self.shape[0], prod(self.shape[1:])))

    @classmethod
    def of_rows(cls, height: int, width: int, rows: Callable[[int, int], Array]) -> "LazyTensor":
        """Make a real matrix whose rows are computed on demand."""

        def cells(start: int, stop: int) -> Array:
            first = start // width
            return rows(first, ceil(stop / width)).ravel()[start - first * width :][: stop - start]

        return cls((height, width), "real", 8, cells)


@dataclass(frozen=True)
class Weights:
    """A model's tensors.

    Attributes:
        config: What Hugging Face's ``config.json`` and ``adapter_config.json`` say, if anything.
        ordered: Whether the tensors are in the model's own order. Files sort them by name.
        buffers: The tensors that a module says are not trained.
    """

    tensors: Mapping[str, LazyTensor]
    config: Mapping[str, Any] = field(default_factory=dict)
    ordered: bool = True
    buffers: frozenset[str] = frozenset()


def placeholder(what: str) -> LazyTensor:
    """Make a placeholder for something unreadable, so that it can be listed as left out."""
    return LazyTensor((), what, 0, lambda start, stop: np.empty(0))


def from_numpy(array: Array) -> LazyTensor:
    def cells(start: int, stop: int) -> Array:
        return (array.reshape(-1) if array.flags.c_contiguous else array.flat)[start:stop]

    name = array.dtype.name
    kind = "integer" if array.dtype.kind in "iu" else "real" if "float" in name else name
    return LazyTensor(array.shape, kind, array.itemsize, cells)


def from_torch(tensor: Any) -> LazyTensor:
    def cells(start: int, stop: int) -> Array:
        dense = tensor.detach().dequantize() if tensor.is_quantized else tensor.detach().to_dense()
        values = dense.reshape(-1)[start:stop]
        return np.asarray((values if values.itemsize == 8 else values.float()).numpy(force=True))

    if hasattr(tensor, "materialize"):
        return placeholder("a lazy weight that has no shape yet")
    name = "meta" if tensor.is_meta else str(tensor.dtype).removeprefix("torch.")
    real = tensor.is_quantized or ("float" in name and "float4" not in name)
    kind = "real" if real else "integer" if "int" in name else name
    size = 4 if tensor.is_quantized else tensor.itemsize  # It is read as dequantised float32.
    return LazyTensor(tuple(tensor.shape), kind, size, cells)
