"""The results that the criteria return."""

from collections.abc import Mapping
from dataclasses import field
from typing import Any, Self

import numpy as np

from seedwise.core.results import UNEXPORTED, Finding, Record, Table
from seedwise.core.types import Array
from seedwise.display.text import format_list, number


class Criterion(Record):
    """One model's value by one criterion. Lower is better, except for the log evidence.

    Attributes:
        name: The criterion's name, such as ``"IIC"``.
        value: The sum of the terms.
        terms: The parts of ``value``, by name. A term that could not be computed is None, and is
            left out of the sum.
        constraints: The number of targets that the model has to fit: rows times outputs.
        details: Other quantities that were computed, such as the best variances for the evidence or
            a network's diagnostics.
    """

    name: str
    value: float
    terms: Mapping[str, float | None]
    constraints: int
    details: Mapping[str, float | None] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, terms: Mapping[str, float | None], size: int, **fields: Any) -> Self:
        """Add up the terms of a criterion on ``size`` targets."""
        value = float(sum(term for term in terms.values() if term is not None))
        return cls(name=name, value=value, terms=terms, constraints=size, **fields)

    @property
    def verdict(self) -> list[str]:
        parts = (f"{n} {'withheld' if t is None else number(t)}" for n, t in self.terms.items())
        interval = self.intervals.get("value")
        ends = "" if interval is None else f" ({number(interval.low)} to {number(interval.high)})"
        return [f"The {self.name} is {number(self.value)}{ends}: {', '.join(parts)}."]


class LeaveOneOut(Record):
    """How the model would predict each training row, had it been fitted without that row.

    Attributes:
        value: The mean squared residual, which is comparable among all models of the same targets.
        interpolates: Whether the model fits its training rows exactly.
        targets: Rows x outputs, with labels as they were encoded.
        residuals: Each target minus its leave-one-out prediction, in the shape of the targets.
        rows: Each ``row``'s ``error``, ``leverage`` and ``influence``, most influential first.
            Below the interpolation threshold, the last two are the hat value and Cook's distance.
            For an interpolator, they are the fraction of the row that the other rows cannot
            explain, and the fraction of the weights' squared norm that is needed to fit it.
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
    ) -> Self:
        """Summarise residuals of rows x outputs, and sort the rows by their influence."""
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
