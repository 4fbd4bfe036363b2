"""The choices behind a run, and those that an anchored run takes over from its anchor."""

from dataclasses import dataclass, replace

from seedwise.core.errors import InputError
from seedwise.io.runs import RunSchema
from seedwise.io.tables.raw import RawTable
from seedwise.learners import registry
from seedwise.tabular.dataset import ColumnRoles


@dataclass(frozen=True)
class Settings:
    """How to train, and how to decide."""

    model: str | None = None
    n: int = 12
    vary: str = "auto"
    seed: int = 0
    n_jobs: int | None = None
    threshold: float | None = None
    positive: str | None = None
    metric: str | None = None
    strategy: str = "auto"
    size: float = 1.0


def inherited_roles(roles: ColumnRoles, old: RunSchema, sheet: RawTable) -> ColumnRoles:
    """Columns play the parts that they played before, unless they are given others."""
    if roles.id is None and roles.group is None:
        roles = replace(roles, id=old.key) if old.key == old.id else replace(roles, group=old.key)
    roles = replace(roles, time=roles.time or old.time)
    if roles.task is None and sheet.match(old.target) == sheet.match(roles.target):
        roles = replace(roles, task="regression" if old.task == "regression" else "classification")
    drop, text = ([*filter(sheet.match, names)] for names in (old.dropped, old.text))
    return replace(roles, drop=roles.drop or drop, text=[*roles.text, *text])


def inherited_settings(settings: Settings, old: RunSchema, task: str) -> Settings:
    """The old model family, metric, threshold and positive class, where none is given."""
    if (old.task == "regression") != (task == "regression"):
        raise InputError(
            f"The anchor's task is {old.task}, but this table's is {task}.",
            "Check --target, or set --task.",
        )
    if settings.model is None and old.model not in registry.FAMILIES:  # That would import code.
        raise InputError(f"The anchor was fitted with {old.model!r}.", "Name it with --model.")
    before: dict[str, object] = {"model": old.model}
    if task == old.task and settings.model in (None, old.model):
        before["metric"] = old.metric
    if task == old.task == "binary":
        before |= {"threshold": old.threshold, "positive": old.positive}
    unset = {name: value for name, value in before.items() if getattr(settings, name) is None}
    return replace(settings, **unset)  # type: ignore[arg-type]
