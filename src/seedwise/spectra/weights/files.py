"""Read a checkpoint from one file or a folder of shards, without running any code in it."""

import zipfile
from pathlib import Path
from typing import Any

from seedwise.core.errors import InputError, missing_extra
from seedwise.core.memory import check_memory
from seedwise.display.text import format_list
from seedwise.io.failures import damaged_file, parsing
from seedwise.io.opening import file_inside, load_json, load_numpy, reading
from seedwise.spectra.weights.objects import weights_in
from seedwise.spectra.weights.safetensors import read_safetensors
from seedwise.spectra.weights.tensors import LazyTensor, Weights

_PYTORCH = (".pt", ".pth", ".bin", ".ckpt", ".tar")
FORMATS = (".safetensors", *_PYTORCH, ".npy", ".npz")
CONFIGS = ("config.json", "adapter_config.json")

_FORMAT_ADVICE = f"A checkpoint's file ends in one of {format_list(FORMATS, 8)}."
_STANDARD_NAMES = (
    "model.safetensors",
    "adapter_model.safetensors",
    "pytorch_model.bin",
    "adapter_model.bin",
)


def read_weights(path: Path) -> Weights:
    if (path / "run.json").is_file():
        from seedwise.io.runs import load_run

        return weights_in(load_run(path, with_rows=False).model)
    files = _find_files(path) if path.is_dir() or path.name.endswith(".index.json") else [path]
    tensors: dict[str, LazyTensor] = {}
    for file in files:
        tensors |= _read_file(file if file == path else file_inside(file.parent, file.name))
    config: dict[str, Any] = {}
    for file in (files[0].parent / name for name in CONFIGS):
        config |= _read_json(file) if file.is_file() else {}
    return Weights(tensors, config, ordered=files[0].suffix != ".safetensors")


def _find_files(path: Path) -> list[Path]:
    """Return the shards that a folder's index lists, or else its one checkpoint."""
    for name in _STANDARD_NAMES:
        if (path / name).is_file():
            return [path / name]
        if (path / f"{name}.index.json").is_file():
            return _list_shards(path / f"{name}.index.json")
    files = sorted(path.glob("*.index.json")) if path.is_dir() else [path]
    files = files or sorted(file for file in path.iterdir() if file.suffix.lower() in FORMATS)
    if not files:
        raise InputError(f"{path} holds no checkpoint.", _FORMAT_ADVICE)
    if len(files) > 1:
        raise InputError(
            f"{path} holds {format_list([file.name for file in files])}, and no index joins them.",
            "Name each checkpoint's own file. Shards need their index.json.",
        )
    return _list_shards(files[0]) if files[0].suffix == ".json" else files


def _list_shards(index: Path) -> list[Path]:
    files = _read_json(index).get("weight_map")
    names = list(files.values()) if isinstance(files, dict) else []
    if not names or not all(isinstance(name, str) and Path(name).name == name for name in names):
        raise damaged_file(index, "an index of shards", "it must name files of its own folder")
    return [index.parent / name for name in sorted(set(names))]


def _read_json(path: Path) -> dict[str, Any]:
    loaded = load_json(file_inside(path.parent, path.name), "a JSON mapping")
    with parsing(path, "a JSON mapping"):
        return dict(loaded)


def _read_file(path: Path) -> dict[str, LazyTensor]:
    suffix = path.suffix.lower()
    if suffix == ".safetensors":
        return read_safetensors(path)
    with reading(path, "a checkpoint", OSError):
        if suffix not in FORMATS:
            raise InputError(f"{path} is not in a supported format.", _FORMAT_ADVICE)
        loaded = _load_pytorch(path) if suffix in _PYTORCH else load_numpy(path)
    return dict(weights_in(loaded).tensors)


def _load_pytorch(path: Path) -> Any:
    with missing_extra("torch", f"Reading {path}"):
        from seedwise.nets.weights import load_tensors
    mapped = zipfile.is_zipfile(path)
    if not mapped:  # PyTorch reports a failed allocation with the same type as a damaged file.
        check_memory(path.stat().st_size, f"Reading {path}", "Save it again as safetensors.")
    with parsing(path, "a checkpoint"):
        return load_tensors(path, mapped)
