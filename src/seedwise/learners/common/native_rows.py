"""Give a booster a table's columns as it had them in training."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from seedwise.core.labels import label_key, respell
from seedwise.io.tables.cells import MISSING_MARKERS
from seedwise.learners.base.native import NativeBooster
from seedwise.learners.base.tables import NativeColumns

_MISSING_AS_TEXT = ("nan", "None", "<NA>", "")  # What converting to text makes of a missing value.
_FILLED_WITH = ("missing", "Missing", "MISSING")
_UNKNOWN = "a level that no model has"
_TRIAL_ROWS, _TRIAL_LEVELS = 200, 4


def _as_whole_number(cell: str) -> str:
    """As pandas reads a code or a boolean: ``007`` and ``7.0`` are 7, and ``True`` is 1."""
    key = label_key(cell)
    return str(int(key)) if key.isdecimal() else cell


def _as_float(cell: str) -> str:
    with suppress(ValueError):
        return str(float(cell))
    return cell


_SPELLINGS: tuple[Callable[[str], str], ...] = (str, _as_whole_number, _as_float, str.title)


class NativeRows:
    """Converts frames that have the table's ``columns``.

    A booster that keeps only hashes of its levels is asked how they are spelled: it knows a
    spelling if its predictions differ from those for an unknown level, on the first frame.
    """

    def __init__(self, native: NativeBooster, rules: NativeColumns, columns: Sequence[Any]) -> None:
        self._native, self._rules, self._columns = native, rules, columns
        self._names = native.names or range(native.width)
        self._spellings: dict[int, Callable[[str], str]] = {}
        self._markers: dict[tuple[int, str], str] = {}
        self._trial: pd.DataFrame | None = None

    def convert(self, X: pd.DataFrame) -> pd.DataFrame:
        if self._trial is None:
            self._trial = self._frame(X[:_TRIAL_ROWS], lambda place, column: column.map(str))
        return self._frame(X, self._by_hash)

    def _frame(self, X: pd.DataFrame, hashed: Callable[[int, pd.Series], Any]) -> pd.DataFrame:
        columns, categorical = {}, self._native.categorical
        for place, (name, own) in enumerate(zip(self._names, self._columns, strict=True)):
            column = X[own].reset_index(drop=True)
            if place not in categorical:
                is_typed = isinstance(column.dtype, pd.CategoricalDtype)
                columns[name] = column if is_typed else column.replace("", np.nan).astype(float)
            elif (levels := categorical[place]) is None:
                columns[name] = hashed(place, column.astype(object))
            else:
                columns[name] = self._by_name(column, levels)
        return pd.DataFrame(columns)

    def _by_name(self, column: pd.Series, levels: Sequence[Any]) -> pd.Categorical:
        """A column with the booster's own levels. Any other level is missing."""
        codes, found = pd.factorize(column)
        exact = {str(level): place for place, level in enumerate(levels)}
        places = {level.lower(): place for level, place in exact.items()}
        missing = next((exact[text] for text in _MISSING_AS_TEXT if text in exact), -1)
        known = []
        for cell in respell(np.array([*map(str, found)], object), exact):
            forms = (cell.lower(), _as_whole_number(cell), _as_float(cell))
            other = missing if _is_marker(cell) else -1
            known.append(exact.get(cell, next((places[f] for f in forms if f in places), other)))
        labels = [*map(self._rules.label, levels)]
        return pd.Categorical.from_codes(np.array([*known, missing])[codes], labels)

    def _by_hash(self, place: int, column: pd.Series) -> Any:
        codes, found = pd.factorize(column)
        cells = [*map(str, found), ""]
        if place not in self._spellings:
            common = [cells[code] for code in np.argsort(-np.bincount(codes + 1)[1:])]
            tried = [cell for cell in common if not _is_marker(cell)][:_TRIAL_LEVELS]
            self._spellings[place] = max(
                _SPELLINGS, key=lambda spell: sum(self._knows(place, spell(c)) for c in tried)
            )
        spell = self._spellings[place]
        spelled = [self._marker(place, cell) if _is_marker(cell) else spell(cell) for cell in cells]
        return pd.Series(np.array(spelled, object)[codes], dtype=object)

    def _marker(self, place: int, cell: str) -> str:
        """A marker such as ``NA`` or ``?`` may be a level. Otherwise it is the missing value."""
        if (place, cell) not in self._markers:
            forms = (*filter(None, [cell]), *_MISSING_AS_TEXT, *_FILLED_WITH)
            known = (form for form in forms if self._knows(place, form))
            self._markers[place, cell] = next(known, _MISSING_AS_TEXT[0])
        return self._markers[place, cell]

    def _knows(self, place: int, level: str) -> bool:
        assert self._trial is not None
        rows, outputs = self._trial.copy(), []
        for cell in (level, _UNKNOWN):
            rows[self._names[place]] = cell
            outputs.append(self._native.outputs(rows, None))
        return not np.array_equal(outputs[0], outputs[1])


def _is_marker(cell: str) -> bool:
    return cell.lower() in MISSING_MARKERS or cell == "None"
