"""Expand paths, glob patterns and folders into files of predictions, and name their members."""

import glob
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from seedwise.core.errors import InputError
from seedwise.core.labels import natural_sort_key
from seedwise.core.results import Finding
from seedwise.core.types import Location
from seedwise.display.options import option
from seedwise.display.text import format_list
from seedwise.io.opening import format_of
from seedwise.io.predictions.arrays import JSON, NUMPY
from seedwise.io.tables.files import DELIMITED, PARQUET, WORKBOOK

_FORMATS = (*NUMPY, *JSON, *PARQUET, *WORKBOOK, *DELIMITED)


def discover(locations: Iterable[Location], truth: Path | None) -> tuple[list[Path], list[Finding]]:
    """The files in natural order, each once, without the truth file."""
    files: dict[Path, Path] = {}
    findings: list[Finding] = []
    for location in map(Path, locations):
        pattern = str(location.expanduser())
        matches = [pattern] if location.exists() else glob.glob(pattern, recursive=True)  # noqa: PTH207
        if not matches:
            raise InputError(f"No file matches {location}.", "Check the path.")
        for match in map(Path, matches):
            found = _list_folder(match, truth, findings) if match.is_dir() else [match]
            files |= {path.resolve(): path for path in found}
    if truth is not None:
        files.pop(truth.resolve(), None)
    if not files:
        raise InputError("There are no files of predictions.", "Give one file for each member.")
    return sorted(files.values(), key=lambda path: natural_sort_key(str(path))), findings


def _list_folder(folder: Path, truth: Path | None, findings: list[Finding]) -> list[Path]:
    """The files of the folder's most common format. Any others are listed in a finding."""
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if format_of(path) in _FORMATS
        and path.is_file()
        and not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        and not (truth and path.samefile(truth))
    ]
    counts = Counter(map(format_of, files)).most_common()
    if not counts:
        remedy = f"The names of such files end in {format_list(_FORMATS, 11)}."
        raise InputError(f"{folder} holds no predictions.", remedy)
    suffix = counts[0][0]
    if len(counts) > 1 and counts[0][1] == counts[1][1]:
        cause = f"{folder} holds as many {suffix} files as {counts[1][0]} files."
        raise InputError(cause, "Name the files to read.")
    if others := [str(p.relative_to(folder)) for p in files if format_of(p) != suffix]:
        message = f"Only the {suffix} files of the folder were read, not {format_list(others)}."
        advice = f"If one of them holds the truth, give it as {option('truth')}."
        findings.append(Finding("files_skipped", message, advice))
    return [path for path in files if format_of(path) == suffix]


def member_names(files: Sequence[Path]) -> list[str]:
    """Name each file by its stem, adding its folder and then its suffix if names would repeat."""
    paths = [path.absolute() for path in files]
    root = os.path.commonpath([path.parent for path in paths])
    relative = [path.relative_to(root) for path in paths]
    stems = [Path(path.name.removesuffix(".gz")).stem for path in paths]
    in_folders = [(p.parent / stem).as_posix() for p, stem in zip(relative, stems, strict=True)]
    for names in (stems, in_folders):
        if len(set(names)) == len(names):
            return names
    return [path.as_posix() for path in relative]
