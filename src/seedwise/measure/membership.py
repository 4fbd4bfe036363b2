"""Decide which members of a pool count: each run counts once, unless it collapsed."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from seedwise.core.pool import Pool
from seedwise.core.results import Finding
from seedwise.core.types import Array
from seedwise.display.text import format_list
from seedwise.measure.collapse import find_collapsed, sample_covariance
from seedwise.measure.copies import find_originals
from seedwise.measure.distances import distances
from seedwise.measure.folds import shuffle_ranks
from seedwise.measure.metrics import resolve_metric
from seedwise.measure.scores import Scorer

EXCLUSION_CODES = ("copies", "collapsed")
"""The codes of the findings that name the members that were left out."""


@dataclass(frozen=True)
class Membership:
    """The members that every analysis of a pool counts. There are always two or more.

    They depend on neither the metric nor the threshold, so that all analyses agree.

    Attributes:
        whole: The pool with all its members.
        collapsed: For each member, whether it is a failed run.
        original: For each member, the index of the one that it is a copy of, or its own index.
    """

    whole: Pool
    collapsed: Array
    original: Array

    @classmethod
    def of(cls, pool: Pool, l2: Array | None = None) -> Self:
        """Find the copies and collapsed runs. Pass ``distances(pool)`` as ``l2`` if it is known."""
        own = np.arange(len(pool))
        if len(pool) < 3:
            return cls(pool, np.zeros(len(pool), bool), own)
        l2 = distances(pool) if l2 is None else l2
        covariance = sample_covariance(pool, shuffle_ranks(l2))
        # Where the cause of variation is known, the members were trained one by one, and identical
        # results are evidence of stability.
        original = find_originals(pool, covariance) if pool.varied is None else own
        failed = find_collapsed(pool, covariance, l2.mean(axis=1), original == own)[original]
        if failed.any() and pool.y is not None:
            best = Scorer(pool, resolve_metric(None, pool.kind)).overall.best(pool.members)
            failed[original == original[best]] = False
        if len(np.unique(original[~failed])) < 2:  # The healthy runs are all identical.
            original = np.where(failed, original, own)
        return cls(pool, failed, original)

    @cached_property
    def copies(self) -> Array:
        """For each member, whether it is a copy of a healthy one."""
        return np.asarray(~self._unique & ~self.collapsed)

    @cached_property
    def healthy(self) -> Array:
        """For each member, whether it is neither a copy nor a collapsed run."""
        return np.asarray(self._unique & ~self.collapsed)

    @cached_property
    def counted(self) -> Array:
        """A mask of the healthy members, or if only one is healthy, of every distinct run."""
        return self.healthy if np.count_nonzero(self.healthy) > 1 else self._unique

    @property
    def _unique(self) -> Array:
        return np.asarray(self.original == np.arange(len(self.original)))

    @property
    def status(self) -> Array:
        return np.select([self.counted, self.collapsed], ["counted", "collapsed"], "copy")

    @cached_property
    def pool(self) -> Pool:
        """The predictions of the members that count."""
        if self.counted.all():
            return self.whole
        predictions_only = copy.copy(self.whole)
        predictions_only.models = None  # Otherwise every model in a checkpoint would be loaded.
        if self.whole.kind == "labels":  # Labels are small, and are never read in blocks.
            return predictions_only.only(self.names(self.counted))
        return _Subpool(predictions_only, np.flatnonzero(self.counted))

    def names(self, which: Array) -> tuple[str, ...]:
        return tuple(self.whole.members[m] for m in np.flatnonzero(which))

    def expand(self, values: Array, fill: float = 0) -> Array:
        """Expand one value for each counted member to one for every member of the pool."""
        expanded = np.full(len(self.whole), fill, values.dtype)
        expanded[self.counted] = values
        return expanded

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.findings_for(self.counted)

    def findings_for(self, weights: Array) -> tuple[Finding, ...]:
        """The pool's findings, and those that name copies and collapsed runs.

        A user's weights are obeyed, so a finding says whether they include such a member after all.
        """
        findings = list(self.whole.findings)

        def add(code: str, which: Array, one: str, several: str, advice: str) -> None:
            names = self.names(which)
            what, verb = (one, "is") if len(names) == 1 else (several, "are")
            outcome = f"but {verb} included" if weights[which].any() else f"and {verb} left out"
            findings.append(Finding(code, f"{format_list(names)} {what}, {outcome}.", advice))

        for member in np.unique(self.original[self.copies]):
            which, source = self.copies & (self.original == member), self.whole.members[member]
            advice = "Look for a file that was given twice, or for runs that shared a seed."
            add("copies", which, f"is a copy of {source!r}", f"are copies of {source!r}", advice)
        if self.collapsed.any():
            advice = "Look for a failed or diverged training run."
            if np.count_nonzero(self.healthy) == 1:
                advice = f"Only one run is healthy, so it cannot be compared with another. {advice}"
            add("collapsed", self.collapsed, "collapsed", "collapsed", advice)
        return tuple(findings)


class _Subpool(Pool):
    """A view of some members of a pool. It is read in blocks, since it may not fit in memory."""

    def __init__(self, whole: Pool, indices: Array) -> None:
        vars(self).update(vars(whole))
        del self.predictions
        self.members = tuple(whole.members[m] for m in indices)
        self._whole, self._indices = whole, indices

    @cached_property
    def predictions(self) -> Array:  # type: ignore[override]
        return np.asarray(self._whole.predictions[self._indices])

    def outputs(self, rows: slice | Array = slice(None), members: slice = slice(None)) -> Array:
        indices = self._indices[members]
        span = self._whole.outputs(rows, slice(indices[0], indices[-1] + 1))
        return np.asarray(span[indices - indices[0]])

    def only(self, members: Sequence[str]) -> Pool:
        return self._whole.only(members).using(self.threshold, self.positive, self.metric)
