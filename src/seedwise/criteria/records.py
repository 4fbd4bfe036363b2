"""What the criteria return."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from seedwise.core.results import UNEXPORTED, Finding, Record, Table
from seedwise.core.types import Array
from seedwise.display.text import format_list, number


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Criterion(Record):
    """One model's value by one criterion. Lower is better, except for the log evidence.

    Attributes:
        terms: The parts that add up to ``value``. One that is withheld is None, and is left out.
        constraints: The rows, times the outputs, that the model has to fit.
        details: What else was found, such as the best temperatures or a network's diagnostics.
    """

    name: str
    value: float
    terms: Mapping[str, float | None]
    constraints: int
    details: Mapping[str, float | None] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, terms: Mapping[str, float | None], **fields: object) -> "Criterion":
        value = float(sum(term for term in terms.values() if term is not None))
        return cls(name=name, value=value, terms=terms, **fields)  # type: ignore[arg-type]

    @property
    def verdict(self) -> list[str]:
        parts = (f"{n} {'withheld' if t is None else number(t)}" for n, t in self.terms.items())
        interval = self.intervals.get("value")
        doubt = "" if interval is None else f" ({number(interval.low)} to {number(interval.high)})"
        return [f"The {self.name} is {number(self.value)}{doubt}: {', '.join(parts)}."]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class LeaveOneOut(Record):
    """What the model would make of each training row, had it been fitted without it.

    Attributes:
        value: The mean squared residual, which is on one scale for all models of the same targets.
        targets: Rows x outputs, with labels as they were coded.
        residuals: The target less that prediction, in the target's shape.
        rows: Each ``row``'s ``error``, ``leverage`` and ``influence``, most influential first.
            Below the threshold those are the hat value and Cook's distance. For an interpolator
            they are the share of the row that the others cannot explain, and the share of the
            squared norm that is spent on it.
    """

    value: float
    interpolates: bool
    targets: Array = field(metadata=UNEXPORTED)
    residuals: Array = field(metadata=UNEXPORTED)
    rows: Table

    @classmethod
    def of(
        cls,
        targets: Array,
        residuals: Array,
        leverage: Array,
        influence: Array,
        interpolates: bool,
        findings: tuple[Finding, ...],
    ) -> "LeaveOneOut":
        error, order = np.square(residuals).mean(axis=1), np.argsort(-influence, kind="stable")
        columns = {"error": error, "leverage": leverage, "influence": influence}
        return cls(
            value=float(error.mean()),
            interpolates=interpolates,
            targets=targets,
            residuals=residuals[:, 0] if residuals.shape[1] == 1 else residuals,
            rows=Table({"row": order} | {name: column[order] for name, column in columns.items()}),
            findings=findings,
        )

    @property
    def verdict(self) -> list[str]:
        return [
            f"The leave-one-out mean squared error is {number(self.value)}.",
            f"The most influential rows are {format_list(self.rows['row'][:5].tolist())}.",
        ]
