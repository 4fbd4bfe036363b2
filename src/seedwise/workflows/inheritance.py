"""The choices that an anchored run takes over from its anchor, where the user makes none."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from seedwise.core.decisions import Scoring
from seedwise.core.errors import InputError
from seedwise.core.labels import label_key
from seedwise.core.results import Finding
from seedwise.core.types import Label
from seedwise.display.options import option
from seedwise.display.text import format_list
from seedwise.io.runs import RunSchema
from seedwise.io.tables.raw import RawTable
from seedwise.learners import registry
from seedwise.tabular.constraints import MONOTONE, reversed_signs
from seedwise.tabular.dataset import ColumnRoles
from seedwise.tabular.params import defines_model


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
    params: Mapping[str, Any] | None, old: RunSchema, family: str, positive: Label | None
) -> tuple[Mapping[str, Any], list[Finding]]:
    """The anchor's settings. Beside the user's, only its objective and constraints are kept.

    A tuner's file seldom has those, and a model without them would mean something else.
    """
    own = dict(old.params)
    if old.positive is not None and label_key(positive) != label_key(old.positive):
        own |= {
            name: reversed_signs(own[name])
            for name in own
            if own[name] and _main(name, old) in MONOTONE
        }
    defining = [name for name in own if own[name] and defines_model(_main(name, old))]
    if "objective" in defining and "alpha" in own and _main("alpha", old) == "alpha":
        defining.append("alpha")  # LightGBM's quantile. Elsewhere it is a penalty.
    if family != old.model:
        message = f"The anchor's {format_list(defining)} cannot be passed to another family."
        lost = [Finding("settings_lost", message, f"Give them again in {option('params')}.")]
        return params or {}, lost if defining and not params else []
    if params is None:
        return own, []
    given = {_main(name, old) for name in params}
    kept = {name: own[name] for name in defining if _main(name, old) not in given}
    message = f"The anchor's {format_list(kept)} is kept, beside the settings that were given."
    findings = [Finding("settings_kept", message, "To remove it, set it to null.")] if kept else []
    return kept | dict(params), findings


def _main(name: str, run: RunSchema) -> str:
    family = registry.FAMILIES.get(run.model)
    return family.parameters.main_names.get(name, name) if family else name
