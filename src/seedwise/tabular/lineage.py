"""Which rows of a table an earlier run has already seen, as far as its fingerprints tell."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import binom

from seedwise.core.errors import InputError
from seedwise.core.hashing import row_hashes
from seedwise.core.results import Finding
from seedwise.core.types import Array
from seedwise.io.fingerprints import false_match_rate, match
from seedwise.io.runs import ROWS, Run
from seedwise.io.tables.raw import RawTable
from seedwise.tabular.features import content_keys, feature_frame

_FALSE_ALARM_RATE = 1e-3


@dataclass(frozen=True)
class Matches:
    """Rows of a table, compared with a run's fingerprints.

    Attributes:
        found: True for every row that the run saw, and for ``false_rate`` of the others.
    """

    keys: Array
    found: Array
    false_rate: float

    @classmethod
    def of(cls, keys: Array, known: Array) -> "Matches":
        return cls(keys, match(keys, known), false_match_rate(known))

    def take(self, which: Array) -> "Matches":
        return replace(self, keys=self.keys[which], found=self.found[which])

    @property
    def exceed_chance(self) -> bool:
        """Whether false matches cannot explain this many. Rows with one key count once."""
        trials, matched = len(np.unique(self.keys)), len(np.unique(self.keys[self.found]))
        return bool(binom.sf(matched - 1, trials, self.false_rate) < _FALSE_ALARM_RATE)

    @property
    def significant(self) -> Array:
        """The matches, or none if they are no more than chance gives."""
        return self.found if self.exceed_chance else np.zeros_like(self.found)

    @property
    def estimated_rows(self) -> int:
        """How many of the rows the run really saw."""
        unmatched = np.count_nonzero(~self.found) / (1 - self.false_rate)
        return max(1, round(len(self.found) - unmatched)) if self.exceed_chance else 0


def match_rows(run: Run, table: RawTable) -> tuple[Matches, Matches] | None:
    """Match a table against a run's training rows and its hold-out. None if that is impossible.

    Rows are identified by the run's id or group column, or else by their values in the run's own
    columns, so they are still recognised when the table has gained others.
    """
    schema = run.schema
    needed = [schema.key] if schema.key else schema.features
    if run.training_keys is None or run.holdout_keys is None or not all(map(table.match, needed)):
        return None
    if schema.key:
        keys = row_hashes({"": table.text(table.find(schema.key))})
    else:
        keys = content_keys(feature_frame(table, schema.numeric, schema.text))
    return Matches.of(keys, run.training_keys), Matches.of(keys, run.holdout_keys)


def match_anchor_rows(anchor: Run | None, table: RawTable) -> tuple[Matches, Matches]:
    """Match the anchor's rows, or raise if its training rows could be held out unnoticed."""
    found = None if anchor is None else match_rows(anchor, table)
    if found is not None:
        return found
    if anchor is not None and all(map(table.match, anchor.schema.features)):  # Else it is not used.
        raise InputError(
            "The anchor's training rows cannot be kept out of the hold-out: "
            f"{_why_unmatched(anchor)}.",
            "Give the anchor's whole run folder, and a table with the columns of that run.",
        )
    nothing = Matches(np.zeros(len(table), np.uint64), np.zeros(len(table), bool), 0.0)
    return nothing, nothing


def overlap_findings(runs: Mapping[str, Run], table: RawTable) -> list[Finding]:
    """A finding for each run that was trained on some of these rows, or may have been."""
    findings = []
    advice = "Compare the models on new rows, since training rows understate flips and errors."
    for name, run in runs.items():
        found = match_rows(run, table)
        if found is None:
            message = (
                f"Whether the {name} model was trained on these rows was not checked: "
                f"{_why_unmatched(run)}."
            )
            findings.append(Finding("seen_rows_not_checked", message, advice))
        elif rows := found[0].estimated_rows:
            message = (
                f"The {name} model was trained on about {rows:,} of these {len(table):,} rows."
            )
            findings.append(Finding("seen_rows", message, advice))
    return findings


def _why_unmatched(run: Run) -> str:
    if run.training_keys is None:
        return f"its folder has no {ROWS}"
    return f"it identifies its rows by {run.schema.key!r}, and the table has no such column"
