"""Synthetic rows on which an export is checked, since a run folder holds no real ones."""

from pathlib import Path

import numpy as np

from seedwise.core.types import Array
from seedwise.io.runs import Run
from seedwise.io.tables.raw import RawTable
from seedwise.tabular.encoding import known_levels, reader_of, spellings_of
from seedwise.tabular.profile import ColumnProfile, read_profile

_MIN_ROWS, _MAX_CELLS = 2000, 400_000
_MISSING, _UNKNOWN = 0.05, "a new level"


def trial_rows(run: Run) -> RawTable:
    """Rows over each feature's usual range, and with every level in several forms."""
    schema, rng, profile = run.schema, np.random.default_rng(0), read_profile(run.profile)
    cells = _all_forms(run)
    rows = max(min(_MIN_ROWS, _MAX_CELLS // len(schema.features)), 2, *map(len, cells.values()))
    missing = _MISSING if reader_of(run.model) else 0  # A model of the user's may refuse NaN.
    columns = {name: _numbers(profile.get(name), rows, missing, rng) for name in schema.numeric}
    for name in schema.text:
        own = rng.permutation(np.resize(np.array(cells.get(name) or [""], object), rows))
        columns[name] = np.where(rng.random(rows) < missing, "", own)
    if schema.offset is not None:
        columns[schema.offset] = rng.normal(size=rows)
    return RawTable(Path("the synthetic rows"), columns)


def _all_forms(run: Run) -> dict[str, list[str]]:
    if (reader := reader_of(run.model)) is None:
        return known_levels(run.model)
    return {
        name: [_UNKNOWN, *(form for own in levels for s in own for form in (s, f" {s.title()} "))]
        for name, levels in spellings_of(reader).items()
    }


def _numbers(
    profile: ColumnProfile | None, rows: int, missing: float, rng: np.random.Generator
) -> Array:
    """A third are round numbers, which is where trees split, and zero is among those."""
    edges = profile.edges if profile and profile.edges else [-1.0, 1.0]
    values = np.interp(rng.random(rows), np.linspace(0, 1, len(edges)), edges)
    values = np.where(rng.random(rows) < 1 / 3, rng.choice([0, *edges], rows), values)
    return np.where(rng.random(rows) < missing, np.nan, values)
