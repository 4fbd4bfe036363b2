"""Match class labels and row ids by value, whatever type they were saved as."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.types import Array

_WHOLE = re.compile(r"(-?(?:0|[1-9]\d*))(?:\.0*)?")
_PADDED = re.compile(r"0\d+")
_BOOLEANS = {"true": "1", "false": "0"}


def label_key(label: object) -> str:
    """A label's canonical text: labels with equal keys are the same. Leading zeros are kept.

    >>> [label_key(label) for label in (1, 1.0, "1.0", True, "007", "cat")]
    ['1', '1', '1', '1', '007', 'cat']
    """
    if isinstance(label, float | np.floating) and float(label).is_integer():
        return str(int(label))
    text = label.decode(errors="backslashreplace") if isinstance(label, bytes) else str(label)
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else _BOOLEANS.get(text.lower(), text)


def unique_labels(values: Array) -> tuple[list[Any], Array]:
    """The distinct values as Python objects, and each value's position among them."""
    if values.dtype != object:
        found, codes = np.unique(values, return_inverse=True)
        return found.tolist(), codes.reshape(values.shape)
    seen: dict[object, int] = {}
    codes = np.fromiter((seen.setdefault(v, len(seen)) for v in values.flat), np.intp, values.size)
    return [plain_label(value) for value in seen], codes.reshape(values.shape)


def unify_spellings(cells: Array) -> Array:
    """Replace each label's spellings by the shortest one that occurs.

    >>> unify_spellings(np.array(["1.0", "1", "2.0", "01"], object)).tolist()
    ['1', '1', '2.0', '01']
    """
    found, codes = unique_labels(cells)
    shortest = {
        label_key(cell): cell for cell in sorted(found, key=lambda c: (len(c), c), reverse=True)
    }
    return np.asarray(np.array([shortest[label_key(cell)] for cell in found], object)[codes])


def respell(cells: Array, levels: Iterable[str]) -> Array:
    """Spell cells as the levels that they equal apart from spacing, Unicode form or ``.0``.

    A code may also have lost its leading zeros, as in a spreadsheet. Letter case is ignored.

    >>> respell(np.array(["7", "New_York", "Rome"], object), ["007", "new york"]).tolist()
    ['007', 'new york', 'Rome']
    """
    import pandas as pd

    exact = {level.lower() for level in levels}
    known = {level.lstrip("0") or "0": level for level in sorted(exact) if _PADDED.fullmatch(level)}
    known |= {label_key(normalise_name(level)): level for level in sorted(exact)}
    codes, found = pd.factorize(cells)
    spelled = [
        c if c.lower() in exact else known.get(label_key(normalise_name(c)), c) for c in found
    ]
    return np.asarray(np.array([*spelled, np.nan], object)[codes])


def plain_label(value: Any) -> Any:
    """A label as a string or a Python number, which JSON can hold."""
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    return value if isinstance(value, str | int | float) else label_key(value)


def sort_labels(labels: Iterable[Any]) -> tuple[Any, ...]:
    """The distinct labels in scikit-learn's order, with numbers before text."""
    by_key: dict[str, Any] = {}
    for label in labels:
        by_key.setdefault(label_key(label), plain_label(label))
    return tuple(sorted(by_key.values(), key=lambda label: (not isinstance(label, Real), label)))


def label_positions(values: Array, labels: Sequence[Any]) -> Array:
    """Each value's position in ``labels``, or -1 if it is not there.

    >>> label_positions(np.array(["1.0", "0", "7"]), [0, 1]).tolist()
    [1, 0, -1]
    """
    index = {label_key(label): position for position, label in enumerate(labels)}
    found, codes = unique_labels(values)
    table = [index.get(label_key(value), -1) for value in found]
    return np.array(table, dtype=np.min_scalar_type(-len(labels) - 1))[codes]


def is_missing(values: Array) -> Array:
    """Which entries are missing, or are numbers that are not finite."""
    if values.dtype.kind == "f":
        return np.asarray(~np.isfinite(values))
    if values.dtype == object:
        import pandas as pd

        return np.asarray(pd.isna(values))
    return np.zeros(values.shape, dtype=bool)


def is_masked(values: object) -> bool:
    """Whether a NumPy mask hides any entry. Converting to a plain array would drop the mask."""
    return isinstance(values, np.ma.MaskedArray) and bool(np.ma.getmask(values).any())


def natural_sort_key(name: str) -> list[str | int]:
    """A sort key that puts ``model_10`` after ``model_2``."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))]


def normalise_name(name: str) -> str:
    """A name without differences of letter case, spacing, underscores or Unicode form."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()


def check_spellings(labels: Iterable[object], holder: str, if_two: str = "less alike") -> None:
    """Refuse labels that differ only in case or spacing, unless they are single letters.

    ``holder`` starts the error's sentence, and ``if_two`` is the advice for distinct classes.
    """
    spellings: dict[str, str] = {}
    for label in map(str, labels):
        other = spellings.setdefault(normalise_name(label), label) if len(label) > 1 else label
        if other != label:
            raise InputError(
                f"{holder} holds both {other!r} and {label!r}.",
                f"Spell them alike if they are one class, or {if_two} if they are two.",
            )
