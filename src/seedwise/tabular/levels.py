"""The levels of a text column, and the spellings by which a saved model knows each of them."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from seedwise.core.labels import label_key
from seedwise.io.tables.cells import MISSING_MARKERS

NO_LEVEL = MISSING_MARKERS | {"none"}
"""The cells of text that are missing, in lower case. pandas reads ``None`` as missing too."""

SPELLINGS = 4
"""No level has more spellings than this."""

REPLACEMENTS = {
    "\N{LATIN CAPITAL LETTER I WITH DOT ABOVE}": "i",
    "\N{NO-BREAK SPACE}": " ",
    "  ": " ",
}
"""These are made before text is stripped and lowered. The first would become two letters."""

_MIN_LEVEL_ROWS = 2
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,2})?", re.ASCII)
_WHOLE = re.compile(r"(0|-?[1-9]\d{0,14})(\.0)?", re.ASCII)
_BOOLEANS = {"1": "true", "0": "false"}


@dataclass(frozen=True)
class Category:
    """One level of a column.

    Attributes:
        label: What a booster calls it: its commonest spelling, or the anchor's name for it.
        spellings: The forms in which it is known, as ``fold`` gives them. The first is its own.
        rows: How many training rows have it.
    """

    label: Any
    spellings: tuple[str, ...]
    rows: int


def fold(cell: str) -> str:
    """A cell as the saved model compares it.

    >>> fold(" New  York")
    'new york'
    """
    for old, new in REPLACEMENTS.items():
        cell = cell.replace(old, new)
    return cell.strip().lower()


def categories_of(column: pd.Series, known: Sequence[Any] = ()) -> list[Category]:
    """A column's levels, sorted. The ``known`` labels of an anchor come first, in their order.

    A level that occurs once is left out. It may be a name or an id, which a model must not hold.
    """
    by_key: dict[str, Counter[str]] = defaultdict(Counter)
    for cell, rows in sorted(column[column != ""].value_counts().items()):
        by_key[label_key(unicodedata.normalize("NFC", fold(cell)))][cell] = rows
    found = [
        _category(cells.most_common(1)[0][0], cells.total()) for _, cells in sorted(by_key.items())
    ]
    found = [category for category in found if category.rows >= _MIN_LEVEL_ROWS]
    if not known and all(_WHOLE.fullmatch(category.label) for category in found):
        found = [
            replace(one, label=int(label_key(one.label))) for one in found
        ]  # As pandas has them.
    return _without_shared_spellings(_after_known(found, known) if known else found)


def commonest(categories: Sequence[Category], count: int | None) -> list[Category]:
    """At most this many of the categories, still in their order."""
    kept = sorted(range(len(categories)), key=lambda place: -categories[place].rows)[:count]
    return [categories[place] for place in sorted(kept)]


def _category(label: Any, rows: int) -> Category:
    """A level with its other Unicode form, and with what pandas makes of it if it is a number."""
    own = unicodedata.normalize("NFC", fold(str(label)))
    key = label_key(own)
    spellings = [own, unicodedata.normalize("NFD", own)]
    if _NUMBER.fullmatch(key):
        spellings += [label_key(float(key)), str(float(key)), _BOOLEANS.get(key, own)]
    return Category(label, tuple(dict.fromkeys(spellings)), rows)


def _after_known(found: Sequence[Category], known: Sequence[Any]) -> list[Category]:
    places = {s: place for place, one in enumerate(found) for s in one.spellings[1:]}
    places |= {one.spellings[0]: place for place, one in enumerate(found)}
    others, first = dict(enumerate(found)), []
    for label in known:
        unseen = _category(label, 0)
        place = places.get(unseen.spellings[0], -1)
        if (
            unseen.spellings[0] in NO_LEVEL
        ):  # Such cells were missing in training, and must stay so.
            unseen = replace(unseen, spellings=())
        first.append(replace(others.pop(place, unseen), label=label))
    new = list(others.values())
    if all(type(label) is int for label in known) and all(one.label.isdecimal() for one in new):
        new = [replace(one, label=int(one.label)) for one in new if int(one.label) not in known]
    return first + new


def _without_shared_spellings(categories: Sequence[Category]) -> list[Category]:
    """Give each spelling to one level: that whose own it is, or else the first that has it."""
    owners = {s: one for one in reversed(categories) for s in one.spellings}
    owners |= {one.spellings[0]: one for one in reversed(categories) if one.spellings}
    return [
        replace(one, spellings=tuple(s for s in one.spellings if owners[s] is one))
        for one in categories
    ]
