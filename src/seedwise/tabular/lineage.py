"""Which rows of a table an earlier run has already seen, as far as its fingerprints tell."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.stats import binom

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
        trials, matched = len(pd.unique(self.keys)), len(pd.unique(self.keys[self.found]))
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


def match_rows(run: Run, table: RawTable) -> Matches | None:
    """Match a table against a run's training rows. None if that is impossible.

    Rows are identified by the run's id or group column, or else by their values in the run's own
    columns, so they are still recognised when the table has gained others.
    """
    keys = row_keys(run, table)
    return (
        None if keys is None or run.training_keys is None else Matches.of(keys, run.training_keys)
    )


def row_keys(run: Run, table: RawTable) -> Array | None:
    """The hashes by which a run knows these rows. None if it has no fingerprints to compare."""
    schema = run.schema
    needed = [schema.key] if schema.key else schema.features
    if run.training_keys is None or not all(map(table.match, needed)):
        return None
    if schema.key:
        return row_hashes({"": table.text(table.find(schema.key))})
    return content_keys(feature_frame(table, schema.numeric, schema.text))


def overlap_findings(name: str, run: Run, keys: Array | None) -> list[Finding]:
    """A finding if the run was trained on some of the rows with these keys, or may have been."""
    advice = "Compare the models on new rows, since training rows understate flips and errors."
    if keys is None or run.training_keys is None:
        message = (
            f"Whether the {name} model was trained on these rows was not checked: "
            f"{why_unmatched(run)}."
        )
        return [Finding("seen_rows_not_checked", message, advice)]
    rows = Matches.of(keys, run.training_keys).estimated_rows
    message = f"The {name} model was trained on about {rows:,} of these {len(keys):,} rows."
    return [Finding("seen_rows", message, advice)] if rows else []


def why_unmatched(run: Run) -> str:
    if run.training_keys is None:
        return f"it came with no {ROWS}"
    return f"it identifies its rows by {run.schema.key!r}, and the table has no such column"
