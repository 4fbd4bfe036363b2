"""What every analysis returns: a frozen record with findings, intervals and tables."""

from __future__ import annotations

import inspect
import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from typing import TYPE_CHECKING, Any, ClassVar, dataclass_transform

import numpy as np

from seedwise.core.types import Array
from seedwise.display.plots import Axes

if TYPE_CHECKING:
    import pandas as pd

UNEXPORTED = {"export": False}
"""Field metadata for what stays out of ``to_dict``, such as fitted models."""


@dataclass(frozen=True)
class Finding:
    """Something that the user should know about a result.

    Attributes:
        code: A short name that stays the same between releases, for programs to test.
        message: What was found, as a sentence.
        advice: What to do about it.
    """

    code: str
    message: str
    advice: str

    def __str__(self) -> str:
        return f"{self.message} {self.advice}"


@dataclass(frozen=True)
class Interval:
    """A 95% confidence interval. It unpacks as ``low, high``.

    Attributes:
        low: The lower end.
        high: The upper end.
        resampled: The sampling variation that the interval covers, such as ``"rows and members"``.
    """

    low: float
    high: float
    resampled: str

    def __iter__(self) -> Iterator[float]:
        return iter((self.low, self.high))


class Table:
    """Named columns of equal length.

    ``table[name]`` is a column, ``len(table)`` counts the rows, and iterating gives one dict for
    each row.

    Args:
        columns: The values of each column, by name.

    Attributes:
        columns: Each column as a NumPy array, by name.

    Examples:
        >>> table = Table({"member": ["a", "b"], "score": [0.5, 0.75]})
        >>> list(table)
        [{'member': 'a', 'score': 0.5}, {'member': 'b', 'score': 0.75}]
    """

    def __init__(self, columns: Mapping[str, Any]) -> None:
        self.columns: Mapping[str, Array] = {k: np.asarray(v) for k, v in columns.items()}

    @classmethod
    def from_rows(cls, names: Iterable[str], rows: Sequence[Sequence[object]]) -> Table:
        """Make a table from rows, whose cells are in the order of ``names``."""
        return cls({name: [row[i] for row in rows] for i, name in enumerate(names)})

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for row in zip(*(column.tolist() for column in self.columns.values()), strict=True):
            yield dict(zip(self.columns, row, strict=True))

    def to_frame(self) -> pd.DataFrame:
        """Convert the table to pandas.

        Returns:
            A data frame with the same columns.
        """
        import pandas as pd

        return pd.DataFrame(self.columns)

    def __repr__(self) -> str:
        return repr(self.to_frame())

    def _repr_html_(self) -> str:
        return str(self.to_frame().to_html(index=False, max_rows=30))


@dataclass_transform(
    frozen_default=True, kw_only_default=True, eq_default=False, field_specifiers=(field,)
)
class _FrozenDataclass:
    """Makes each subclass that declares fields a frozen dataclass with keyword-only fields."""

    def __init_subclass__(cls) -> None:
        if inspect.get_annotations(cls):
            dataclass(frozen=True, kw_only=True, repr=False, eq=False)(cls)


class Record(_FrozenDataclass):
    """The base class of every result. A field that could not be measured is ``None``.

    Attributes:
        intervals: The 95% confidence interval of each field that has one, by the field's name.
        findings: What the user should know about the result, each with advice.
    """

    intervals: Mapping[str, Interval] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()

    @property
    def verdict(self) -> list[str]:
        """The result in a few plain sentences."""
        raise NotImplementedError

    @property
    def timings(self) -> list[str]:
        """Sentences about measured times. They vary between runs, so they are never exported."""
        return []

    def to_dict(self) -> dict[str, Any]:
        """Export the result in types that strict JSON can hold.

        Returns:
            The verdict and every field except fitted models. Numbers are not rounded, NaN and
            infinity become ``None``, and a table becomes a list with one dict for each row.
        """
        return {"verdict": self.verdict, **_export_fields(self)}

    def to_json(self) -> str:
        """Export the result as JSON.

        Returns:
            The text of ``to_dict()``, indented.
        """
        return json.dumps(self.to_dict(), indent=2, allow_nan=False) + "\n"

    def __repr__(self) -> str:
        findings = [f"[{finding.code}] {finding}" for finding in self.findings]
        return "\n  ".join([f"{type(self).__name__}:", *self.verdict, *self.timings, *findings])

    def _repr_html_(self) -> str:
        from seedwise.display.html import notebook_view

        return notebook_view(self)


class Plotted:
    """A result that can be drawn. Subclasses implement ``_draw``."""

    _figure_size: ClassVar[tuple[float, float] | None] = None

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the result.

        Args:
            ax: The axes to draw on. By default, those of a new figure.

        Returns:
            The axes.
        """
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(layout="constrained", figsize=self._figure_size)[1]
        self._draw(ax)
        return ax

    def _draw(self, ax: Axes) -> None:
        raise NotImplementedError


def _export_fields(record: Any) -> dict[str, Any]:
    names = [f.name for f in fields(record) if f.metadata.get("export", True)]
    names.sort(key=lambda name: name in ("intervals", "findings"))
    return {name: _export(getattr(record, name)) for name in names}


def _export(value: Any) -> Any:
    if isinstance(value, Record):
        return value.to_dict()
    if is_dataclass(value):
        return _export_fields(value)
    if isinstance(value, np.ndarray | np.generic):
        return _export(value.tolist())
    if isinstance(value, Mapping):
        return {name: _export(item) for name, item in value.items()}
    if isinstance(value, Table | list | tuple):
        return [_export(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
