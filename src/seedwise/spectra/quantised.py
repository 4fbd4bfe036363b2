"""Weights in 8 bits, with the scales that are stored beside them."""

import re
from collections.abc import Mapping
from math import prod

import numpy as np

from seedwise.core.types import Array
from seedwise.spectra.weights import Tensor

# What follows the layer's name, for the scales and for the zero points.
_SCALES = ("weight_scale", "weight_scale_inv", "weight._scale", "scale_weight", "SCB")
_BARE_SCALES = ("weight.scale", "scales", "scale")
_ZEROS = ("weight_zero_point", "weight.zero_point", "zero_point")
_PACKED = ("qweight", "qzeros", "weight_packed", "_blocks")


def companions(name: str, tensors: Mapping[str, Tensor]) -> tuple[str | None, str | None]:
    """The names of a weight's scales and zero points."""

    def first(endings: tuple[str, ...]) -> str | None:
        layer = name.removesuffix("._data").removesuffix("_qdata").removesuffix("weight")
        names = [layer + ending for ending in endings]
        names += [name + ending.removeprefix("weight") for ending in endings[:2]]
        return next((found for found in names if found in tensors), None)

    # In a layer of full precision, a bare "scale" is a gain of its own.
    return first(_SCALES + _BARE_SCALES * (tensors[name].size == 1)), first(_ZEROS)


def is_scale(leaf: str) -> bool:
    return bool(re.search(r"(^|_)q?(scales?|zeros|zero_point|biases|absmax)(_|$)", leaf))


def is_packed(name: str, tensors: Mapping[str, Tensor]) -> bool:
    """Whether each entry holds several weights, or codes that stand for them."""
    two_a_byte = tensors[name].kind == "integer" and f"{name}_scale_2" in tensors
    return name.endswith(_PACKED) or f"{name}.absmax" in tensors or two_a_byte


def dequantised(
    matrix: Tensor, scales: Tensor, zeros: Tensor | None, scales_name: str
) -> Tensor | None:
    """None unless there is a scale for the whole, for each row or column, or for each block."""
    height, width = matrix.shape
    grid = scales.shape
    if len(grid) < 2 or prod(grid[1:]) == 1:
        count = prod(grid)
        grid = (1, count) if count == width != height else (count, 1)
    blocked = scales_name.endswith("_inv")
    sides = [_block(*pair, blocked) for pair in zip(matrix.shape, grid, strict=False)]
    unfit = zeros is not None and prod(zeros.shape) not in (1, prod(grid))
    if len(grid) > 2 or not all(sides) or unfit or scales.kind != "real":
        return None
    unit = 1 / 127 if scales_name.endswith("SCB") else 1  # bitsandbytes stores the largest entry.

    def rows(start: int, stop: int) -> Array:
        def spread(stored: Tensor) -> Array:
            values = np.resize(stored.rows().astype(float), grid)
            return values[np.arange(start, stop) // sides[0]].repeat(sides[1], axis=1)[:, :width]

        codes = matrix.rows(start, stop).astype(float)
        return np.asarray((codes - spread(zeros) if zeros else codes) * spread(scales) * unit)

    return Tensor.of_rows(height, width, rows)


def _block(length: int, count: int, blocked: bool) -> int:
    """The side of each of ``count`` blocks along ``length``, or 0. The last may be cut short.

    >>> _block(384, 3, False), _block(192, 2, False), _block(192, 2, True), _block(100, 9, False)
    (128, 96, 128, 0)
    """
    if not count:
        return 0
    power = 1 << (-(-length // count) - 1).bit_length()
    fits = power * (-(-length // power) == count)
    even = length // count * (length % count == 0)
    return (fits or even) if blocked else (even or fits)
