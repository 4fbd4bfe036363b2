"""The choices that an anchored run takes over from its anchor, where the user makes none."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from seedwise.core.decisions import Scoring
from seedwise.core.errors import InputError
from seedwise.display.options import option
from seedwise.io.runs import Run, RunSchema
from seedwise.io.tables.raw import RawTable
from seedwise.learners import registry
from seedwise.tabular.dataset import ColumnRoles


def inherit_roles(roles: ColumnRoles, old: RunSchema, table: RawTable) -> ColumnRoles:
    """Columns keep their roles, unless they are given others."""
    if roles.id is None and roles.group is None:
        roles = replace(roles, id=old.key) if old.key == old.id else replace(roles, group=old.key)
    roles = replace(roles, time=roles.time or old.time, offset=roles.offset or old.offset)
    if roles.weight is None and old.weight is not None:
        if table.match(old.weight) is None:
            raise InputError(
                f"The anchor was weighted by {old.weight!r}, which {table.path} lacks.",
                f"Name this table's weights with {option('weight')}, even if all are 1.",
            )
        roles = replace(roles, weight=old.weight)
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
        metric = old.metric or None
    if task == old.task == "binary":
        threshold = old.threshold if threshold is None else threshold
        positive = old.positive if positive is None else positive
    return model or old.model, Scoring(threshold, positive, metric)


def inherit_params(
    params: Mapping[str, Any] | None, old: Run, family: str, is_native: bool
) -> Mapping[str, Any]:
    """A run's settings, unless others are given. A model file gives its objective and constraints.

    A model file does not hold all its settings, so the user's are added to those.
    """
    if family != old.schema.model:
        return params or {}
    if not is_native:
        return old.schema.params if params is None else params
    main_names = registry.FAMILIES[family].parameters.main_names
    given = {main_names.get(name) for name in params or ()}
    return {n: v for n, v in old.schema.params.items() if n not in given} | dict(params or {})
