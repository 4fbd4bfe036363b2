"""Fetch a model's weights from the Hugging Face Hub, and nothing else of its repository."""

import re
from pathlib import Path

from seedwise.core.errors import InputError, first_line, missing_extra
from seedwise.io.failures import NO_SPACE
from seedwise.spectra.weights.files import CONFIGS, FORMATS

_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def is_repository_name(name: str) -> bool:
    """Whether the name is to be fetched.

    A mistyped path must not be sent to the Hub, so a name counts as local if its folder exists or
    it ends like a checkpoint's file.
    """
    path = Path(name)
    local = path.parent.exists() or path.suffix.lower() in FORMATS
    return bool(_NAME.fullmatch(name)) and not local


def download(name: str) -> Path:
    with missing_extra("hub", f"{name} is not a file or a folder, and fetching it by name"):
        from huggingface_hub import snapshot_download
    for weights in ("*.safetensors", "*model*.bin"):
        wanted, unwanted = [weights, f"{weights}.index.json", *CONFIGS], ["*/*", "consolidated*"]
        try:
            folder = snapshot_download(name, allow_patterns=wanted, ignore_patterns=unwanted)
        except Exception as error:  # The Hub's errors and its HTTP client's have no common base.
            if isinstance(error, MemoryError) or getattr(error, "errno", None) in NO_SPACE:
                raise
            cause = f"{name} is not a file or folder, and fetching it failed: {first_line(error)}."
            remedy = "Check the name. For a private model, log in with: hf auth login"
            raise InputError(cause, remedy) from error
        if any(Path(folder).glob(weights)):
            break
    return Path(folder)
