"""Fetch a model's weights from the Hugging Face Hub, and nothing else of its repository."""

import re
from pathlib import Path

from seedwise.core.errors import InputError, first_line, missing_extra
from seedwise.io.failures import NO_SPACE
from seedwise.spectra.weights.files import CONFIGS, FORMATS

_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def names_a_repository(name: str) -> bool:
    """A mistyped path is never sent to the Hub: not if its folder exists or it ends like a file."""
    path = Path(name)
    local = path.parent.exists() or path.suffix.lower() in FORMATS
    return bool(_NAME.fullmatch(name)) and not local


def download(name: str) -> Path:
    with missing_extra("hub", f"{name} is not a file or a folder, and fetching it by name"):
        from huggingface_hub import snapshot_download
    for weights in ("*.safetensors", "*model*.bin"):
        wanted = [weights, f"{weights}.index.json", *CONFIGS]
        try:
            found = snapshot_download(
                name, allow_patterns=wanted, ignore_patterns=["*/*", "consolidated*"]
            )
        except Exception as error:  # Its HTTP client's errors have no base in common with its own.
            if isinstance(error, MemoryError) or getattr(error, "errno", None) in NO_SPACE:
                raise
            raise InputError(
                f"{name} is not a file or a folder, and the Hub did not give it: "
                f"{first_line(error)}.",
                "Check the name. For a private model, log in with: hf auth login",
            ) from error
        if any(Path(found).glob(weights)):
            break
    return Path(found)
