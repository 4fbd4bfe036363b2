"""Keep each member on disk as it finishes, so that a pool can be resumed or grown."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from seedwise.core.causes import KEYED
from seedwise.core.containers import take_rows
from seedwise.core.errors import InputError
from seedwise.core.lazy_models import LazyModels
from seedwise.core.results import Finding
from seedwise.core.samples import Split
from seedwise.core.seeds import isolate
from seedwise.core.types import Array, Location, Model
from seedwise.io import models
from seedwise.io.atomic import check_writable
from seedwise.io.checkpoints import (
    Entry,
    entry_path,
    entry_paths,
    load_entry,
    load_entry_if_intact,
    remove_entries,
    save_entry,
)
from seedwise.io.failures import DamagedFileError, parsing
from seedwise.learners.common.outputs import predict
from seedwise.learners.registry import family_of
from seedwise.training.fitting import Fitted, fit_alone, tasks_of
from seedwise.training.members import Member
from seedwise.training.signature import digest, libraries, settings_digest

_ROWS_TO_COMPARE = 1000


@dataclass(frozen=True)
class Checkpoint:
    """A folder that keeps the members of a pool.

    Attributes:
        supersede: Whether members of another run are deleted, and not refused.
        check: Called with a model that could not be stored. It may raise, to stop training.
        remedy: What to do about members of another run.
        not_before: No member is stored before this reading of ``time.monotonic``. In a short run,
            storing them would take longer than training them again.
    """

    folder: Path
    supersede: bool = False
    check: Callable[[Model], None] | None = None
    remedy: str = "Give another folder, or delete this one to start again."
    not_before: float = 0.0

    @classmethod
    def of(cls, place: "Location | Checkpoint") -> "Checkpoint":
        return place if isinstance(place, Checkpoint) else cls(Path(place))

    def inner(self, name: str) -> "Checkpoint":
        """A folder inside this one, for fits with other settings or other rows."""
        return replace(self, folder=self.folder / name)


class CheckpointStore:
    """A checkpoint, opened for one call of ``train``."""

    def __init__(
        self, checkpoint: Checkpoint, first: Member, split: Split, seed: int, vary: str
    ) -> None:
        self.checkpoint, self.split = checkpoint, split.for_workers()
        self.folder = checkpoint.folder.absolute()
        self.run = {
            "training rows": digest((split.train.X, split.train.y)),
            "hold-out": digest(split.evaluation.inputs),
            "fit parameters": digest(dict(split.train.fit_params)),
            "seed": int(seed),
            "vary": vary,
            "library versions": libraries(first.model),
            "model": settings_digest(first.model),
        }
        self._digests: dict[int, tuple[Model, str]] = {}
        self.without_model: dict[Path, str] = {}
        if found := next(filter(None, map(load_entry_if_intact, entry_paths(self.folder))), None):
            if checkpoint.supersede and self._run_of(found) != self.run:
                remove_entries(self.folder)
            else:
                self._check(self._run_of(found), self.run)

    def find(self, member: Member, varied: str) -> Fitted | None:
        path = self._path(member, varied)
        if (entry := load_entry_if_intact(path)) is None:
            check_writable(self.folder)  # Only now: a finished checkpoint may be read-only.
            return None
        stored = entry.description
        self._check(
            self._run_of(entry) | {"model": stored["model"]},
            self.run | {"model": self._settings_digest(member.model)},
        )
        if not entry.model and member.fold is None:
            self.without_model[path] = stored["not_stored"]
        kind, classes, converged = stored["kind"], stored["classes"], stored["converged"]
        other_holdout = stored["run"]["hold-out"] != self.run["hold-out"]  # See _run_of.
        fell_back = bool(stored.get("on_training_rows")) or other_holdout
        return Fitted(None, kind, classes, entry.predictions, converged, on_training_rows=fell_back)

    def save(self, member: Member, varied: str, fitted: Fitted) -> Fitted:
        """Write a member. It is returned without its model, if that is now on disk."""
        path, data, obstacle = self._path(member, varied), b"", None
        try:
            data = self._serialise(member, fitted) if member.fold is None else data
        except models.NotStorableError as error:
            if self.checkpoint.check is not None:
                self.checkpoint.check(fitted.model)
            obstacle = self.without_model[path] = error.cause
        description: dict[str, Any] = {
            "run": self.run,
            "model": self._settings_digest(member.model),
        }
        description |= {"kind": fitted.kind, "classes": fitted.classes}
        description |= {"converged": fitted.converged, "not_stored": obstacle}
        description["on_training_rows"] = fitted.on_training_rows
        save_entry(path, Entry(description, fitted.predictions, data))
        return replace(fitted, model=None) if data else fitted

    def lazy_models(
        self, members: Sequence[Member], varied: str, fitted: Sequence[Fitted]
    ) -> LazyModels:
        def loader(member: Member, one: Fitted) -> Callable[[], Model]:
            path = self._path(member, varied)
            if one.model is not None:
                return lambda: one.model
            if path in self.without_model:
                return cache(partial(_refit, member, self.split))
            return partial(self._load_model, path, member.model)

        return LazyModels([loader(*pair) for pair in zip(members, fitted, strict=True)])

    @property
    def findings(self) -> list[Finding]:
        advice = (
            "The checkpoint keeps its predictions. After a restart, an earlier member is trained "
            "again when its model is needed."
        )
        causes = sorted({*self.without_model.values()})
        return [Finding("model_not_stored", cause, advice) for cause in causes]

    def _settings_digest(self, model: Model) -> str:
        """Each is computed once. Holding the model keeps its id from being reused."""
        if id(model) not in self._digests:
            self._digests[id(model)] = model, settings_digest(model)
        return self._digests[id(model)][1]

    def _path(self, member: Member, varied: str) -> Path:
        """A teacher's members get several settings and rows, each in a file of its own."""
        if varied == KEYED:
            varied += (
                "-" + digest([self._settings_digest(member.model), member.draw, member.fold])[:12]
            )
        return entry_path(self.folder, member.name, varied)

    def _serialise(self, member: Member, fitted: Fitted) -> bytes:
        """The model's bytes, refused unless they open with the same settings and predictions."""
        rows = (self.split.train if fitted.on_training_rows else self.split.evaluation).inputs
        rows = take_rows(rows, np.arange(min(_ROWS_TO_COMPARE, len(fitted.predictions))))
        data = _to_bytes(fitted.model, member.model)
        try:
            pair = fitted.model, _from_bytes(data, self.folder, member.model)
        except DamagedFileError as error:  # Such as a lambda, which cannot be found by its name.
            cause = f"The model cannot be stored, since it does not open again: {error.detail}."
            raise models.NotStorableError(cause, "") from error
        with (
            isolate(member.seed, member.library_threads),
            warnings.catch_warnings(action="ignore"),  # They were passed on after training.
            models.storing(""),
        ):
            before, after = (predict(model, rows, fitted.kind) for model in pair)
        # A model that is restored into its recipe takes its settings from there.
        same_settings = family_of(member.model).state or len({*map(settings_digest, pair)}) == 1
        if not (same_settings and _same_predictions(before, after)):
            cause = "The model is not the same once it has been stored and opened."
            raise models.NotStorableError(cause, "")
        return data

    def _run_of(self, entry: Entry) -> dict[str, Any]:
        """An entry's description of its run, migrated from the form that version 0.1.0 wrote."""
        run = dict(entry.description["run"])
        if isinstance(versions := run.get("library versions"), dict):
            run["library versions"] = {k: v for k, v in versions.items() if k != "seedwise"}
        # Where synthetic rows were refused, 0.1.0 named the training rows as the hold-out.
        other_holdout = self.split.synthetic and run.get("hold-out") != self.run["hold-out"]
        if other_holdout and run.get("hold-out") == digest(self.split.train.X):
            run["hold-out"] = self.run["hold-out"]
        return run

    def _load_model(self, path: Path, recipe: Model) -> Model:
        entry = load_entry(path) if path.exists() else None
        if entry is None or self._run_of(entry) != self.run:
            raise InputError(
                f"{path} was deleted or replaced, and the pool kept a model there.",
                "Call train again. To free a pool from its checkpoint, save it first.",
            )
        return _from_bytes(entry.model, path, recipe)

    def _check(self, stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
        if differing := [name for name, value in wanted.items() if stored.get(name) != value]:
            if "seed" in differing:  # The models then differ too, since they hold the seed.
                differing = [name for name in differing if name != "model"]
            raise InputError(
                f"The checkpoint {self.checkpoint.folder} is from another run, which differs in "
                f"its {' and '.join(differing)}.",
                self.checkpoint.remedy,
            )


def _same_predictions(first: Array, second: Array) -> bool:
    """Equal up to rounding, since threads may add a forest's trees in any order."""
    if first.dtype.kind != "f" or first.shape != second.shape:
        return np.array_equal(first, second)
    return np.allclose(first, second, atol=1e-6 * np.abs(first).mean())


def _to_bytes(model: Model, recipe: Model) -> bytes:
    if state := family_of(recipe).state:
        with models.storing(""):
            plain = state.dump(model)
        return models.to_bytes(plain, "")
    return models.to_bytes(model, "", models.own_types(recipe))


def _from_bytes(data: bytes, path: Path, recipe: Model) -> Model:
    """Open a model. The recipe's classes are trusted, as they come from the call, not the file."""
    if state := family_of(recipe).state:
        stored = models.from_bytes(data, path)
        with parsing(path, "a stored model"):
            return state.restore(recipe, stored)
    return models.from_bytes(data, path, models.own_types(recipe))


def _refit(member: Member, split: Split) -> Model:
    return fit_alone(member, split, tasks_of([member], split.train)[0].stacked).model
