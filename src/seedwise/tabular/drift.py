"""Check new rows against a run's training rows. Refuse broken input, and name lesser drift."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.stats import binom

from seedwise.core.errors import InputError, unknown_choice
from seedwise.core.labels import normalise_name
from seedwise.core.results import Finding
from seedwise.core.types import Array
from seedwise.display.text import format_list, number, percent, pluralise
from seedwise.io.runs import Run
from seedwise.io.tables.raw import RawTable
from seedwise.io.tables.summaries import is_summary_label
from seedwise.tabular.features import lower_case
from seedwise.tabular.profile import ColumnProfile, ModelView, percent_cells, read_profile

_MIN_ROWS = 5  # Fewer rows cannot show that a whole column is broken.
_MIN_FEATURES = 3  # With fewer, a row may well lack them all.
_OTHER_SCALE, _MOST = 3, 0.8
_CALENDAR = 60  # Whole numbers up to this may count months, weeks or days, and wrap around.
_ABOVE_A_FRACTION = 1.5
_SHIFT, _MORE_MISSING = 0.25, 0.1  # Changes in a share of the rows.
_FALSE_ALARM_RATE = 0.005
_MAX_EXAMPLES = 6


@dataclass
class _Counts:
    """What has been seen of one column."""

    below: Array | int = 0
    values: int = 0
    far: int = 0
    nonzero: int = 0
    larger: int = 0
    smaller: int = 0
    unknown: int = 0
    examples: dict[str, None] = field(default_factory=dict)


class DriftCheck:
    """Gathers counts over the blocks of a table.

    What would be refused is only named for the ``accepted`` columns, and for a run whose format
    holds no profile.
    """

    def __init__(self, run: Run, accepted: Collection[str] = ()) -> None:
        self._schema, self._profile = run.schema, read_profile(run.profile)
        self._accepted = {*map(normalise_name, accepted)}
        self._counts: dict[str, _Counts] = {}
        self._rows = self._empty_rows = 0
        self._named: dict[str, Finding] = {}
        self._path: object = ""

    def add(self, table: RawTable, X: pd.DataFrame, view: ModelView) -> None:
        self._rows, self._path = self._rows + len(table), table.path
        for name, column in view.values.items():
            counts, profile = self._counts.setdefault(name, _Counts()), self._profile.get(name)
            absent = np.isnan(column)
            counts.values += len(values := column[~absent])
            if profile is not None:
                counts.below = counts.below + profile.counts_below(values)
            if name in self._schema.text:
                cells = X[name][absent]
                new = cells[lower_case(cells).notna()]
                counts.unknown += len(new)
                counts.examples |= dict.fromkeys(
                    new.unique()[: _MAX_EXAMPLES - len(counts.examples)]
                )
            elif profile is not None and profile.sizes:
                self._check_percent_signs(table, name, column, profile)
                sizes = np.abs(values[values != 0])
                counts.far += int(profile.far_out(values).sum())
                counts.nonzero += len(sizes)
                if profile.sizes[0] >= 1 and profile.sizes[1] <= _CALENDAR:  # Such as the month.
                    sizes = sizes[(sizes > _CALENDAR) | (sizes % 1 > 0)]
                counts.smaller += int((sizes < profile.sizes[0] / _OTHER_SCALE).sum())
                counts.larger += int((sizes > profile.sizes[1] * _OTHER_SCALE).sum())
        if len(view.values) == len(self._schema.features) or view.read is not None:
            self._check_rows(table, view)

    def findings(self) -> list[Finding]:
        """What has drifted, once every block has been added. Raises if a column is broken."""
        findings = [f for name, counts in self._counts.items() for f in self._judge(name, counts)]
        if self._empty_rows:
            message = f"No feature has a usable value in {pluralise(self._empty_rows, 'row')}."
            findings.append(
                Finding("empty_rows", message, "Their predictions say nothing of them.")
            )
        return [*self._named.values(), *findings]

    def _broken(self, name: str, code: str, cause: str, remedy: str) -> Finding:
        if name in self._profile and normalise_name(name) not in self._accepted:
            raise InputError(cause, f"{remedy} If it is right as it is, pass --accept {name!r}.")
        return Finding(code, cause, remedy)

    def _check_percent_signs(
        self, table: RawTable, name: str, values: Array, profile: ColumnProfile
    ) -> None:
        own = table.find(name, self._schema.features)
        signed, largest = percent_cells(table, own), profile.sizes[1]
        if profile.percent:
            bare = ~signed & (np.abs(values) > 0)
            wrong = bare & (np.abs(values) > _ABOVE_A_FRACTION * largest)
            problem, remedy = "has no percent sign, as it had in training", "Write 45% or 0.45."
            wrong &= 2 * wrong.sum() > bare.sum()
        else:
            wrong = signed & (largest > _ABOVE_A_FRACTION)
            problem, remedy = "has a percent sign, and had none in training", "Write 45 for 45%."
        if wrong.any() and name not in self._named:
            cause = table.bad_cell(own, wrong, problem, remedy).cause
            self._named[name] = self._broken(name, "other_units", cause, remedy)

    def _check_rows(self, table: RawTable, view: ModelView) -> None:
        """Refuse a row of units or of totals. A row with an id and no values is only counted."""
        schema, empty, known = self._schema, view.empty_rows, [*self._profile.values()]
        id_name = schema.id and table.match(schema.id)
        if empty.any() and len(known) >= _MIN_FEATURES and not known[0].in_empty_row:
            nameless = empty & table.missing(id_name) if id_name else empty
            if nameless.any():
                raise InputError(
                    f"{table.path}, data row {table.rows_before + int(nameless.argmax()) + 1}, "
                    "has no number and no known level in any of the model's columns.",
                    "Remove it, as for a row of units or notes, or fill it in.",
                )
        self._empty_rows += int(empty.sum())
        if known:
            self._check_totals(table, view, id_name or None)

    def _check_totals(self, table: RawTable, view: ModelView, id_name: str | None) -> None:
        """A word such as "Average" may be a level, so the rest of its row must be unusual too."""
        levels = [view.values[name] for name in self._schema.text if name in view.values]
        no_level = np.all([np.ones(len(table), bool), *map(np.isnan, levels)], axis=0)
        if not no_level.any():
            return
        unusual = np.full(len(table), len(levels) > 1)
        for name in self._profile.keys() & self._schema.numeric:
            values, profile = view.values[name], self._profile[name]
            unusual |= profile.far_out(values) | (np.isnan(values) & (not profile.missing))
        for name in filter(None, {id_name, table.names[0], *map(table.match, self._schema.text)}):
            rows = no_level if name == id_name else no_level & unusual
            if table.columns[name].dtype == object:
                labels = [*filter(is_summary_label, pd.unique(table.columns[name][rows]))]
                marked = np.isin(table.columns[name], labels) if labels else np.zeros(1, bool)
                if 0 < marked.sum() <= max(len(labels), len(table) / 100):
                    raise table.bad_cell(name, marked & rows, "marks a total", "Remove that row.")

    def _judge(self, name: str, counts: _Counts) -> Iterator[Finding]:
        profile, where = self._profile.get(name), f"In {self._path}, {name!r}"
        usual = max(profile.missing, 1 / profile.rows) if profile else 0.0
        levels = format_list([*counts.examples][: _MAX_EXAMPLES - 1])
        levels += " among others" * (len(counts.examples) == _MAX_EXAMPLES)
        if (
            not counts.values
            and self._rows >= _MIN_ROWS
            and usual**self._rows < _FALSE_ALARM_RATE**2
        ):
            if not counts.unknown:
                yield self._broken(name, "empty_column", f"{where} is empty.", "Fill it in.")
                return
            if len(counts.examples) > 1:  # A single new level may be this month's.
                cause = f"{where} has only levels that the model never saw: {levels}."
                yield self._broken(name, "new_level", cause, "Write them as in training.")
                return
        if counts.unknown:
            message = (
                f"In {pluralise(counts.unknown, 'row')}, {name!r} is {levels}, which the model "
                "never saw, or saw too seldom, and treats as missing."
            )
            yield Finding("new_level", message, "Check the spelling, or retrain.")
        if profile is None:
            return
        missing = self._rows - counts.values - counts.unknown
        if missing > (usual + _MORE_MISSING) * self._rows and _exceeds(missing, self._rows, usual):
            message = (
                f"{name!r} is missing in {percent(missing / self._rows)} of the rows, against "
                f"{percent(profile.missing)} in training."
            )
            yield Finding("more_missing", message, "Check where the column comes from.")
        if counts.values and profile.edges and name not in self._named:
            yield from self._judge_values(name, counts, profile)

    def _judge_values(
        self, name: str, counts: _Counts, profile: ColumnProfile
    ) -> Iterator[Finding]:
        low, high = number(profile.edges[0]), number(profile.edges[-1])
        usual = f"In training, nearly all lay from {low} to {high}."
        shift = np.abs(counts.below / counts.values - np.array(profile.below)).max()
        # This is the Dvoretzky-Kiefer-Wolfowitz bound on what chance can do to either sample.
        chance = np.sqrt(np.log(2 / _FALSE_ALARM_RATE) / 2 * (1 / counts.values + 1 / profile.rows))
        advice = "Check the column, and retrain if it has really changed."
        if (
            counts.nonzero >= _MIN_ROWS
            and max(counts.larger, counts.smaller) >= _MOST * counts.nonzero
        ):
            size = "larger" if counts.larger > counts.smaller else "smaller"
            cause = f"In {self._path}, most values of {name!r} are far {size} than before. {usual}"
            yield self._broken(name, "other_units", cause, "Check its units.")
        elif _exceeds(counts.far, counts.values, 2 * max(profile.far, 1 / profile.rows)):
            message = f"{name!r} has far-out values in {pluralise(counts.far, 'row')}. {usual}"
            yield Finding("out_of_range", message, advice)
        elif shift > max(_SHIFT, chance):
            what = "mix of levels" if name in self._schema.text else "distribution"
            message = (
                f"The {what} of {name!r} has moved since training, by {percent(shift)} of the rows."
            )
            yield Finding("drift", message, advice)


def check_accepted(accepted: Collection[str], features: Collection[str]) -> None:
    for name in accepted:
        if normalise_name(name) not in map(normalise_name, features):
            raise unknown_choice(f"--accept names {name!r}, which is no feature.", name, features)


def _exceeds(count: int, rows: int, share: float) -> bool:
    """Whether this many rows are more than chance would give."""
    return bool(binom.sf(count - 1, rows, min(share, 1)) < _FALSE_ALARM_RATE)
