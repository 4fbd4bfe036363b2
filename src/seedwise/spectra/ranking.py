"""Several checkpoints side by side."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.results import Finding, Plotted, Table
from seedwise.core.types import Array
from seedwise.display.text import format_list
from seedwise.io.reports import PagedRecord
from seedwise.spectra import correlations
from seedwise.spectra.analysis import MIXED, SCALE, SHAPE, UNNAMED, NoLayersError, Spectra, analyze

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_METRICS = (*SHAPE, *MIXED, *SCALE)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Checkpoints(PagedRecord, Plotted):
    """Checkpoints in the order of their mean alpha, with those that are mostly noise last.

    Attributes:
        best: The first, or None if no checkpoint has an alpha that means anything.
        tied: The others whose difference from it is inside the noise of the fits.
        correlations: Each ``metric``'s Spearman correlation with the scores, ``overall`` and
            ``within`` families, what ``_chance`` alone can reach, and whether the two signs are
            opposed (``simpson``). None without scores, as is ``by_family``.
    """

    best: str | None
    tied: tuple[str, ...]
    table: Table
    correlations: Table | None
    by_family: Table | None
    checkpoints: Mapping[str, Spectra]

    @property
    def verdict(self) -> list[str]:
        if self.best is None:
            return ["No checkpoint has tails that differ from noise, so none can be ranked."]
        first = next(iter(self.table))
        alpha = f"{first['alpha']:.2f} ({first['alpha_low']:.2f} to {first['alpha_high']:.2f})"
        lead = "Its lead is more than the noise of the fits."
        if self.tied:
            lead = (
                f"Its difference from {format_list(self.tied)} is inside the noise: alpha "
                "cannot choose."
            )
        sentences = [
            f"Of those that can be ranked, {self.best} has the lowest mean alpha, {alpha}.",
            lead,
        ]
        if self.table["ranked"].sum() == 1:
            sentences = [f"Only {self.best} can be ranked.", f"Its mean alpha is {alpha}."]
        if self.correlations is None:
            return [*sentences, "Whether alpha follows quality here was not checked: no scores."]
        row = next(iter(self.correlations))
        scope = "within" if len(set(self.table["family"].tolist())) > 1 else "overall"
        scope = scope if np.isfinite(row[scope]) else "overall"
        if not np.isfinite(row[scope]):
            return [*sentences, "There are too few different scores to check alpha against."]
        meaning = f"so a lower alpha goes with a {'higher' if row[scope] < 0 else 'lower'} score"
        meaning = (
            meaning if abs(row[scope]) > row[f"{scope}_chance"] else "no more than chance gives"
        )
        where = "Within families" if scope == "within" else "Overall"
        return [
            *sentences,
            f"{where}, alpha's rank correlation with the score is {row[scope]:+.2f}, {meaning}.",
        ]

    def _draw(self, ax: "Axes") -> None:
        from seedwise.spectra.plots import ranking

        ranking(self, ax)

    def to_html(self) -> str:
        from seedwise.spectra.pages import checkpoints_page

        return checkpoints_page(self)


def rank(
    checkpoints: Mapping[str, Any] | Sequence[Any],
    scores: Mapping[str, float] | Sequence[float] | None = None,
    families: Mapping[str, Any] | Sequence[Any] | None = None,
    *,
    convention: str = "seedwise",
    traps: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Checkpoints:
    """Rank checkpoints by their spectra, and check each metric against their scores, if given.

    Args:
        checkpoints: What ``analyze`` takes or returns, in a sequence or by name.
        scores, families: In the checkpoints' order, or by name. A score may be NaN.
    """
    named = _named(checkpoints)
    if families is not None and scores is None:
        raise InputError("Families were given without scores.", "Give both, or neither.")
    given = {} if scores is None else {"score": _scores(_aligned(scores, named, "score"))}
    if scores is not None:
        labels = ["all"] * len(named) if families is None else _aligned(families, named, "family")
        given["family"] = np.array(labels, dtype=str)
    found, empty = {}, []
    for done, (name, source) in enumerate(named.items(), 1):
        try:
            ready = isinstance(source, Spectra)
            found[name] = source if ready else analyze(source, convention, traps=traps, name=name)
        except NoLayersError as error:
            empty.append(Finding("not_ranked", error.cause, "It is not in the table."))
            if len(empty) == len(named):
                raise
        if progress:
            progress(done, len(named))
    given = {key: values[[name in found for name in named]] for key, values in given.items()}
    if len({spectra.convention for spectra in found.values()}) > 1:
        raise InputError("The checkpoints were analysed by different conventions.", "Use one.")
    table = _table(found, given)
    linked = by_family = None
    if given:
        metrics = {metric: table[metric] for metric in _METRICS}
        linked, by_family = correlations.correlations(metrics, table["score"], table["family"])
    names = table["name"].tolist()
    return Checkpoints(
        best=names[0] if table["ranked"][0] else None,
        tied=tuple(table["name"][table["tied"]][1:].tolist()),
        table=table,
        correlations=linked,
        by_family=by_family,
        checkpoints={name: found[name] for name in names},
        findings=(
            *empty,
            *_findings(found, table),
            *(correlations.paradoxes(linked) if linked else ()),
        ),
    )


def _named(checkpoints: Mapping[str, Any] | Sequence[Any]) -> dict[str, Any]:
    if isinstance(checkpoints, Mapping):
        pairs = [(str(name), source) for name, source in checkpoints.items()]
    else:
        several = np.iterable(checkpoints) and not isinstance(checkpoints, str)
        pairs = [
            (_name(one) or f"model_{i}", one)
            for i, one in enumerate(checkpoints if several else ())
        ]
    if len(pairs) < 2:
        raise InputError("There is nothing to rank.", "Give two checkpoints or more.")
    named = dict(pairs)
    if len(named) < len(pairs):
        raise InputError("A checkpoint is given twice.", "Give each one once.")
    return named


def _name(source: Any) -> str | None:
    if isinstance(source, Spectra):
        return None if source.name == UNNAMED else source.name
    return os.fspath(source) if isinstance(source, str | os.PathLike) else None


def _aligned(values: Any, names: Mapping[str, Any], what: str) -> list[Any]:
    keyed = {str(name): value for name, value in values.items()} if hasattr(values, "items") else {}
    if isinstance(values, Mapping) or not keyed.keys().isdisjoint(names):
        if missing := [name for name in names if name not in keyed]:
            raise InputError(
                f"There is no {what} for {format_list(missing)}.", "Give one for each."
            )
        return [keyed[name] for name in names]
    if len(values) != len(names):
        cause = f"There are {len(names)} checkpoints, and a {what} for {len(values)}."
        raise InputError(cause, "Give one for each.")
    return list(values)


def _scores(values: list[Any]) -> Array:
    try:
        return np.array(values, dtype=float).reshape(len(values))
    except (TypeError, ValueError) as error:
        raise InputError("The scores are not numbers.", "Give one number each.") from error


def _table(found: Mapping[str, Spectra], given: Mapping[str, Array]) -> Table:
    results = found.values()
    figures = {
        name: np.array([spectra.summary[name] for spectra in results], dtype=float)
        for name in (*_METRICS, "heavy_tailed", "traps")
    }
    alpha = figures.pop("alpha")
    low, high = np.array([[*s.intervals.get("alpha", (np.nan, np.nan))] for s in results]).T
    ranked = np.isfinite(alpha) & ~np.array([s.mostly_noise or s.diverged for s in results])
    order = np.lexsort((alpha, ~ranked))
    best = order[0]
    tied = ranked & (alpha - alpha[best] <= np.hypot(alpha - low, high[best] - alpha[best]))
    columns = {"name": np.array([*found]), "ranked": ranked, "tied": tied, **given, "alpha": alpha}
    columns |= {"alpha_low": low, "alpha_high": high, **figures}
    return Table({name: column[order] for name, column in columns.items()})


def _findings(found: Mapping[str, Spectra], table: Table) -> Iterator[Finding]:
    if unranked := table["name"][~table["ranked"]].tolist():
        message = (
            f"Most layers of {format_list(unranked)} look like noise or have no tail, or some "
            "are NaN."
        )
        yield Finding("noise", message, "Alpha says nothing there, so they are put last.")
    if len({tuple(sorted(spectra.layers["shape"].tolist())) for spectra in found.values()}) > 1:
        yield Finding(
            "architectures",
            "The checkpoints do not have the same layers, and alpha depends on their sizes.",
            "Trust the order only among checkpoints of one architecture.",
        )
    owners: dict[Finding, list[str]] = {}
    for name, spectra in found.items():
        for finding in spectra.findings:
            owners.setdefault(finding, []).append(name)
    for finding, names in owners.items():
        whose = "" if len(names) == len(found) else f"In {format_list(names, 3)}: "
        yield Finding(finding.code, whose + finding.message, finding.advice)
