"""Report a failed read or write with its real cause and the name of the file."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from seedwise.core.errors import InputError, first_line

NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class DamagedFileError(InputError):
    """A file's contents do not follow its format.

    Attributes:
        detail: The parser's own words, if there are any.
    """

    detail = "it is damaged"


def damaged_file(path: Path, what: str, detail: str) -> DamagedFileError:
    """The error for a file that cannot be read as ``what``, which is a phrase such as "CSV"."""
    remedy = "Check that the file is complete, and of that format."
    error = DamagedFileError(f"{path} cannot be read as {what}: {detail}.", remedy)
    error.detail = detail
    return error


@contextmanager
def parsing(path: Path, what: str, *errors: type[Exception]) -> Iterator[None]:
    """Report a parser's failure as a damaged file, unless the machine or the disk caused it.

    ``errors`` are the exceptions by which the parser rejects its input. If none are given, every
    exception counts, so the block must hold nothing but calls into the other library.
    """
    parser_errors = errors or (Exception,)
    try:
        yield
    except (InputError, MemoryError):
        raise
    except UnicodeDecodeError as error:
        remedy = "Save it as UTF-8 (in a spreadsheet, 'CSV UTF-8')."
        raise DamagedFileError(f"{path} is not UTF-8 text.", remedy) from error
    except OSError as error:
        if error.errno == errno.ENOMEM:
            raise MemoryError(f"while reading {path}") from error
        if error.errno in NO_SPACE:
            raise
        # Decompressors give no errno, and a damaged offset makes a seek fail with EINVAL.
        if error.errno in (None, errno.EINVAL):
            raise damaged_file(path, what, first_line(error)) from error
        remedy = "Check the file's permissions, and the disk that holds it."
        raise InputError(f"{path} cannot be opened: {error.strerror}.", remedy) from error
    except parser_errors as error:
        raise damaged_file(path, what, first_line(error)) from error


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Make a failed write name ``path``, since the system names a scratch file or none at all."""
    try:
        yield
    except OSError as error:
        named = OSError(error.errno or errno.EIO, error.strerror or first_line(error), str(path))
        if error.errno in NO_SPACE:
            named.add_note("Free some space, or write to another disk.")
        raise named from error
