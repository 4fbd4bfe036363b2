"""Whether a new model may be released: limits on its flips and on the fall in its score."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, stdtr

from seedwise.core.confidence import ALPHA
from seedwise.core.errors import InputError
from seedwise.core.labels import unique_labels
from seedwise.core.results import Record, Table
from seedwise.core.types import Array
from seedwise.display.options import option
from seedwise.display.text import format_list, humanise, number, percent, pluralise
from seedwise.measure.score_change import ScoreChange
from seedwise.measure.scores import Scorer, request_truth

# By default, the score may fall by this share of the old model's distance from a perfect one.
_DEFAULT_DROP = 0.1
# A few huge errors leave a t-test inconclusive, so this many times that distance always fails.
_GROSS_DROP = 10
_MIN_ROWS_TO_SCORE = 30
_MAX_LISTED = 3


@dataclass(frozen=True)
class Limits:
    """What the user allows. Either limit asks for a gate, which then also watches the score."""

    max_rate: float | None = None
    max_drop: float | None = None

    def __post_init__(self) -> None:
        for name, most in {"max_rate": 1, "max_drop": np.inf}.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 0 <= float(value) <= most):
                remedy = "Give a fraction from 0 to 1." if most == 1 else "Give 0 or more."
                raise InputError(f"{option(name)} is {value!r}.", remedy)

    def __bool__(self) -> bool:
        return self.max_rate is not None or self.max_drop is not None


class _Check(NamedTuple):
    limit: str
    group: object
    rows: int
    value: float
    allowed: float
    passed: bool


class Gate(Record):
    """Whether a new model keeps within the limits for its release.

    Attributes:
        passed: Whether every check passed.
        metric: The metric whose fall was checked, or None if no score could be computed.
        checks: A row for each ``limit``, ``"max_rate"`` or ``"max_drop"``, on all the rows and in
            each ``group``. It has the ``value`` found, the most ``allowed``, and whether it
            ``passed``. A value can exceed its limit and pass, if chance explains the excess.
        unscored_groups: How many groups were too small, or too one-sided, to be scored.
    """

    passed: bool
    metric: str | None
    checks: Table
    unscored_groups: int

    @property
    def verdict(self) -> list[str]:
        checks = [_Check(**row) for row in self.checks]
        clauses = [self._describe(check) for check in checks if check.group is None]
        groups = {check.group for check in checks} - {None}
        failed = [check for check in checks if check.group is not None and not check.passed]
        clauses += [f"in {c.group!r}, {self._describe(c)}" for c in failed[:_MAX_LISTED]]
        if rest := [*dict.fromkeys(check.group for check in failed[_MAX_LISTED:])]:
            clauses.append(f"more checks failed in {format_list(rest)}")
        if groups and not failed:
            clauses.append(f"no limit is measurably exceeded in {pluralise(len(groups), 'group')}")
        if self.unscored_groups:
            clauses.append(f"{pluralise(self.unscored_groups, 'group')} could not be scored")
        if self.metric is None:
            clauses.append("the score was not checked")
        return [f"{'Passed' if self.passed else 'Failed'}: {'; '.join(clauses)}."]

    def _describe(self, check: _Check) -> str:
        side = "within" if check.value <= check.allowed else "above"
        if side == "above" and check.passed:
            side = "not measurably above"
        if check.limit == "max_rate":
            found, allowed = f"{percent(check.value)} changed", percent(check.allowed)
        else:
            way = "worse" if check.value > 0 else "better"
            found = f"{humanise(str(self.metric))} is {number(abs(check.value))} {way}"
            allowed = f"a drop of {number(check.allowed)}"
        return f"{found}, {side} the limit of {allowed}"


def gate_of(limits: Limits, changed: Array | None, scorer: Scorer | None, by: Array | None) -> Gate:
    """Check the limits on all rows, and in each group of ``by``.

    ``changed`` says which rows flipped, and ``scorer`` scores the old and the new model.
    """
    if limits.max_rate is not None and changed is None:
        remedy = f"Give a {option('threshold')} or a {option('tolerance')}."
        raise InputError("Regression values have no flips to gate.", remedy)
    if limits.max_drop is not None and scorer is None:
        raise InputError("A fall in score needs the truth.", f"{request_truth()}.")
    groups, checks, unscored = {} if by is None else _rows_by_group(by), list[_Check](), 0
    if limits.max_rate is not None and changed is not None:
        checks += _rate_checks(limits.max_rate, changed, groups)
    if scorer is not None:
        scored = [*_score_checks(limits.max_drop, scorer, groups)]
        checks, unscored = checks + scored, len(groups) + 1 - len(scored)
    columns = Table.from_rows(_Check._fields, checks).columns
    return Gate(
        passed=all(check.passed for check in checks),
        metric=None if scorer is None else scorer.measure.name,
        checks=Table({**columns, "group": np.array([check.group for check in checks], object)}),
        unscored_groups=unscored,
    )


def _rows_by_group(by: Array) -> dict[object, Array]:
    names, codes = unique_labels(by)
    rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return dict(zip(names, rows, strict=True))


def _rate_checks(allowed: float, changed: Array, groups: dict[object, Array]) -> Iterator[_Check]:
    """The overall rate is held to the limit as it is. A group's gets an exact binomial test."""
    rate = float(changed.mean())
    yield _Check("max_rate", None, len(changed), rate, allowed, rate <= allowed)
    for name, rows in groups.items():
        count = int(changed[rows].sum())
        chance = bdtrc(count - 1, len(rows), allowed) if count else 1.0
        passed = bool(chance >= _significance(len(groups)))
        yield _Check("max_rate", name, len(rows), count / len(rows), allowed, passed)


def _score_checks(
    max_drop: float | None, scorer: Scorer, groups: dict[object, Array]
) -> Iterator[_Check]:
    """A paired t-test of whether the fall exceeds what is allowed."""
    overall = ScoreChange.of(scorer.overall)

    def check(name: object, rows: int, change: ScoreChange, tests: int) -> _Check:
        shortfall = max(overall.old_shortfall, change.old_shortfall)
        allowed = _DEFAULT_DROP * shortfall if max_drop is None else max_drop
        excess, dof = change.drop - allowed, max(change.count - 1, 1)
        chance = stdtr(dof, -excess / change.error) if change.error else float(excess <= 0)
        passed = bool(chance >= _significance(tests)) and not excess > _GROSS_DROP * shortfall > 0
        return _Check("max_drop", name, rows, change.drop, allowed, passed)

    yield check(None, scorer.pool.n_rows, overall, 1)
    for name, rows in groups.items():
        if len(rows) >= _MIN_ROWS_TO_SCORE:
            with suppress(InputError):  # For example, the AUC of a group with one class.
                yield check(name, len(rows), ScoreChange.of(scorer.on(rows)), len(groups))


def _significance(tests: int) -> float:
    """One side of a 95% interval, with Bonferroni's correction."""
    return ALPHA / 2 / tests
