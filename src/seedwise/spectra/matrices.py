"""Find the matrices of a model's layers, and give a reason for each tensor that is left out."""

import re
from dataclasses import dataclass, field
from math import prod

import numpy as np

from seedwise.core.labels import natural_sort_key
from seedwise.spectra import fused, quantised, weightwatcher
from seedwise.spectra.adapters import Adapter, find_adapter
from seedwise.spectra.tails import MIN_EIGENVALUES
from seedwise.spectra.weights import LazyTensor, Weights

MAX_EIGENVALUES = 16_384
NOT_A_MATRIX = "not a matrix"

_PACKED = "packed into fewer than 8 bits: dequantise it first"
_UNTRAINED = re.compile(r"(.*_)?(bias|mask|ids|index|cached|freqs|cis)|pe")
_REPARAMETRISED = re.compile(r"weight_(g|v|orig)|original\d?")
_INPUT_LAYER = re.compile(r"embed|feature_|^([a-z_]+\.)*(wte|wpe|stem|conv\d|conv_stem|shared)\b")


@dataclass(frozen=True)
class Matrix:
    """One layer's weights.

    Attributes:
        key: The name of the tensor that it comes from.
        stored: The shape of that tensor.
        part: Which of the tensor's layers it is, if there are several.
    """

    key: str
    stored: tuple[int, ...]
    values: LazyTensor | Adapter
    part: str = ""


@dataclass
class Inventory:
    """What was found among a model's tensors.

    Attributes:
        left_out: The reason for each tensor that has no matrix.
        unsplit: The fused tensors that were taken whole.
        unscaled: The fp8 tensors for which no scales were found.
    """

    matrices: list[Matrix] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    unsplit: list[str] = field(default_factory=list)
    unscaled: list[str] = field(default_factory=list)


def layer_label(name: str, part: str) -> str:
    return f"{name} ({part})" if part else name


def find_weightwatcher_matrices(weights: Weights) -> Inventory:
    inventory, tensors = Inventory(), weights.tensors
    named = any(key.endswith(".weight") for key in tensors)
    for key in _sort_by_depth(weights):
        tensor, shape = tensors[key], tensors[key].shape
        if reason := _reason_unreadable(tensor) or weightwatcher.reason_to_skip(key, shape, named):
            inventory.left_out[key] = reason
        else:
            inventory.matrices.append(Matrix(key, shape, tensor.matrix))
    return inventory


def find_matrices(weights: Weights) -> Inventory:
    inventory, tensors = Inventory(), weights.tensors
    adapters = {key: adapter for key in tensors if (adapter := find_adapter(key, weights))}
    used = {adapter.up_name for adapter in adapters.values()}
    used |= {name for key in tensors for name in quantised.find_scales(key, tensors) if name}
    seen: dict[tuple[tuple[int, ...], bytes], tuple[str, LazyTensor]] = {}
    for key in (key for key in _sort_by_depth(weights) if key not in used):
        if adapter := adapters.get(key):
            inventory.matrices.append(Matrix(adapter.layer, adapter.shape, adapter, "adapter"))
            continue
        matrix = _reason_to_skip(key, weights) or _to_real_matrix(key, weights)
        if isinstance(matrix, str):
            inventory.left_out[key] = matrix
            continue
        if matrix.itemsize == 1:
            inventory.unscaled.append(key)
        # Tied weights are found by their first row, and then compared in full.
        first, twin = seen.setdefault((matrix.shape, matrix.rows(0, 1).tobytes()), (key, matrix))
        if first != key and all(map(np.array_equal, twin.blocks(), matrix.blocks())):
            inventory.left_out[key] = f"the same as {first}"
            continue
        parts, still_fused = _split(key, matrix, weights)
        if still_fused:
            inventory.unsplit.append(key)
        for part, values in parts.items():
            if min(values.shape) < MIN_EIGENVALUES:
                inventory.left_out[key] = f"too thin: under {MIN_EIGENVALUES} eigenvalues"
            elif min(values.shape) > MAX_EIGENVALUES:
                inventory.left_out[key] = f"too large: over {MAX_EIGENVALUES:,} eigenvalues"
            else:
                inventory.matrices.append(Matrix(key, tensors[key].shape, values, part))
    return inventory


def _sort_by_depth(weights: Weights) -> list[str]:
    """Restore the order that a file loses: embeddings, then numbered blocks, and heads last."""

    def place(key: str) -> tuple[bool, int, object]:
        in_decoder = "decoder" in key or key.startswith(("lm_head", "proj_out"))
        stage = 0 if _INPUT_LAYER.search(key) else 1 if re.search(r"\d\.", key) else 2
        return in_decoder, stage, natural_sort_key(key)

    return list(weights.tensors) if weights.ordered else sorted(weights.tensors, key=place)


def _reason_unreadable(tensor: LazyTensor) -> str | None:
    if tensor.itemsize and (sum(side > 1 for side in tensor.shape) < 2 or not all(tensor.shape)):
        return NOT_A_MATRIX
    return None if tensor.kind in ("real", "integer") else f"not read: {tensor.kind}"


def _reason_to_skip(key: str, weights: Weights) -> str | None:
    leaf = key.rpartition(".")[2]
    if quantised.is_packed(key, weights.tensors):
        return _PACKED
    if reason := _reason_unreadable(weights.tensors[key]):
        return reason
    if quantised.is_scale(leaf):
        return "the scales of a quantised weight"
    if key in weights.buffers or _UNTRAINED.fullmatch(leaf):
        return "a bias, a mask or another buffer"
    if _REPARAMETRISED.fullmatch(leaf):
        return "only a factor of the weight: remove the pruning or parametrisation first"
    return None


def _to_real_matrix(key: str, weights: Weights) -> LazyTensor | str:
    """Return the tensor as one matrix of real weights, or the reason that this is impossible."""
    tensor = weights.tensors[key]
    shape = tensor.shape[next(i for i, side in enumerate(tensor.shape) if side > 1) :]
    # Keras and Flax kernels, and stacks of experts, are flattened up to their last axis.
    outputs_last = key.endswith("kernel") or fused.are_experts(key, shape)
    matrix = tensor.view((prod(shape[:-1]), shape[-1]) if outputs_last else shape).matrix
    scales, zeros = quantised.find_scales(key, weights.tensors)
    if scales is None:
        return matrix if tensor.kind == "real" else "integers without a scale"
    stored = weights.tensors[scales]
    if zeros is None and tensor.kind == "integer" and not (matrix.rows(0, 64) < 0).any():
        return _PACKED  # True 8-bit codes are signed, or come with a zero point.
    if outputs_last and len(stored.shape) == len(shape) == 3:
        stored = stored.view((prod(stored.shape[:-1]), stored.shape[-1]))
    scaled = quantised.dequantise(matrix, stored, weights.tensors.get(zeros or ""), scales)
    return scaled or "quantised, with scales in a layout that is not known"


def _split(key: str, matrix: LazyTensor, weights: Weights) -> tuple[dict[str, LazyTensor], bool]:
    """Return the layers in a tensor by part, and whether any of them is still several layers."""
    shape = weights.tensors[key].shape
    if fused.are_experts(key, shape) and shape[0] > 1:
        size = prod(shape[1:])
        experts = {f"expert {i}": matrix.view(shape[1:], i * size) for i in range(shape[0])}
        return experts, fused.is_fused(key)
    if fused.is_fused(key) and (parts := fused.split_fused(key, matrix, weights.config)):
        return parts, False
    return {"": matrix}, fused.is_fused(key)
