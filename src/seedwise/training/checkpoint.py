"""Keep each member on disk as it finishes, so that a pool can be resumed or grown."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from seedwise.core.errors import InputError
from seedwise.core.results import Finding
from seedwise.core.shelf import Shelf
from seedwise.core.types import Estimator
from seedwise.io import models
from seedwise.io.checkpoints import (
    Entry,
    entry_path,
    entry_paths,
    load_entry,
    remove_entries,
    save_entry,
    whole_entry,
)
from seedwise.training.data import Data
from seedwise.training.fitting import Fitted, fit_alone, tasks_of
from seedwise.training.members import Member
from seedwise.training.signature import digest, libraries

_NOT_STORED = Finding(
    "model_not_stored",
    "The model holds something that cannot be opened without running code, such as a lambda, so "
    "the checkpoint keeps only its predictions.",
    "After a restart, an earlier member is trained again if its model is asked for.",
)


@dataclass(frozen=True)
class Checkpoint:
    """Where members are kept.

    Attributes:
        supersede: Whether members of another run are deleted, and not refused.
        check: Sees each fitted model before it is stored, and may refuse it.
        remedy: What to do about members of another run.
    """

    folder: Path
    supersede: bool = False
    check: Callable[[Estimator], None] | None = None
    remedy: str = "Give another folder, or delete this one to start again."

    def remove(self) -> None:
        remove_entries(self.folder)


class Store:
    """A checkpoint, opened for one call of ``train``."""

    def __init__(
        self, checkpoint: Checkpoint, first: Member, data: Data, seed: int, vary: str
    ) -> None:
        self.checkpoint, self.data = checkpoint, data
        self.folder = checkpoint.folder.absolute()
        self.run = {
            "training rows": digest((data.X, data.y)),
            "hold-out": digest(data.holdout),
            "fit parameters": digest(dict(data.fit_params)),
            "seed": int(seed),
            "vary": vary,
            "library versions": libraries(first.model),
            "model": digest(first.model),
        }
        self.without_model: set[Path] = set()
        if found := next(filter(None, map(whole_entry, entry_paths(self.folder))), None):
            if checkpoint.supersede and found.description.get("run") != self.run:
                checkpoint.remove()
            else:
                self._check(found.description.get("run", {}), self.run)

    def find(self, member: Member, varied: str) -> Fitted | None:
        path = entry_path(self.folder, member.name, varied)
        if (entry := whole_entry(path)) is None:
            return None
        said = entry.description
        self._check(
            said["run"] | {"model": said["model"]}, self.run | {"model": digest(member.model)}
        )
        if not entry.model:
            self.without_model.add(path)
        return Fitted(None, said["kind"], said["classes"], entry.predictions, said["converged"])

    def keep(self, member: Member, varied: str, fitted: Fitted) -> Fitted:
        """The same member, without its model if that is now on disk."""
        path, packed = entry_path(self.folder, member.name, varied), self._packed(member, fitted)
        description: dict[str, Any] = {
            "run": self.run,
            "model": digest(member.model),
            "kind": fitted.kind,
        }
        description |= {"classes": fitted.classes, "converged": fitted.converged}
        save_entry(path, Entry(description, fitted.predictions, packed))
        if not packed:
            self.without_model.add(path)
        return replace(fitted, model=None) if packed else fitted

    def shelf(self, members: Sequence[Member], varied: str, fitted: Sequence[Fitted]) -> Shelf:
        def opener(member: Member, one: Fitted) -> Callable[[], Estimator]:
            path = entry_path(self.folder, member.name, varied)
            if one.model is not None:
                return lambda: one.model
            if path in self.without_model:
                return cache(partial(_refitted, member, self.data))
            return partial(_opened, path, self.run, member.model)

        return Shelf([opener(*pair) for pair in zip(members, fitted, strict=True)])

    @property
    def findings(self) -> list[Finding]:
        return [_NOT_STORED] if self.without_model else []

    def _packed(self, member: Member, fitted: Fitted) -> bytes:
        """The model's bytes, if they would open as the same model.

        The caller's own classes and functions are trusted too, since they come from the call and
        not from the file. They are found again by name, which is tried here.
        """
        try:
            own = models.own_types(member.model)
            packed = models.to_bytes(fitted.model, "", own)
            if not own or digest(models.from_bytes(packed, self.folder, own)) == digest(
                fitted.model
            ):
                return packed
        except Exception:
            if self.checkpoint.check is not None:
                self.checkpoint.check(fitted.model)
        return b""

    def _check(self, stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
        if differing := [name for name, value in wanted.items() if stored.get(name) != value]:
            if "seed" in differing:  # Which is part of the model.
                differing = [name for name in differing if name != "model"]
            raise InputError(
                f"The checkpoint {self.checkpoint.folder} is from another run, which differs in "
                f"its {' and '.join(differing)}.",
                self.checkpoint.remedy,
            )


def _opened(path: Path, run: Mapping[str, Any], recipe: Estimator) -> Estimator:
    entry = load_entry(path) if path.exists() else None
    if entry is None or entry.description["run"] != run:
        raise InputError(
            f"{path} was deleted or replaced, and the pool kept a model there.",
            "Call train again. To free a pool from its checkpoint, save it first.",
        )
    return models.from_bytes(entry.model, path, models.own_types(recipe))


def _refitted(member: Member, data: Data) -> Estimator:
    return fit_alone(member, data, tasks_of([member], data)[0].stacked).model
