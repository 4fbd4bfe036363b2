"""Split a tensor that holds several layers: query, key and value; gate and up; or experts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from seedwise.core.types import Array
from seedwise.spectra.weights import LazyTensor

_QKV = ("in_proj_weight", "c_attn", "qkv", "qkv_proj", "wqkv", "to_qkv", "query_key_value")
_GATED = ("gate_up_proj",)
_BY_HEAD = ("gpt_neox", "bloom")
_OTHER_LAYOUTS = ("gpt_bigcode", "codegen", "internlm2")
_ATTENTION = ("query", "key", "value")


def is_fused(name: str) -> bool:
    return _leaf_name(name) in _QKV + _GATED


def split_fused(
    name: str, matrix: LazyTensor, config: Mapping[str, Any]
) -> dict[str, LazyTensor] | None:
    """Return the layers in a fused matrix, or None if their layout is not known."""
    height, width = matrix.shape
    leaf = _leaf_name(name)
    if leaf in _GATED:
        return _split_rows(matrix, {"gate": height // 2, "up": height // 2})
    heads = _config_count(config, "num_attention_heads", "n_head")
    if leaf == "query_key_value":
        known = config.get("model_type") in _BY_HEAD and heads and height % (3 * heads) == 0
        return _split_by_head(matrix, heads) if known else None
    if config.get("model_type") in _OTHER_LAYOUTS:
        return None
    if leaf == "c_attn" and width == 3 * height:  # GPT-2 stores its matrices transposed.
        return {part: _columns(matrix, i * height, height) for i, part in enumerate(_ATTENTION)}
    if height == 3 * width and leaf == "in_proj_weight":
        heads = 0
    kv_heads = _config_count(config, "num_key_value_heads") if heads else 0
    if not kv_heads and height != 3 * width and leaf != "to_qkv":
        return None
    counts = (heads, kv_heads, kv_heads) if kv_heads else (1, 1, 1)
    sizes = [height // sum(counts) * count for count in counts]
    return _split_rows(matrix, dict(zip(_ATTENTION, sizes, strict=True)))


def are_experts(name: str, shape: tuple[int, ...]) -> bool:
    """Tell a stack of matrices from a 1-D convolution, whose last axis is a short kernel."""
    if len(shape) != 3 or "conv" in name.lower():
        return False
    square = min(shape[1:]) >= max(shape[0], 32)
    return "expert" in name.lower() or (square and not name.endswith("weight"))


def _leaf_name(name: str) -> str:
    return name.removesuffix(".weight").rpartition(".")[2].lower()


def _config_count(config: Mapping[str, Any], *keys: str) -> int:
    return next((n for key in keys if isinstance(n := config.get(key), int) and n > 0), 0)


def _split_rows(matrix: LazyTensor, sizes: dict[str, int]) -> dict[str, LazyTensor] | None:
    if sum(sizes.values()) != matrix.shape[0]:
        return None
    width, starts = matrix.shape[1], np.cumsum([0, *sizes.values()]).tolist()
    return {
        part: matrix.view((size, width), start * width)
        for (part, size), start in zip(sizes.items(), starts, strict=False)
    }


def _columns(matrix: LazyTensor, first: int, count: int) -> LazyTensor:
    columns = slice(first, first + count)
    return LazyTensor.of_rows(matrix.shape[0], count, lambda a, b: matrix.rows(a, b)[:, columns])


def _split_by_head(matrix: LazyTensor, heads: int) -> dict[str, LazyTensor]:
    """Split a matrix in which each head's query, key and value rows are adjacent."""
    height, width = matrix.shape

    def part(which: int) -> LazyTensor:
        indices = np.arange(height).reshape(heads, 3, -1)[:, which].ravel()

        def rows(start: int, stop: int) -> Array:
            wanted: Array = indices[start:stop]
            return np.asarray(matrix.rows(wanted[0], wanted[-1] + 1)[wanted - wanted[0]])

        return LazyTensor.of_rows(len(indices), width, rows)

    return {name: part(which) for which, name in enumerate(_ATTENTION)}
