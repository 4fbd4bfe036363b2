"""Dequantise 8-bit weights with the scales that are stored beside them."""

import re
from collections.abc import Mapping
from math import ceil, prod

import numpy as np

from seedwise.core.types import Array
from seedwise.spectra.weights import LazyTensor

# These suffixes of a layer's name mark its scales, its zero points and packed weights.
_SCALES = ("weight_scale", "weight_scale_inv", "weight._scale", "scale_weight", "SCB")
_BARE_SCALES = ("weight.scale", "scales", "scale")
_ZEROS = ("weight_zero_point", "weight.zero_point", "zero_point")
_PACKED = ("qweight", "qzeros", "weight_packed", "_blocks")


def find_scales(name: str, tensors: Mapping[str, LazyTensor]) -> tuple[str | None, str | None]:
    """Return the names of the tensors that hold a weight's scales and zero points, if any do."""

    def first(endings: tuple[str, ...]) -> str | None:
        layer = name.removesuffix("._data").removesuffix("_qdata").removesuffix("weight")
        names = [layer + ending for ending in endings]
        names += [name + ending.removeprefix("weight") for ending in endings[:2]]
        return next((found for found in names if found in tensors), None)

    # In a layer of full precision, a bare "scale" is a learnt gain, and not for quantisation.
    return first(_SCALES + _BARE_SCALES if tensors[name].itemsize == 1 else _SCALES), first(_ZEROS)


def is_scale(leaf: str) -> bool:
    return bool(re.search(r"(^|_)q?(scales?|zeros|zero_point|biases|absmax)(_|$)", leaf))


def is_packed(name: str, tensors: Mapping[str, LazyTensor]) -> bool:
    """Whether each entry holds several weights, or codes that stand for them."""
    two_per_byte = tensors[name].kind == "integer" and f"{name}_scale_2" in tensors
    return name.endswith(_PACKED) or f"{name}.absmax" in tensors or two_per_byte


def dequantise(
    matrix: LazyTensor, scales: LazyTensor, zeros: LazyTensor | None, name: str
) -> LazyTensor | None:
    """Apply scales per tensor, row, column or block. Return None for any other layout.

    ``name`` is that of the scales, whose suffix shows which library wrote them.
    """
    height, width = matrix.shape
    grid = scales.shape
    if len(grid) < 2 or prod(grid[1:]) == 1:
        count = prod(grid)
        grid = (1, count) if count == width != height else (count, 1)
    prefer_power = name.endswith("_inv")
    sides = [_block_side(*pair, prefer_power) for pair in zip(matrix.shape, grid, strict=False)]
    mismatch = zeros is not None and prod(zeros.shape) not in (1, prod(grid))
    if len(grid) > 2 or not all(sides) or mismatch or scales.kind != "real":
        return None
    unit = 1 / 127 if name.endswith("SCB") else 1  # bitsandbytes stores the largest entry.

    def rows(start: int, stop: int) -> Array:
        def broadcast(stored: LazyTensor) -> Array:
            values = np.resize(stored.rows().astype(float), grid)
            return values[np.arange(start, stop) // sides[0]].repeat(sides[1], axis=1)[:, :width]

        codes = matrix.rows(start, stop).astype(float)
        codes = codes - broadcast(zeros) if zeros else codes
        return np.asarray(codes * broadcast(scales) * unit)

    return LazyTensor.of_rows(height, width, rows)


def _block_side(length: int, count: int, prefer_power: bool) -> int:
    """Return the side of each of ``count`` blocks along ``length``, or 0 if none fits.

    Blocks either divide the length evenly, or have a power of two as their side and a shorter last
    block.

    >>> _block_side(192, 2, False), _block_side(192, 2, True), _block_side(100, 9, False)
    (96, 128, 0)
    """
    if not count:
        return 0
    power = 1 << (ceil(length / count) - 1).bit_length()
    power = power if ceil(length / power) == count else 0
    even = length // count if length % count == 0 else 0
    return (power or even) if prefer_power else (even or power)
