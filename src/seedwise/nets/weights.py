"""Load and store weights. No code in a file is ever run."""

from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, cast

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from seedwise.core.errors import InputError, first_line
from seedwise.core.state_dicts import extract_state_dict
from seedwise.display.text import format_list
from seedwise.nets.hooks import has_hooks
from seedwise.nets.modes import torch_seed, trainable_copy

_NUMBER_TYPES = [type(np.dtype(code)) for code in ("f4", "f8", "i4", "i8")]
_SAFE_GLOBALS: list[Any] = [Namespace, np.dtype, np.float64().__reduce__()[0], *_NUMBER_TYPES]
_WRAPPER_PREFIXES = ("_orig_mod.", "module.", "_orig_mod.", "model.")


def load_module(source: Path | Mapping[str, Any], like: nn.Module) -> nn.Module:
    """Load a state dict, a checkpoint file or a Hugging Face folder into a copy of ``like``."""
    if isinstance(source, Path) and source.is_dir() and hasattr(like, "from_pretrained"):
        return _load_pretrained(source, like)
    with _loading_errors(source, like):
        stored = load_tensors(source) if isinstance(source, Path) else source
    if not isinstance(stored, Mapping):
        raise _load_error(source, like, f"it holds a {type(stored).__name__}, not a state dict")
    module, state = trainable_copy(like), _unwrap_state(stored, like)
    # A file may hold tied weights under only one of their names.
    pointers = {n: t.data_ptr() for n, t in module.state_dict().items() if isinstance(t, Tensor)}
    by_pointer = {pointers[name]: values for name, values in state.items() if name in pointers}
    tied = {name: by_pointer[at] for name, at in pointers.items() if at in by_pointer}
    with _loading_errors(source, like):
        module.load_state_dict({**tied, **state})
    return module


@contextmanager
def _loading_errors(source: object, like: nn.Module) -> Iterator[None]:
    """Report a failure as bad input. Use it only around another library's loading code."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        detail = " ".join(str(error).split())[:300].rstrip(".") or first_line(error)
        raise _load_error(source, like, detail) from error


def _load_error(source: object, like: nn.Module, detail: str) -> InputError:
    name = source if isinstance(source, Path) else "A state dict"
    return InputError(
        f"{name} cannot be loaded into a {type(like).__name__}: {detail}.",
        "Pass a module of the same architecture as like=.",
    )


def load_tensors(path: Path, mapped: bool = False) -> Any:
    """Load tensors, and the plain settings and metrics that training loops save beside them."""
    if path.suffix == ".safetensors":
        return safetensors.torch.load_file(path)
    try:
        with torch.serialization.safe_globals(_SAFE_GLOBALS):
            return torch.load(path, "cpu", weights_only=True, mmap=mapped)
    except UnpicklingError as error:
        raise InputError(
            f"{path} holds more than weights, or is damaged, so it was not opened.",
            "Save module.state_dict(), or open it yourself and pass the module.",
        ) from error


def _load_pretrained(folder: Path, like: Any) -> nn.Module:
    with torch_seed(0), _loading_errors(folder, like):
        module, info = type(like).from_pretrained(folder, output_loading_info=True)
    if missing := info["missing_keys"]:
        raise _load_error(folder, like, f"it lacks {format_list(sorted(missing))}")
    frozen = {name for name, weight in like.named_parameters() if not weight.requires_grad}
    for name, weight in module.named_parameters():
        weight.requires_grad_(name not in frozen)
    if not has_hooks(like):
        return cast(nn.Module, module)
    hooked: nn.Module = trainable_copy(like)
    with _loading_errors(folder, like):
        hooked.load_state_dict(module.state_dict())
    return hooked


def _unwrap_state(state: Mapping[str, Any], like: nn.Module) -> Mapping[str, Tensor]:
    """Find the weights in a training checkpoint, and strip the prefixes that wrappers add."""
    state = extract_state_dict(state)
    for prefix in _WRAPPER_PREFIXES:
        if state.keys().isdisjoint(like.state_dict()):
            state = {str(name).removeprefix(prefix): values for name, values in state.items()}
    return state
