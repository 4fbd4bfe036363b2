"""Choose a model family by cross-validation, where the user names none.

Boosting is chosen unless another family clearly beats it, so a near tie has the same answer every
month. Challengers are first tried on a few thousand rows, and dropped as soon as they fall behind.
The folds are keyed by row, and the hold-out takes no part.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from seedwise.core.confidence import standard_error
from seedwise.core.labels import label_positions
from seedwise.core.samples import Samples, Split
from seedwise.core.types import Array
from seedwise.display.text import join_words, number
from seedwise.learners.common.outputs import align_classes
from seedwise.learners.registry import CHALLENGERS, PREFERRED, PREFERRED_SETTINGS
from seedwise.ship.candidates.validation import MIN_ROWS
from seedwise.tabular.dataset import Dataset
from seedwise.tabular.encoding import Encoding
from seedwise.tabular.recipes import TableRecipe, make_recipe
from seedwise.training.fitting import Failure, Fitted, Task
from seedwise.training.keys import RowKeys
from seedwise.training.members import Member, RowMask, plan_members
from seedwise.training.workers import Executor

_SIZES = (2_500, 30_000)  # Boosting gains most from more rows, so a winner is tried again on more.
_FOLDS, _ROWS_TO_SCORE = 4, 2_500
_MIN_GAIN, _MIN_ERRORS = 0.03, 2
_SAMPLE_SALT, _FOLD_SALT, _SEED = 2**41, 2**41 + 1, 0
_LEAST_PROBABILITY = 1e-15


class FamilyChoice(NamedTuple):
    """The chosen family, and a sentence that says why."""

    name: str
    reason: str


def choose_family(data: Dataset, encoding: Encoding, n_jobs: int | None) -> FamilyChoice:
    if data.train.size < MIN_ROWS:
        return FamilyChoice(CHALLENGERS[0], f"Chose {CHALLENGERS[0]}: there are few rows.")
    preferred = make_recipe(PREFERRED, data, encoding)
    recipes = {name: make_recipe(name, data, encoding) for name in CHALLENGERS}
    own = [*map(preferred.with_settings, PREFERRED_SETTINGS)]
    train = preferred.rows(data.train)
    keys = RowKeys.of(train, data.is_classification)
    for size in _SIZES:
        blocks = -(-train.size // size)
        rows = train.take(keys.block(_SAMPLE_SALT, 0, blocks) | ~keys.optional)
        losses = _race(own, recipes, rows, data, n_jobs)
        recipes = {n: recipes[n] for n in recipes if _clearly_beats(losses[n], losses[PREFERRED])}
        if blocks == 1 or not recipes:
            break
    best = min(recipes, key=lambda name: losses[name].mean(), default=PREFERRED)
    return FamilyChoice(best, _reason(best, losses, data))


def _race(
    own: Sequence[TableRecipe],
    challengers: dict[str, TableRecipe],
    rows: Samples,
    data: Dataset,
    n_jobs: int | None,
) -> dict[str, Array]:
    """Each family's loss on each scored row. One that fell behind has fewer rows than the rest."""
    keys, preferred = RowKeys.of(rows, data.is_classification), [*map(str, range(len(own)))]
    recipes = dict(zip(preferred, own, strict=True)) | challengers
    losses, running = {name: np.zeros(0) for name in recipes}, [*challengers]

    @cache
    def member(name: str) -> Member:
        return replace(plan_members(recipes[name], 1, _SEED)[0], name=name)

    def score(names: Sequence[str], fold: Array) -> None:
        draw, scored = RowMask.of(~fold), RowMask.of(fold)
        tasks = [Task([replace(member(name), draw=draw, fold=scored)]) for name in names]
        for one, outcome in executor.perform(tasks):
            losses[one.name] = np.append(losses[one.name], _losses(outcome, rows.take(fold), data))

    with Executor(Split(rows), n_jobs, pools=3) as executor:
        for fold in (keys.block(_FOLD_SALT, index, _FOLDS) for index in range(_FOLDS)):
            score([preferred[0], *running], fold)
            best = losses[preferred[0]]
            if any(_is_ahead(losses[name], best) for name in running):  # Else it has won already.
                score(preferred[1:], fold)
                best = min((losses[name] for name in preferred), key=np.mean)
            running = [name for name in running if _is_ahead(losses[name], best)]
            if not running or len(best) >= _ROWS_TO_SCORE:
                break
    return {PREFERRED: best} | {name: losses[name] for name in challengers}


def _losses(outcome: Fitted | Failure, rows: Samples, data: Dataset) -> Array:
    """Weighted log losses or squared errors. They are infinite for a fit that failed."""
    if isinstance(outcome, Failure):
        return np.full(rows.size, np.inf)
    if classes := data.classes:
        probabilities = align_classes(outcome.predictions, outcome.classes, classes)
        own = probabilities[np.arange(rows.size), label_positions(rows.y, classes)].astype(float)
        losses = -np.log(np.maximum(own, _LEAST_PROBABILITY))
    else:
        losses = np.square(np.ravel(outcome.predictions) - rows.y)
    weights = data.train.sample_weight
    return np.asarray(losses if weights is None else losses * rows.sample_weight / weights.mean())


def _is_ahead(own: Array, other: Array) -> bool:
    return bool(own.mean() < (1 - _MIN_GAIN) * other.mean())


def _clearly_beats(own: Array, other: Array) -> bool:
    if len(own) < len(other) or not _is_ahead(own, other):
        return False
    failed = np.isinf(other).any()
    return bool(failed or (other - own).mean() > _MIN_ERRORS * standard_error(other - own))


def _reason(best: str, losses: dict[str, Array], data: Dataset) -> str:
    rows = min(map(len, losses.values()))
    if best != PREFERRED:
        losses = {name: losses[name] for name in (best, PREFERRED)}
        rows = len(losses[best])
    scores = [f"{number(own[:rows].mean())} for {name}" for name, own in losses.items()]
    why = (
        "no other family is clearly better"
        if best == PREFERRED
        else f"it clearly beats {PREFERRED}"
    )
    loss = "log loss" if data.is_classification else "squared error"
    return f"Chose {best}: {why}. On {rows:,} validation rows, the {loss} is {join_words(scores)}."
