"""Which rows of a table an earlier run has already met, as far as its fingerprints tell."""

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
        found: True for every row that the run met, and for ``false_rate`` of the others.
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
        """How many of the rows the run really met."""
        unmatched = np.count_nonzero(~self.found) / (1 - self.false_rate)
        return max(1, round(len(self.found) - unmatched)) if self.exceed_chance else 0


def matches(run: Run, sheet: RawTable) -> tuple[Matches, Matches] | None:
    """The rows that it was trained on and those that it held out, or None if it cannot tell.

    Rows are known by the run's id or group column, or else by their values in the run's own
    columns, so they are still known when the table has gained others.
    """
    contract = run.contract
    needed = [contract.key] if contract.key else contract.features
    if run.training_keys is None or run.holdout_keys is None or not all(map(sheet.match, needed)):
        return None
    if contract.key:
        keys = row_hashes({"": sheet.text(sheet.find(contract.key))})
    else:
        keys = content_keys(feature_frame(sheet, contract.numeric, contract.text))
    return Matches.of(keys, run.training_keys), Matches.of(keys, run.holdout_keys)


def anchor_matches(anchor: Run | None, sheet: RawTable) -> tuple[Matches, Matches]:
    """``matches``, refused if the anchor's training rows could end up in the hold-out unnoticed."""
    found = None if anchor is None else matches(anchor, sheet)
    if found is not None:
        return found
    if anchor is not None and all(map(sheet.match, anchor.contract.features)):  # Else it is unused.
        raise InputError(
            f"The anchor's training rows cannot be kept out of the hold-out: {_obstacle(anchor)}.",
            "Give the anchor's whole run folder, and a table with the columns of that run.",
        )
    nothing = Matches(np.zeros(len(sheet), np.uint64), np.zeros(len(sheet), bool), 0.0)
    return nothing, nothing


def overlap_findings(runs: Mapping[str, Run], sheet: RawTable) -> list[Finding]:
    """What to say about each named run that was trained on some of these rows, or cannot tell."""
    findings = []
    advice = "Compare the models on new rows, since training rows understate flips and errors."
    for name, run in runs.items():
        found = matches(run, sheet)
        if found is None:
            message = (
                f"Whether the {name} model was trained on these rows was not checked: "
                f"{_obstacle(run)}."
            )
            findings.append(Finding("seen_rows_not_checked", message, advice))
        elif rows := found[0].estimated_rows:
            message = (
                f"The {name} model was trained on about {rows:,} of these {len(sheet):,} rows."
            )
            findings.append(Finding("seen_rows", message, advice))
    return findings


def _obstacle(run: Run) -> str:
    if run.training_keys is None:
        return f"its folder has no {ROWS}"
    return f"it knows its rows by {run.contract.key!r}, and the table has no such column"
