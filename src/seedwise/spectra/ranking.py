"""Rank several checkpoints by their spectra."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from seedwise.core.errors import InputError
from seedwise.core.results import Finding, Plotted, Table
from seedwise.core.types import Array
from seedwise.display.plots import Axes
from seedwise.display.text import format_list
from seedwise.io.reports import PagedRecord
from seedwise.spectra import analysis
from seedwise.spectra.analysis import METRICS, Convention, Spectra, WeightSource, analyze
from seedwise.spectra.correlations import correlate, paradox_findings
from seedwise.spectra.grids import checkpoint_grids
from seedwise.spectra.plots import plot_checkpoints


class Checkpoints(PagedRecord, Plotted):
    """Checkpoints in the order of their mean alpha, with those that are mostly noise last.

    Attributes:
        best: The name of the first, or None if no checkpoint has a meaningful alpha.
        tied: The others whose difference from it is within the uncertainty of the fits.
        table: One row for each checkpoint: its ``name``, whether it is ``ranked`` and ``tied``, any
            ``score`` and ``family``, and the mean of each metric over its layers.
        correlations: Each ``metric``'s Spearman correlation with the scores, ``overall`` and
            ``within`` families; the critical values at the 5% level, ``overall_chance`` and
            ``within_chance``; and whether the signs are opposed (``simpson``). None without scores.
        by_family: The correlation ``rho`` of each ``metric`` in each ``family`` of ``n``
            checkpoints. None without scores.
        checkpoints: The spectra of each checkpoint, by name.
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
        if self.table["ranked"].sum() == 1:
            only = f"Only {self.best} can be ranked."
            return [only, f"Its mean alpha is {alpha}.", self._correlation_verdict()]
        best = f"Of those that can be ranked, {self.best} has the lowest mean alpha, {alpha}."
        lead = "Its lead is larger than the uncertainty of the fits."
        if tied := format_list(self.tied):
            lead = f"Its lead over {tied} is within the uncertainty, so alpha cannot choose."
        return [best, lead, self._correlation_verdict()]

    def _correlation_verdict(self) -> str:
        if self.correlations is None:
            return "There are no scores, so whether alpha follows quality here was not checked."
        row = next(iter(self.correlations))
        within = len(set(self.table["family"].tolist())) > 1 and np.isfinite(row["within"])
        scope, where = ("within", "Within families") if within else ("overall", "Overall")
        if not np.isfinite(rho := row[scope]):
            return "There are too few different scores to check alpha against."
        meaning = "which may be chance"
        if abs(rho) > row[f"{scope}_chance"]:
            meaning = f"so a lower alpha goes with a {'higher' if rho < 0 else 'lower'} score"
        return f"{where}, alpha's rank correlation with the score is {rho:+.2f}, {meaning}."

    def _draw(self, ax: Axes) -> None:
        plot_checkpoints(self.table, ax)

    def to_html(self) -> str:
        """Render one page with the ranking, each checkpoint's layers, and the tables."""
        from seedwise.spectra.pages import checkpoints_page

        spectra = {name: (s.layers, s.eigenvalues) for name, s in self.checkpoints.items()}
        grids = checkpoint_grids(self.table, self.correlations, self.by_family, full=True)
        return checkpoints_page(self, self.table, spectra, grids)


