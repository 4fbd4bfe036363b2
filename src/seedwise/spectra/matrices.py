"""From a model's tensors to the matrices of its layers, and a reason for each that is left out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import prod

import numpy as np

from seedwise.core.labels import natural_sort_key
from seedwise.spectra import fused, quantised, weightwatcher
from seedwise.spectra.adapters import Adapter, adapter_at
from seedwise.spectra.tails import FEWEST
from seedwise.spectra.weights import Tensor, Weights

MOST_EIGENVALUES = 16_384
VECTOR = "not a matrix"

_PACKED = "packed into fewer than 8 bits: dequantise it first"
_UNTRAINED = re.compile(r"(.*_)?(bias|mask|ids|index|cached|freqs|cis)|pe")
_REPARAMETRISED = re.compile(r"weight_(g|v|orig)|original\d?")
_FIRST = re.compile(r"embed|feature_|^([a-z_]+\.)*(wte|wpe|stem|conv\d|conv_stem|shared)\b")


@dataclass(frozen=True)
class Matrix:
    """One layer's weights.

    Attributes:
        key, stored: The tensor that it comes from, and that tensor's shape.
        part: Which of the tensor's layers it is, if there are several.
    """

    key: str
    stored: tuple[int, ...]
    values: Tensor | Adapter
    part: str = ""

    @property
    def name(self) -> str:
        return self.key.removesuffix(".weight")

    @property
    def shape(self) -> tuple[int, ...]:
        if isinstance(self.values, Adapter):
            return self.values.up.shape[0], self.values.down.shape[1]
        return self.values.shape


@dataclass
class Inventory:
    """``unsplit`` names fused tensors that were taken whole, and ``unscaled`` bare fp8 ones."""

    matrices: list[Matrix] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    unsplit: list[str] = field(default_factory=list)
    unscaled: list[str] = field(default_factory=list)


def as_weightwatcher(weights: Weights) -> Inventory:
    found, tensors = Inventory(), weights.tensors
    named = any(key.endswith(".weight") for key in tensors)
    for key in _by_depth(weights):
        tensor = tensors[key]
        reason = _unreadable(tensor) or weightwatcher.refusal(key, tensor.shape, named)
        if reason:
            found.left_out[key] = reason
        else:
            found.matrices.append(Matrix(key, tensor.shape, tensor.matrix))
    return found


def inventory(weights: Weights) -> Inventory:
    found, tensors = Inventory(), weights.tensors
    adapters = {key: adapter for key in tensors if (adapter := adapter_at(key, weights))}
    used = {adapter.up_name for adapter in adapters.values()}
    used |= {name for key in tensors for name in quantised.companions(key, tensors) if name}
    seen: dict[tuple[tuple[int, ...], bytes], tuple[str, Tensor]] = {}
    for key in (key for key in _by_depth(weights) if key not in used):
        if adapter := adapters.get(key):
            shape = adapter.up.shape[0], adapter.down.shape[1]
            found.matrices.append(Matrix(adapter.layer, shape, adapter, "adapter"))
            continue
        matrix = _refusal(key, weights) or _real(key, weights)
        if isinstance(matrix, str):
            found.left_out[key] = matrix
            continue
        found.unscaled += [key] * (matrix.size == 1)
        first, twin = seen.setdefault((matrix.shape, matrix.rows(0, 1).tobytes()), (key, matrix))
        if first != key and all(map(np.array_equal, twin.blocks(), matrix.blocks())):
            found.left_out[key] = f"the same as {first}"
            continue
        for part, values in _parts(key, matrix, weights, found):
            if min(values.shape) < FEWEST:
                found.left_out[key] = f"too thin: under {FEWEST} eigenvalues"
            elif min(values.shape) > MOST_EIGENVALUES:
                found.left_out[key] = f"too large: over {MOST_EIGENVALUES:,} eigenvalues"
            else:
                found.matrices.append(Matrix(key, tensors[key].shape, values, part))
    return found


def _by_depth(weights: Weights) -> list[str]:
    """A file's order is lost: embeddings are put first, then numbered blocks, and heads last."""

    def place(key: str) -> tuple[bool, int, object]:
        numbered = re.search(r"\d\.", key) is not None
        stage = 0 if _FIRST.search(key) else 1 if numbered else 2
        return (
            "decoder" in key or key.startswith(("lm_head", "proj_out")),
            stage,
            natural_sort_key(key),
        )

    return list(weights.tensors) if weights.ordered else sorted(weights.tensors, key=place)


def _unreadable(tensor: Tensor) -> str | None:
    if tensor.size and (sum(side > 1 for side in tensor.shape) < 2 or not all(tensor.shape)):
        return VECTOR
    return None if tensor.kind in ("real", "integer") else f"not read: {tensor.kind}"


def _refusal(key: str, weights: Weights) -> str | None:
    leaf = key.rpartition(".")[2]
    if quantised.is_packed(key, weights.tensors):
        return _PACKED
    if reason := _unreadable(weights.tensors[key]):
        return reason
    if quantised.is_scale(leaf):
        return "the scales of a quantised weight"
    if key in weights.buffers or _UNTRAINED.fullmatch(leaf):
        return "a bias, a mask or another buffer"
    if _REPARAMETRISED.fullmatch(leaf):
        return "only a factor of the weight: remove the pruning or parametrisation first"
    return None


def _real(key: str, weights: Weights) -> Tensor | str:
    """As one matrix of real weights, or the reason that it cannot be had."""
    tensor = weights.tensors[key]
    shape = tensor.shape[next(i for i, side in enumerate(tensor.shape) if side > 1) :]
    outputs_last = key.endswith("kernel") or fused.are_experts(key, shape)  # Keras and Flax.
    matrix = tensor.view((prod(shape[:-1]), shape[-1]) if outputs_last else shape).matrix
    scales, zeros = quantised.companions(key, weights.tensors)
    if scales is None:
        return matrix if tensor.kind == "real" else "whole numbers without a scale"
    stored = weights.tensors[scales]
    if zeros is None and tensor.kind == "integer" and not (matrix.rows(0, 64) < 0).any():
        return _PACKED  # Codes of 8 bits are signed, or come with a zero point.
    if outputs_last and len(stored.shape) == len(shape) == 3:
        stored = stored.view((prod(stored.shape[:-1]), stored.shape[-1]))
    scaled = quantised.dequantised(matrix, stored, weights.tensors.get(zeros or ""), scales)
    return scaled or "quantised, with scales in a layout that is not known"


def _parts(
    key: str, matrix: Tensor, weights: Weights, found: Inventory
) -> Iterator[tuple[str, Tensor]]:
    shape = weights.tensors[key].shape
    if fused.are_experts(key, shape) and shape[0] > 1:
        found.unsplit += [key] * fused.is_fused(key)
        for i in range(shape[0]):
            yield f"expert {i}", matrix.view(shape[1:], i * prod(shape[1:]))
        return
    parts = fused.parts_of(key, matrix, weights.config) if fused.is_fused(key) else {"": matrix}
    found.unsplit += [key] * (parts is None)
    yield from (parts or {"": matrix}).items()
