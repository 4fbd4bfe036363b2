"""Several models side by side, each by the criterion of its own regime."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.results import Finding, Plotted, Record, Table
from seedwise.criteria import calls, linear
from seedwise.display.text import number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NETWORKS = Finding(
    "networks",
    "For networks both criteria are approximate, and the IIC here leaves out the curvature.",
    "Never use them to choose among seeds.",
)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Ranking(Record, Plotted):
    """Candidates in the order of their leave-one-out error, the one scale that all share.

    Duplicate rows are left out together for every candidate.

    Attributes:
        table: Each ``name`` with its ``loo``, and its ``value`` by the ``criterion`` of its regime.
            ``place`` ranks it only among those of the same ``scale``.
    """

    best: str
    table: Table

    @property
    def verdict(self) -> list[str]:
        error = number(self.table["loo"][0])
        sentences = [f"{self.best} has the least leave-one-out error, {error}."]
        for row in self.table:
            if row["place"] == 1 and (count := np.sum(self.table["scale"] == row["scale"])) > 1:
                sentences.append(
                    f"Of the {count} on the scale of {row['scale']}, {row['name']} is best."
                )
        return sentences

    _figure_size = (9, 4.5)

    def _draw(self, ax: "Axes") -> None:
        from seedwise.criteria.plots import ranking

        ranking(self, ax)


def rank(candidates: Any, X: Any, y: Any) -> Ranking:
    """Rank models of the same rows without held-out data.

    Args:
        candidates: A mapping by name, or a sequence. A network may come as ``(module, start)``.
    """
    if hasattr(candidates, "fit") or not isinstance(candidates, Iterable):
        candidates = [candidates]  # One model. A Pipeline would pass for a list of its steps.
    named = (
        candidates
        if isinstance(candidates, Mapping)
        else {f"model_{i}": c for i, c in enumerate(candidates)}
    )
    if len(named) < 2:
        raise InputError("There is nothing to rank.", "Give two candidates or more.")
    rows, findings, codings = [], [], set()
    for name, candidate in named.items():
        try:
            model, start = candidate if isinstance(candidate, tuple) else (candidate, None)
            if network := calls.is_network(model):
                left_out = calls.loo(model, X, y, start=start)
                own = calls.iic(model, X, y, start=start, curvature=False)
                for finding in (f for f in own.findings if f.code == "not_interpolating"):
                    raise InputError(finding.message, finding.advice)
                findings.append(_NETWORKS)
            else:
                found = calls.factorise(model, X, y)
                left_out = linear.loo(found, copies_together=True)
                own = calls.iic(found) if left_out.interpolates else calls.bic(found)
        except InputError as error:
            findings.append(
                Finding("not_ranked", f"{name} was not ranked. {error.cause}", error.remedy)
            )
            continue
        codings.add(left_out.targets.tobytes())
        kind = ("network " if start is None else "network (from its start) ") * network
        scale = f"the {kind}{own.name} on {own.constraints:,} targets"
        rows.append((left_out.value, str(name), own.name.lower(), own.value, scale))
        findings += [
            Finding(f.code, f"{name}: {f.message}", f.advice)
            for f in (*own.findings, *left_out.findings)
        ]
    if not rows:
        raise InputError(findings[0].message, findings[0].advice)
    if len(codings) > 1:
        raise InputError(
            "The candidates code the labels differently.", "Give y as columns of numbers."
        )
    errors, names, criteria, values, scales = map(np.array, zip(*sorted(rows), strict=True))
    places = 1 + ((scales == scales[:, None]) & (values < values[:, None])).sum(axis=1)
    columns = {"name": names, "loo": errors, "criterion": criteria, "value": values}
    table = Table(columns | {"scale": scales, "place": places})
    return Ranking(best=str(names[0]), table=table, findings=tuple(dict.fromkeys(findings)))
