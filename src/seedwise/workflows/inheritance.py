"""The choices that an anchored run takes over from its anchor, where the user makes none."""

from dataclasses import replace

from seedwise.core.decisions import Scoring
from seedwise.core.errors import InputError
from seedwise.display.options import option
from seedwise.io.runs import RunSchema
from seedwise.io.tables.raw import RawTable
from seedwise.learners import registry
from seedwise.tabular.dataset import ColumnRoles


def inherit_roles(roles: ColumnRoles, old: RunSchema, table: RawTable) -> ColumnRoles:
    """Columns keep their roles, unless they are given others."""
    if roles.id is None and roles.group is None:
        roles = replace(roles, id=old.key) if old.key == old.id else replace(roles, group=old.key)
    roles = replace(roles, time=roles.time or old.time)
    if roles.task is None and table.match(old.target) == table.match(roles.target):
        roles = replace(roles, task="regression" if old.task == "regression" else "classification")
    drop, text = ([*filter(table.match, names)] for names in (old.dropped, old.text))
    return replace(roles, drop=roles.drop or drop, text=[*roles.text, *text])


def inherit_model(
    model: str | None, scoring: Scoring, old: RunSchema, task: str
) -> tuple[str, Scoring]:
    """The old model family, metric, threshold and positive class, where none is given."""
    if (old.task == "regression") != (task == "regression"):
        raise InputError(
            f"The anchor's task is {old.task}, but this table's is {task}.",
            f"Check {option('target')}, or set {option('task')}.",
        )
    if model is None and old.model not in registry.FAMILIES:  # That would import code.
        cause = f"The anchor was fitted with {old.model!r}."
        raise InputError(cause, f"Name it with {option('model')}.")
    threshold, positive, metric = scoring
    if metric is None and task == old.task and model in (None, old.model):
        metric = old.metric
    if task == old.task == "binary":
        threshold = old.threshold if threshold is None else threshold
        positive = old.positive if positive is None else positive
    return model or old.model, Scoring(threshold, positive, metric)
