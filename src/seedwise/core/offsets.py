"""Offsets: a number for each row that a model adds to its margin, such as a log exposure."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.results import Finding
from seedwise.core.types import Array

OFFSET_NAMES = ("base_margin", "init_score", "baseline", "offset")

_HAS_OFFSET = "offset"
"""The code by which a pool records that its members were fitted with offsets."""


@dataclass(frozen=True, eq=False)
class OffsetRows:
    """Rows that are predicted with their offsets: one per row, or one for each row and class."""

    X: Any
    offset: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.offset), *getattr(self.X, "shape", ())[1:]


def with_offset(X: Any, offset: Any) -> Any:
    """The rows with their offsets checked and attached, or as they are if there are none."""
    if offset is None:
        return X
    values, rows = np.asarray(offset, float), X.shape[0] if hasattr(X, "shape") else len(X)
    if values.ndim not in (1, 2) or len(values) != rows or not np.isfinite(values).all():
        raise InputError(
            f"The offsets have shape {values.shape} for {rows:,} rows, or are not all finite.",
            "Give one number per row, or for several classes an array of rows x classes.",
        )
    return OffsetRows(X, values)


def without_offset(X: Any) -> Any:
    return X.X if isinstance(X, OffsetRows) else X


def offset_parameter(fit_params: Mapping[str, Any]) -> str | None:
    """The name under which offsets are given to ``fit``, if they are."""
    names = (name for name, value in fit_params.items() if value is not None)
    return next((name for name in names if name.rpartition("__")[2] in OFFSET_NAMES), None)


def has_offset(findings: Iterable[Finding]) -> bool:
    """Whether the members of the pool with these findings were fitted with offsets."""
    return any(finding.code == _HAS_OFFSET for finding in findings)


def check_offset_given(findings: Iterable[Finding], offset: Any) -> None:
    """Refuse to go on without offsets, given the findings of a pool that was fitted with them."""
    if offset is None and has_offset(findings):
        raise InputError("The members were fitted with offsets.", "Give those of X as offset.")


def offset_findings(fit_params: Mapping[str, Any]) -> list[Finding]:
    if (name := offset_parameter(fit_params)) is None:
        return []
    message = f"The members were fitted with the offset {name!r}, and are measured with it."
    return [Finding(_HAS_OFFSET, message, "Give the model each row's offset when you serve it.")]
