"""Stored weights, opened without running code from the file."""

from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from seedwise.core.errors import InputError, first_line
from seedwise.core.state_dicts import extract_state_dict
from seedwise.display.text import format_list
from seedwise.nets.hooks import has_hooks
from seedwise.nets.modes import seeded, trainable_copy

_NUMBERS = [type(np.dtype(code)) for code in ("f4", "f8", "i4", "i8")]
_PLAIN: list[Any] = [Namespace, np.dtype, np.float64().__reduce__()[0], *_NUMBERS]
_WRAPPERS = ("_orig_mod.", "module.", "_orig_mod.", "model.")


def opened(source: Path | Mapping[str, Any], like: nn.Module) -> nn.Module:
    """A module like this one, from a state dict, a file of one, or a Hugging Face folder."""
    if isinstance(source, Path) and source.is_dir() and hasattr(like, "from_pretrained"):
        return _pretrained(source, like)
    with _loading(source, like):
        stored = _read(source) if isinstance(source, Path) else source
    if not isinstance(stored, Mapping):
        raise _not_loaded(source, like, f"it holds a {type(stored).__name__}, not a state dict")
    module, state = trainable_copy(like), _unwrapped(stored, like)
    # A file may hold tied weights under one of their names.
    places = {n: t.data_ptr() for n, t in module.state_dict().items() if isinstance(t, Tensor)}
    by_place = {places[name]: values for name, values in state.items() if name in places}
    tied = {name: by_place[place] for name, place in places.items() if place in by_place}
    with _loading(source, like):
        module.load_state_dict({**tied, **state})
    return module


@contextmanager
def _loading(source: object, like: nn.Module) -> Iterator[None]:
    """Around another library's reading of the user's weights, and nothing else."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        detail = " ".join(str(error).split())[:300].rstrip(".") or first_line(error)
        raise _not_loaded(source, like, detail) from error


def _not_loaded(source: object, like: nn.Module, detail: str) -> InputError:
    name = source if isinstance(source, Path) else "A state dict"
    return InputError(
        f"{name} cannot be loaded into a {type(like).__name__}: {detail}.",
        "Give as like= a module of the same architecture.",
    )


def load_tensors(path: Path, mapped: bool = False) -> Any:
    """Tensors, and the plain settings and figures that training loops save beside them."""
    try:
        with torch.serialization.safe_globals(_PLAIN):
            return torch.load(path, "cpu", weights_only=True, mmap=mapped)
    except UnpicklingError as error:
        raise InputError(
            f"{path} holds more than weights, or is damaged, so it was not opened.",
            "Save module.state_dict(), or open it yourself and pass the module.",
        ) from error


def to_bytes(module: nn.Module) -> bytes:
    """In safetensors format, which refuses tied weights unless they are copied."""
    state = {
        n: t.detach().cpu().clone(memory_format=torch.contiguous_format)
        for n, t in module.state_dict().items()
    }
    return safetensors.torch.save(state)


def _pretrained(folder: Path, like: Any) -> nn.Module:
    with seeded(0), _loading(folder, like):
        found = type(like).from_pretrained(folder, output_loading_info=True)
    module: nn.Module = found[0]
    if missing := found[1]["missing_keys"]:
        raise _not_loaded(folder, like, f"it lacks {format_list(sorted(missing))}")
    frozen = {name for name, weight in like.named_parameters() if not weight.requires_grad}
    for name, weight in module.named_parameters():
        weight.requires_grad_(name not in frozen)
    if not has_hooks(like):
        return module
    hooked: nn.Module = trainable_copy(like)
    with _loading(folder, like):
        hooked.load_state_dict(module.state_dict())
    return hooked


def _read(path: Path) -> Any:
    if path.suffix == ".safetensors":
        return safetensors.torch.load_file(path)
    return load_tensors(path)


def _unwrapped(state: Mapping[str, Any], like: nn.Module) -> Mapping[str, Tensor]:
    """Training loops nest the weights beside an optimiser's, and wrappers prefix their names."""
    state = extract_state_dict(state)
    for prefix in _WRAPPERS:
        if state.keys().isdisjoint(like.state_dict()):
            state = {str(name).removeprefix(prefix): values for name, values in state.items()}
    return state
