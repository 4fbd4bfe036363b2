"""Write outputs whole or not at all."""

import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from seedwise.core.errors import InputError
from seedwise.core.types import Location
from seedwise.io.failures import writing

SCRATCH = ".seedwise-"

_EARLIER = ".earlier"


def check_free(path: Path, overwrite: bool) -> None:
    """Refuse, before any work is done, a file that cannot be written or would replace another."""
    if path.is_dir():
        raise InputError(f"{path} is a folder.", "Give the name of a file to write.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists.", "Choose another --out, or pass --overwrite.")
    check_writable(path.parent)


def check_could_be_folder(folder: Path, purpose: str) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file.", f"Give a folder for the {purpose}.")


def check_writable(folder: Path) -> None:
    """Try a write, since permission bits miss read-only mounts and access control lists."""
    check_could_be_folder(folder, "output")
    try:
        with staging(folder):
            pass
    except OSError as error:
        cause = f"Nothing can be written in {folder.absolute()}: {error.strerror}."
        raise InputError(cause, "Choose a folder that you can write to.") from error


@contextmanager
def reserve_file(path: Path | None, overwrite: bool) -> Iterator[None]:
    """Check an output file, if one was asked for, and keep other commands from writing it."""
    if path is None:
        yield
        return
    check_free(path, overwrite)
    with exclusive(path, path.with_name(f"{SCRATCH}{path.name}.lock")):
        yield


@contextmanager
def exclusive(output: Path, lock_file: Path) -> Iterator[None]:
    """Refuse an output that another command holds. The system frees the lock of a killed one."""
    lock = FileLock(lock_file, blocking=False)
    with _temporary_parents(lock_file.parent):
        try:
            lock.acquire()
        except Timeout as error:
            raise InputError(
                f"Another seedwise command is still running, and writes to {output}.",
                "Wait for it to finish, or choose another --out.",
            ) from error
        try:
            yield
        finally:
            with suppress(OSError):  # Windows cannot delete an open file.
                lock_file.unlink()
            lock.release()


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A scratch folder inside ``folder``, from which finished files can be renamed into place."""
    with (
        _temporary_parents(folder),
        tempfile.TemporaryDirectory(prefix=SCRATCH, dir=folder) as scratch,
    ):
        yield Path(scratch)


@contextmanager
def _temporary_parents(folder: Path) -> Iterator[None]:
    """Make a folder and its parents. Those that were made go again, unless they were filled."""
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        with suppress(OSError):
            for path in missing:
                path.rmdir()


@contextmanager
def replacing(path: Location) -> Iterator[Path]:
    """A scratch file that becomes ``path`` once the block ends without an error."""
    target = Path(path)
    with writing(target), staging(target.parent) as scratch:
        yield scratch / target.name
        _move(scratch / target.name, target)


@contextmanager
def replacing_all(folder: Path, names: Collection[str]) -> Iterator[Path]:
    """A scratch folder whose files together take the place of those ``names`` in ``folder``.

    Several renames are not one. So the earlier files are first copied aside, where ``settled``
    finds them until the last new one is in place, even after a kill.
    """
    with writing(folder), staging(folder if folder.exists() else folder.parent) as scratch:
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