def rank(
    checkpoints: Mapping[Any, WeightSource | Spectra] | Iterable[WeightSource | Spectra],
    scores: Mapping[Any, float] | ArrayLike | None = None,
    families: Mapping[Any, object] | Iterable[object] | None = None,
    *,
    convention: Convention = "seedwise",
    traps: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Checkpoints:
    """Rank checkpoints by their mean alpha, and check each metric against any scores.

    Args:
        checkpoints: Sources that ``analyze`` takes, or its results, in a sequence or by name.
        scores: A score for each checkpoint, in their order or by name. It may be NaN.
        families: A label for each checkpoint, such as its depth, in their order or by name. The
            correlations are then computed within families too. It needs ``scores``.
        convention: ``"seedwise"`` or ``"weightwatcher"``, as in ``analyze``.
        traps: Whether to count correlation traps too, as in ``analyze``.
        progress: A function that is called with the number of checkpoints done, and their total.

    Returns:
        The ranking. A checkpoint with no layer to analyse is left out, with a finding.

    Raises:
        InputError: If there are fewer than two checkpoints, or one is repeated or cannot be read;
            if the scores or families do not match them; or if their conventions differ.
        NoLayersError: If none has a layer to analyse. This is a kind of ``InputError``.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> heavy, noise = rng.standard_t(2, size=(200, 100)), rng.normal(size=(200, 100))
        >>> rank({"heavy": heavy, "noise": noise}).best
        'heavy'
    """
    sources = _name_checkpoints(checkpoints)
    given: dict[str, Array] = {}
    if scores is not None:
        given["score"] = _as_scores(_align(scores, sources, "score"))
        labels = ["all"] * len(sources) if families is None else _align(families, sources, "family")
        given["family"] = np.array(labels, dtype=str)
    elif families is not None:
        raise InputError("Families were given without scores.", "Give both, or neither.")
    results, findings = {}, []
    for done, (name, source) in enumerate(sources.items(), 1):
        try:
            ready = isinstance(source, Spectra)
            results[name] = source if ready else analyze(source, convention, traps=traps, name=name)
        except analysis.NoLayersError as error:
            findings.append(Finding("not_ranked", error.cause, "It is not in the table."))
            if len(findings) == len(sources):
                raise
        if progress:
            progress(done, len(sources))
    if len({spectra.convention for spectra in results.values()}) > 1:
        raise InputError("The checkpoints were analysed by different conventions.", "Use one.")
    analysed = [name in results for name in sources]
    table = _table(results, {key: values[analysed] for key, values in given.items()})
    findings += _findings(results, table)
    correlations = by_family = None
    if given:
        metrics = {metric: table[metric] for metric in METRICS}
        correlations, by_family = correlate(metrics, table["score"], table["family"])
        findings += paradox_findings(correlations)
    names = table["name"].tolist()
    return Checkpoints(
        best=names[0] if table["ranked"][0] else None,
        tied=tuple(table["name"][table["tied"]][1:].tolist()),
        table=table,
        correlations=correlations,
        by_family=by_family,
        checkpoints={name: results[name] for name in names},
        findings=tuple(findings),
    )


def _name_checkpoints(checkpoints: Iterable[object]) -> dict[str, Any]:
    pairs = []
    if isinstance(checkpoints, Mapping):
        pairs = [(str(name), source) for name, source in checkpoints.items()]
    elif np.iterable(checkpoints) and not isinstance(checkpoints, str):
        pairs = [(_own_name(one) or f"model_{i}", one) for i, one in enumerate(checkpoints)]
    if len(pairs) < 2:
        raise InputError("There is nothing to rank.", "Give two checkpoints or more.")
    if len(dict(pairs)) < len(pairs):
        raise InputError("A checkpoint is given twice.", "Give each one once.")
    return dict(pairs)


def _own_name(source: object) -> str | None:
    if isinstance(source, Spectra):
        return None if source.name == analysis.UNNAMED else source.name
    return os.fspath(source) if isinstance(source, str | os.PathLike) else None


def _align(values: Any, names: Mapping[str, Any], what: str) -> list[Any]:
    """Put the values in the checkpoints' order. A Series goes by name if its index holds any."""
    keyed = {str(name): value for name, value in values.items()} if hasattr(values, "items") else {}
    if isinstance(values, Mapping) or not keyed.keys().isdisjoint(names):
        if missing := format_list([name for name in names if name not in keyed]):
            raise InputError(f"There is no {what} for {missing}.", "Give one for each.")
        return [keyed[name] for name in names]
    if len(ordered := list(values)) != len(names):
        cause = f"There are {len(names)} checkpoints, and a {what} for {len(ordered)}."
        raise InputError(cause, "Give one for each.")
    return ordered


def _as_scores(values: list[Any]) -> Array:
    try:
        return np.array(values, dtype=float).reshape(len(values))
    except (TypeError, ValueError) as error:
        raise InputError("The scores are not numbers.", "Give one number each.") from error


def _table(checkpoints: Mapping[str, Spectra], given: Mapping[str, Array]) -> Table:
    results = checkpoints.values()
    means = {
        name: np.array([spectra.summary[name] for spectra in results], dtype=float)
        for name in (*METRICS, "heavy_tailed", "traps")
    }
    alpha = means.pop("alpha")
    low, high = np.array([[*s.intervals.get("alpha", (np.nan, np.nan))] for s in results]).T
    ranked = np.isfinite(alpha) & ~np.array([s.mostly_noise or s.diverged for s in results])
    order = np.lexsort((alpha, ~ranked))
    best = order[0]
    # The two intervals' half-widths are added in quadrature.
    tied = ranked & (alpha - alpha[best] <= np.hypot(alpha - low, high[best] - alpha[best]))
    columns = {"name": np.array([*checkpoints]), "ranked": ranked, "tied": tied, **given}
    columns |= {"alpha": alpha, "alpha_low": low, "alpha_high": high, **means}
    return Table({name: column[order] for name, column in columns.items()})


def _findings(checkpoints: Mapping[str, Spectra], table: Table) -> Iterator[Finding]:
    if unranked := format_list(table["name"][~table["ranked"]].tolist()):
        message = f"Most layers of {unranked} look like noise or have no tail, or some are NaN."
        yield Finding("noise", message, "Alpha says nothing there, so they are put last.")
    if len({tuple(sorted(s.layers["shape"].tolist())) for s in checkpoints.values()}) > 1:
        message = "The checkpoints do not have the same layers, and alpha depends on their sizes."
        advice = "Trust the order only among checkpoints of one architecture."
        yield Finding("architectures", message, advice)
    owners: dict[Finding, list[str]] = {}
    for name, spectra in checkpoints.items():
        for finding in spectra.findings:
            owners.setdefault(finding, []).append(name)
    for finding, names in owners.items():
        prefix = "" if len(names) == len(checkpoints) else f"In {format_list(names, 3)}: "
        yield replace(finding, message=prefix + finding.message)
