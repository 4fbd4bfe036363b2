"""Write outputs atomically, so that each is either complete or left as it was."""

import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from seedwise.core.errors import InputError
from seedwise.core.types import Location
from seedwise.display.options import option
from seedwise.io.failures import writing

SCRATCH = ".seedwise-"

_EARLIER = ".earlier"
_Transfer = Callable[[Path, Path], object]


def check_free(path: Path, overwrite: bool, marker: str | None = None) -> None:
    """Refuse, before any work is done, a file that cannot be written or would replace another.

    With a ``marker`` the output is a folder. It may replace only one that holds that file.
    """
    if marker is None and path.is_dir():
        raise InputError(f"{path} is a folder.", "Give the name of a file to write.")
    if marker is not None and path.exists() and not (path / marker).is_file():
        raise InputError(f"{path} exists, and holds no {marker}.", "Give the name of a new folder.")
    if path.exists() and not overwrite:
        raise overwrite_error(f"{path} already exists.")
    check_writable(path.parent)


def overwrite_error(cause: str) -> InputError:
    """The error for an output that would replace an earlier one."""
    remedy = f"Choose another {option('out')}, or pass {option('overwrite', True)}."
    return InputError(cause, remedy)


def check_could_be_folder(folder: Path, purpose: str) -> None:
    """Refuse a folder that cannot be made, because it or one of its parents is a file."""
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
def reserve_file(path: Path | None, overwrite: bool, marker: str | None = None) -> Iterator[None]:
    """Check an output file, if one was asked for, and keep other commands from writing it."""
    if path is None:
        yield
        return
    check_free(path, overwrite, marker)
    with lock_output(path, path.with_name(f"{SCRATCH}{path.name}.lock")):
        yield


@contextmanager
def lock_output(output: Path, lock_file: Path) -> Iterator[None]:
    """Lock an output against other commands. The lock is freed even if the process is killed."""
    lock = FileLock(lock_file, blocking=False)
    with _temporary_parents(lock_file.parent):
        try:
            lock.acquire()
        except Timeout as error:
            raise InputError(
                f"Another seedwise command is still running, and writes to {output}.",
                f"Wait for it to finish, or choose another {option('out')}.",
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
    """Make a folder and any missing parents, and afterwards remove those that are still empty."""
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
    """A scratch file or folder that becomes ``path`` once the block ends without an error."""
    target = Path(path)
    with writing(target), staging(target.parent) as scratch:
        yield scratch / target.name
        if target.is_dir() and (scratch / target.name).is_dir():  # A rename cannot replace it.
            target.rename(scratch / f"{target.name}{_EARLIER}")
        _move(scratch / target.name, target)


@contextmanager
def replacing_all(folder: Path, names: Collection[str]) -> Iterator[Path]:
    """A scratch folder whose files together take the place of those ``names`` in ``folder``.

    A series of renames is not atomic, so the earlier files are first copied to a backup folder.
    ``consistent_folder`` points readers there until the last new file is in place, even if the
    process is killed.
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


def consistent_folder(folder: Path) -> Path:
    """The folder to read from: the backup if a write is unfinished, or else ``folder`` itself."""
    earlier = folder / _EARLIER
    return earlier if earlier.is_dir() and not earlier.is_symlink() else folder


def _restore(folder: Path, names: Collection[str], trash: Path) -> None:
    """Undo an unfinished write, if there is one, and move its backup to ``trash``."""
    if (earlier := consistent_folder(folder)) != folder:
        _mirror(earlier, folder, names, _copy)
        earlier.rename(trash)


def _mirror(source: Path, target: Path, names: Collection[str], put: _Transfer) -> None:
    """Make the named files of ``target`` match those of ``source``, deleting any that it lacks."""
    for name in names:
        if (source / name).exists():
            put(source / name, target / name)
        else:
            (target / name).unlink(missing_ok=True)


def _move(source: Path, target: Path) -> None:
    """Replace ``target`` but keep its permissions, so that a private file stays private."""
    with suppress(OSError):
        shutil.copymode(target, source)
    source.replace(target)


def _copy(source: Path, target: Path) -> None:
    with replacing(target) as scratch:
        shutil.copy2(source, scratch, follow_symlinks=False)


def write_text(path: Location, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
