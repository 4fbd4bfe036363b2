"""Rank several models, each by the criterion for its side of the interpolation threshold."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from seedwise.core.errors import InputError
from seedwise.core.results import Finding, Plotted, Record, Table
from seedwise.criteria import calls, linear
from seedwise.criteria.plots import plot_ranking
from seedwise.criteria.records import Criterion, LeaveOneOut
from seedwise.display.plots import Axes
from seedwise.display.text import number

if TYPE_CHECKING:
    from torch import nn

    from seedwise.criteria.networks.function import Start

Rankable: TypeAlias = "calls.LinearModel | nn.Module | tuple[nn.Module, Start]"

_NETWORKS = Finding(
    "networks",
    "For networks both criteria are approximate, and the IIC here leaves out the curvature.",
    "Never use them to choose among seeds.",
)


class Ranking(Record, Plotted):
    """Candidates in the order of their leave-one-out error, the one scale that all of them share.

    Duplicate rows are left out together for every candidate.

    Attributes:
        best: The name of the candidate with the least leave-one-out error.
        table: One row for each candidate: its ``name``, its ``loo`` error, and its ``value`` by the
            ``criterion`` that applies to it, the BIC or the IIC. Values are comparable only on the
            same ``scale``, and ``place`` is the rank within that scale.
    """

    best: str
    table: Table

    @property
    def verdict(self) -> list[str]:
        error = number(self.table["loo"][0])
        lines = [f"{self.best} has the least leave-one-out error, {error}."]
        for row in self.table:
            if row["place"] == 1 and (count := np.sum(self.table["scale"] == row["scale"])) > 1:
                lines.append(f"Of the {count} compared by {row['scale']}, {row['name']} is best.")
        return lines

    _figure_size = (9, 4.5)

    def _draw(self, ax: Axes) -> None:
        plot_ranking(self.table, ax)


def rank(
    candidates: Mapping[Any, Rankable] | Iterable[Rankable], X: calls.Inputs, y: ArrayLike
) -> Ranking:
    """Rank models of the same rows without held-out data.

    Args:
        candidates: The models, in a mapping by name or in a sequence. A network may be given as
            ``(module, start)``, with its weights before training.
        X: The training rows.
        y: The training targets.

    Returns:
        The ranking. A candidate to which no criterion applies is left out, with a finding.

    Raises:
        InputError: If there are fewer than two candidates, if none can be ranked, or if they encode
            the labels differently.

    Examples:
        >>> from sklearn.linear_model import Ridge
        >>> X, y = [[0], [1], [2], [3], [4]], [0.1, 0.9, 2.2, 2.8, 4.1]
        >>> rank({"weak": Ridge(0.01), "strong": Ridge(100)}, X, y).best
        'weak'
    """
    if hasattr(candidates, "fit") or not isinstance(candidates, Iterable):
        candidates = {}  # This is one model. A Pipeline would pass for a list of its steps.
    if not isinstance(candidates, Mapping):
        candidates = {f"model_{i}": candidate for i, candidate in enumerate(candidates)}
    if len(candidates) < 2:
        raise InputError("There is nothing to rank.", "Give two candidates or more.")
    rows, findings, encodings = [], [], set()
    for name, candidate in candidates.items():
        model, start = candidate if isinstance(candidate, tuple) else (candidate, None)
        try:
            loo, criterion = _evaluate(model, start, X, y)
        except InputError as error:
            message = f"{name} was not ranked. {error.cause}"
            findings.append(Finding("not_ranked", message, error.remedy))
            continue
        kind = ""
        if calls.is_network(model):
            kind = "network " if start is None else "network (from its start) "
            findings.append(_NETWORKS)
        scale = f"the {kind}{criterion.name} on {criterion.constraints:,} targets"
        rows.append((loo.value, str(name), criterion.name.lower(), criterion.value, scale))
        encodings.add(loo.targets.tobytes())
        for finding in (*criterion.findings, *loo.findings):
            findings.append(replace(finding, message=f"{name}: {finding.message}"))
    if not rows:
        raise InputError(findings[0].message, findings[0].advice)
    if len(encodings) > 1:
        cause = "The candidates encode the labels differently."
        raise InputError(cause, "Give y as columns of numbers.")
    errors, names, criteria, values, scales = map(np.array, zip(*sorted(rows), strict=True))
    places = 1 + ((scales == scales[:, None]) & (values < values[:, None])).sum(axis=1)
    columns = {"name": names, "loo": errors, "criterion": criteria, "value": values}
    table = Table(columns | {"scale": scales, "place": places})
    return Ranking(best=str(names[0]), table=table, findings=tuple(dict.fromkeys(findings)))


def _evaluate(model: Any, start: Any, X: Any, y: Any) -> tuple[LeaveOneOut, Criterion]:
    """Compute the leave-one-out error, and the information criterion that applies to the model."""
    if not calls.is_network(model):
        fit = calls.factorise(model, X, y)
        loo = linear.loo(fit, group_duplicates=True)
        return loo, calls.iic(fit) if loo.interpolates else calls.bic(fit)
    loo = calls.loo(model, X, y, start=start)
    iic = calls.iic(model, X, y, start=start, curvature=False)
    for finding in iic.findings:
        if finding.code == "not_interpolating":
            raise InputError(finding.message, finding.advice)
    return loo, iic
