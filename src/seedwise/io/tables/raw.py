"""A table from a file, whose columns take a type only when the caller says what they are for."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from seedwise.core.errors import InputError, unknown_choice
from seedwise.core.labels import label_key, normalise_name, unify_spellings
from seedwise.core.types import Array
from seedwise.display.options import option
from seedwise.io.tables import cells

_MIN_ROWS_FOR_ONE_TYPO = 50
_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|idx|index|uid|uuid|guid)|id[ _.-].*|row|unnamed: [\d.]+"
    r"|(row|account|client|customer|item|order|patient|product|sample|user)id)|.*[a-z](ID|Id)"
)
_CODE = re.compile(r"[A-Z]{2,5}")
_PLACE = re.compile(r"region|continent|country|market|territory|geo", re.IGNORECASE)
_MONTH = re.compile(r"(\d\d?\.(19|20)\d\d)?")


@dataclass(eq=False)
class RawTable:
    """Columns of stripped text, or of numbers where the format is typed.

    Attributes:
        named: Whether the file had a header. If not, the columns are numbered.
        decimal: The decimal mark of ambiguous numbers, if the user gave one.
        default_decimal: The mark to assume if neither the user nor another column gives it.
        column_marks: The decimal mark of each column for which earlier rows have settled it.
        rows_before: The number of the file's rows that come before these.
    """

    path: Path
    columns: Mapping[str, Array]
    named: bool = True
    decimal: str | None = None
    default_decimal: str | None = "."
    column_marks: Mapping[str, str] = field(default_factory=dict)
    rows_before: int = 0

    def __post_init__(self) -> None:
        if not self.columns or not len(self):
            raise InputError(f"{self.path} has no rows of data.", "Check that it is the right one.")
        self._parsed: dict[str, dict[str, Array]] = {}

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    def match(self, name: str, others: Collection[str] = ()) -> str | None:
        """The column of this name, or the one that differs only in case and spacing.

        A column whose exact name is among ``others`` is never matched loosely.
        """
        if name in self.columns:
            return name
        wanted = normalise_name(name)
        near = [c for c in self.columns if normalise_name(c) == wanted and c not in others]
        return near[0] if len(near) == 1 else None

    def find(self, name: str, others: Collection[str] = ()) -> str:
        """Like ``match``, but a column that is not found is an error."""
        if (found := self.match(name, others)) is None:
            raise unknown_choice(f"{self.path} has no column {name!r}.", name, self.names)
        return found

    def text(self, name: str) -> Array:
        """The cells as text. Numbers from a typed format are converted, and NaN becomes empty."""
        column = self.columns[name]
        if column.dtype == object:
            return column
        if column.dtype.kind in "iu":
            return np.array([*map(str, column.tolist())], object)
        return np.array(["" if v != v else label_key(v) for v in column.tolist()], dtype=object)

    def missing(self, name: str) -> Array:
        """Which cells are missing."""
        if self.is_numeric(name):
            return np.asarray(np.isnan(next(iter(self._parse(name).values()))))
        codes, found = pd.factorize(self.columns[name])
        missing = np.array([cell.lower() in cells.MISSING_MARKERS for cell in found])
        if "NA" in found and self.has_level_na(name):
            missing &= found != "NA"
        return np.asarray(missing[codes])

    def has_level_na(self, name: str) -> bool:
        """Whether ``NA`` is a level of this column, as for North America or Namibia.

        It is among other codes in capitals, or in a column that is named as a place. It takes both
        if the table also writes ``NA`` for a missing number, as R does.
        """
        if self.is_numeric(name) or "NA" not in (levels := set(self.columns[name])):
            return False
        others = [level for level in levels if level.lower() not in cells.MISSING_MARKERS]
        codes = all(map(_CODE.fullmatch, others)) and self.booleans(name) is None
        signs = codes + bool(_PLACE.search(name))
        return signs == 2 or (signs == 1 and not self._has_na_among_numbers)

    def booleans(self, name: str) -> Array | None:
        """A column of true and false as 1 and 0, with NaN where it is missing, or else None."""
        codes, found = pd.factorize(self.text(name))
        values = {"1": 1.0, "0": 0.0}
        if not all(label_key(cell) in values or cells.marks_nan(cell) for cell in found):
            return None
        return np.asarray(np.array([values.get(label_key(cell), np.nan) for cell in found])[codes])

    def is_numeric(self, name: str) -> bool:
        return bool(self._parse(name))

    def is_mostly_text(self, name: str) -> bool:
        """Whether most cells are text."""
        return not self.is_numeric(name) and bool(self._non_numeric(name).mean() > 0.5)

    def numbers(self, name: str) -> Array:
        """The column as floats, with NaN for missing values."""
        found = self._parse(name)
        if not found:
            wrong = self._non_numeric(name)
            raise self.bad_cell(name, wrong, "is not a number", "Correct or empty it.")
        if (settled := self.column_marks.get(name)) is not None:
            if settled in found:
                return found[settled]
            wrong = np.array([cells.parse_number(c, settled) is None for c in self.text(name)])
            remedy = f"Correct it, or give the file's mark as {option('decimal')}."
            raise self.bad_cell(name, wrong, "has another decimal mark than earlier rows", remedy)
        first, *rest = found.values()
        if not rest or np.array_equal(first, rest[0], equal_nan=True):
            return first
        if self.decimal_mark is None:
            differs = np.abs(first - rest[0]) > 0
            remedy = f"Give the decimal mark: {option('decimal', '.')} or {option('decimal', ',')}"
            raise self.bad_cell(name, differs, "is ambiguous", remedy)
        return found[self.decimal_mark]

    def mark_of(self, name: str) -> str | None:
        """The decimal mark by which a column's numbers are read, if anything settles it."""
        marks = [*self._parse(name)]
        return self.column_marks.get(name) or (marks[0] if len(marks) == 1 else self.decimal_mark)

    def check_no_stray_text(self, name: str, remedy: str) -> None:
        """Refuse a column of many different numbers and a little text, which is not categorical."""
        if self.is_numeric(name):
            return
        text, non_numeric = self.text(name), self._non_numeric(name)
        levels = len(set(text[~non_numeric & ~self.missing(name)]))
        one_typo = levels > 2 and non_numeric.sum() == 1 and len(self) > _MIN_ROWS_FOR_ONE_TYPO
        if one_typo or levels > max(10, 4 * len(set(text[non_numeric]))):
            raise self.bad_cell(name, non_numeric, "is text in a column of numbers", remedy)

    def _non_numeric(self, name: str) -> Array:
        """Which cells are neither a number nor missing, under the decimal mark that fits best."""
        codes, found = pd.factorize(self.text(name))
        bad = (np.array([cells.parse_number(c, m) is None for c in found])[codes] for m in ".,")
        return np.asarray(min(bad, key=np.count_nonzero))

    def labels(self, name: str) -> Array:
        """The column in the plainest type that loses nothing: ``007`` stays text, ``1.0`` is 1."""
        column = self.columns[name]
        if column.dtype.kind in "iub":
            return column
        spelled = pd.unique(column) if column.dtype == object else ()
        if len(spelled) and {cell.lower() for cell in spelled} <= {"true", "false"}:
            return np.array([cell.lower() == "true" for cell in column])
        padded = any(re.fullmatch(r"0\d+|\d{16,}", cell) for cell in spelled)
        if padded or not self.is_numeric(name) or np.isnan(self.numbers(name)).all():
            return unify_spellings(column).astype(str) if column.dtype == object else column
        values = self.numbers(name)
        whole = (np.abs(values) < 2**53).all() and (values == np.rint(values)).all()
        return values.astype(np.int64) if whole else values

    def is_unique(self, name: str) -> bool:
        """Whether the column could hold row ids: text or whole numbers, none of them repeated."""
        column = self.columns[name]
        if len(pd.unique(column)) < len(column):
            return False
        parsed = self._parse(name).values()
        return not parsed or any((values == np.rint(values)).all() for values in parsed)

    def take(self, rows: Array) -> "RawTable":
        columns = {name: column[rows] for name, column in self.columns.items()}
        return RawTable(self.path, columns, self.named, self.decimal_mark, None)

    def bad_cell(self, name: str, wrong: Array, problem: str, remedy: str) -> InputError:
        """The error that quotes the first of a column's ``wrong`` cells, and says where it is."""
        row = int(np.argmax(wrong))
        place = f"{self.path}, data row {self.rows_before + row + 1}, column {name!r}"
        return InputError(f"{place}: {self.text(name)[row][:60]!r} {problem}.", remedy)

    def _parse(self, name: str) -> dict[str, Array]:
        """The column as numbers, for each decimal mark under which all of it can be parsed."""
        if name not in self._parsed:
            column = self.columns[name]
            if column.dtype != object:
                self._parsed[name] = dict.fromkeys(".,", column.astype(float))
            else:
                codes, found = pd.factorize(column)
                self._parsed[name] = {m: v[codes] for m, v in cells.parse_column(found).items()}
        return self._parsed[name]

    @cached_property
    def _has_na_among_numbers(self) -> bool:
        written = (name for name, column in self.columns.items() if column.dtype == object)
        return any("NA" in self.columns[name] and self.is_numeric(name) for name in written)

    @cached_property
    def decimal_mark(self) -> str | None:
        """The user's decimal mark, or else that of the unambiguous columns if they all agree."""
        if self.decimal:
            return self.decimal
        unambiguous = (name for name in self.columns if len(self._parse(name)) == 1)
        marks = {
            next(iter(self._parse(name)))
            for name in unambiguous
            if not all(map(_MONTH.fullmatch, self.text(name)))
        }
        return marks.pop() if len(marks) == 1 else self.default_decimal


def is_unnamed(name: str) -> bool:
    """Whether a column had no header cell, as a data frame's index has none."""
    return name.startswith("Unnamed: ")


def named_like_id(name: str) -> bool:
    """Whether a column's name suggests that it holds row ids.

    >>> [named_like_id(name) for name in ("pairID", "customer_id", "Unnamed: 0", "paid")]
    [True, True, True, False]
    """
    return bool(_ID_NAME.fullmatch(name))
