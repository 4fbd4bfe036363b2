"""Write outputs whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from seedwise.core.errors import InputError
from seedwise.core.types import Location

SCRATCH = ".seedwise-"


def check_free(path: Path, overwrite: bool) -> None:
    """Refuse, before any work is done, an output file that would replace something unasked."""
    if path.is_dir():
        raise InputError(f"{path} is a folder.", "Give the name of a file to write.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists.", "Choose another --out, or pass --overwrite.")


def check_could_be_folder(folder: Path, purpose: str) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file.", f"Give a folder for the {purpose}.")


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A scratch folder inside ``folder``, from which finished files can be renamed into place."""
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=folder) as scratch:
            yield Path(scratch)
    finally:
        with suppress(OSError):  # Folders that were made here go again, unless they were filled.
            for path in missing:
                path.rmdir()


@contextmanager
def replacing(path: Location) -> Iterator[Path]:
    """A scratch file that becomes ``path`` once the block ends without an error."""
    target = Path(path)
    with staging(target.parent) as scratch:
        yield scratch / target.name
        (scratch / target.name).replace(target)


def write_text(path: Location, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
