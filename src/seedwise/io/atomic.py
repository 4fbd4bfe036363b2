"""Write outputs whole or not at all."""

import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from seedwise.core.errors import InputError
from seedwise.core.types import Location

SCRATCH = ".seedwise-"

_EARLIER = ".earlier"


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
        _move(scratch / target.name, target)


@contextmanager
def replacing_all(folder: Path, names: Collection[str]) -> Iterator[Path]:
    """A scratch folder whose files together take the place of those ``names`` in ``folder``.

    Several renames are not one. So the earlier files are first copied aside, where ``settled``
    finds them until the last new one is in place, even after a kill.
    """
    with staging(folder if folder.exists() else folder.parent) as scratch:
        new, earlier = scratch / "new", scratch / "earlier"
        new.mkdir()
        yield new
        if not folder.exists():
            new.rename(folder)
            return
        _restore(folder, names, scratch / "stopped")
        earlier.mkdir()
        for name in (name for name in names if (folder / name).is_file()):
            shutil.copy2(folder / name, earlier, follow_symlinks=False)
        earlier.rename(folder / _EARLIER)
        try:
            _mirror(new, folder, names, _move)
        except BaseException:
            with suppress(OSError):
                _restore(folder, names, earlier)
            raise
        (folder / _EARLIER).rename(earlier)


def settled(folder: Path) -> Path:
    """Where a folder's files are all from one writing."""
    earlier = folder / _EARLIER
    return earlier if earlier.is_dir() and not earlier.is_symlink() else folder


def _restore(folder: Path, names: Collection[str], bin: Path) -> None:
    if (earlier := settled(folder)) != folder:
        _mirror(earlier, folder, names, _copy)
        earlier.rename(bin)


def _mirror(
    source: Path, target: Path, names: Collection[str], put: Callable[[Path, Path], object]
) -> None:
    for name in names:
        if (source / name).exists():
            put(source / name, target / name)
        else:
            (target / name).unlink(missing_ok=True)


def _move(source: Path, target: Path) -> None:
    """A file that was private stays so."""
    with suppress(OSError):
        shutil.copymode(target, source)
    source.replace(target)


def _copy(source: Path, target: Path) -> None:
    with replacing(target) as scratch:
        shutil.copy2(source, scratch, follow_symlinks=False)


def write_text(path: Location, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
