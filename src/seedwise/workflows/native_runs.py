"""A booster's own model file, as a run that can be an anchor or be compared with another."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from seedwise.core.errors import InputError, model_errors
from seedwise.core.labels import label_key
from seedwise.core.results import Finding
from seedwise.core.types import Label
from seedwise.display.text import format_list, pluralise
from seedwise.io.runs import Run, RunSchema, load_run
from seedwise.io.tables.raw import RawTable
from seedwise.learners.common.native import NativeModel
from seedwise.learners.registry import FAMILIES
from seedwise.tabular.constraints import MONOTONE, ColumnPlaces, column_settings, reversed_signs
from seedwise.tabular.dataset import Dataset

_ROWS_TO_NAME_CLASSES = 5000


def load_model(path: Path, allow_pickle: bool) -> Run | NativeModel:
    """Open a run folder, or a model file of LightGBM, XGBoost or CatBoost."""
    if not path.is_file():
        return load_run(path, allow_pickle)
    if (model := NativeModel.load(path)) is None:
        raise InputError(
            f"{path} is not a run folder, or a model file of LightGBM, XGBoost or CatBoost.",
            "Give a folder that seedwise fit wrote, or a file from the booster's save_model.",
        )
    return model


def native_run(
    model: NativeModel, table: RawTable, target: str, unnamed: Sequence[str] | None
) -> tuple[Run, list[Finding]]:
    """Find the booster's columns in a table. ``unnamed`` stands in if it has no names for them."""
    native, findings = model.native, []
    if native.names is not None:
        found = model.find_columns(table.names)
        if gone := [name for name, column in found.items() if column is None]:
            raise InputError(
                f"The {model.family} model needs {format_list(gone)}, which {table.path} lacks.",
                "Give the columns as that model gets them, after any preprocessing of your own.",
            )
        columns = [*map(str, found.values())]
    elif len(columns := list(unnamed or ())) == native.width:
        message = (
            f"The {model.family} model has no names for its columns, so they were taken to be "
            f"{format_list(columns, 12)}, in that order."
        )
        findings.append(Finding("columns_by_position", message, "Check that they are."))
    else:
        raise InputError(
            f"The {model.family} model takes {pluralise(native.width, 'column')} and has no names "
            f"for them, and there are {len(columns)} to give it: {format_list(columns, 12)}.",
            "Give a table with just its columns, in its order, beside the target and any id.",
        )
    model, places = replace(model, columns=columns), ColumnPlaces(columns)
    by_name = {
        name: places.by_name(main, native.settings[name])
        for name, main in column_settings(native.booster, native.settings).items()
    }
    stopping = FAMILIES[model.family].early_stopping
    assert stopping is not None
    schema = RunSchema(
        target=target,
        task={0: "regression", 2: "binary"}.get(native.n_classes, "multiclass"),
        numeric=[name for name in columns if name not in model.categorical],
        text=[*model.categorical],
        id=None,
        threshold=None,
        positive=None,
        metric="",
        model=model.family,
        strategy="",
        key=None,
        dropped=[],
        order=columns,
        with_na=[name for name, levels in model.categorical.items() if "NA" in (levels or ())],
        params=native.settings | by_name,
        stopped={stopping.rounds: native.rounds},
    )
    return Run(model, schema, {}, None), findings


def name_classes(run: Run, data: Dataset, positive: Label | None) -> tuple[Run, list[Finding]]:
    """Give the booster the table's labels, and refer its constraints to the ``positive`` class."""
    if not (classes := data.classes):
        return run, []
    rows = data.rows.take(np.argsort(data.rows.groups, kind="stable")[:_ROWS_TO_NAME_CLASSES])
    with model_errors("Predicting with the anchor", "Check that it is a model of this table."):
        outputs = run.model.outputs(rows.X)
    truth = rows.y[:, None] == np.array(classes)
    model, findings = run.model.with_classes(classes, outputs, truth)
    params = dict(run.schema.params)
    if label_key(model.classes[-1]) != label_key(classes[-1] if positive is None else positive):
        for name in params.keys() & MONOTONE:
            params[name] = reversed_signs(params[name])
    return replace(run, model=model, schema=replace(run.schema, params=params)), findings
