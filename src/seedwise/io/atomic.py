"""Write outputs whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from seedwise.core.errors import InputError
from seedwise.core.types import Location


def check_free(path: Path, overwrite: bool) -> None:
    """Refuse, before any work is done, an output file that would replace something unasked."""
    if path.is_dir():
        raise InputError(f"{path} is a folder.", "Give the name of a file to write.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists.", "Choose another --out, or pass --overwrite.")


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A scratch folder inside ``folder``, from which finished files can be renamed into place."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".seedwise-", dir=folder) as scratch:
        yield Path(scratch)


@contextmanager
def replacing(path: Location) -> Iterator[Path]:
    """A scratch file that becomes ``path`` once the block ends without an error."""
    target = Path(path)
    with staging(target.parent) as scratch:
        yield scratch / target.name
        (scratch / target.name).replace(target)
