"""A booster's own model file, as a run that can be an anchor or be compared with another."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from seedwise.core.errors import InputError, model_errors
from seedwise.core.results import Finding
from seedwise.display.options import option
from seedwise.display.text import format_list, number, pluralise
from seedwise.io.runs import Run, RunSchema, load_run
from seedwise.io.tables.raw import RawTable
from seedwise.learners.common.native import NativeModel
from seedwise.learners.registry import FAMILIES
from seedwise.tabular.constraints import (
    ColumnPlaces,
    column_settings,
    named_categories,
)
from seedwise.tabular.dataset import Dataset
from seedwise.tabular.levels import NO_LEVEL
from seedwise.tabular.profile import percent_cells

_ROWS_TO_NAME_CLASSES = _MAX_CODE = 5000
_OTHER_UNITS = 3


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
    if native.lacks_levels:
        raise InputError(
            f"The {model.family} model has categorical columns, but does not hold their levels.",
            "Train it from a data frame with a later release, or compare files of predictions.",
        )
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
    _check_percentages(model, table)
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
        with_na=[
            name for name, own in model.categorical.items() if _has_marker_level(table, name, own)
        ],
        params=native.settings | by_name,
        stopped={stopping.rounds: native.rounds},
    )
    return Run(model, schema, {}, None), findings


def _has_marker_level(table: RawTable, name: str, levels: Sequence[object] | None) -> bool:
    """Whether the booster has a level such as ``NA`` or ``?``, which would be read as missing."""
    markers = {cell for cell in set(table.text(name)) if cell and cell.lower() in NO_LEVEL}
    if levels is None:  # It has whatever pandas does not read as missing.
        return "?" in markers or table.has_level_na(name)
    return not markers.isdisjoint(levels)


def _check_percentages(model: NativeModel, table: RawTable) -> None:
    """``45%`` is read as 0.45, which a booster that was trained on 45 would misread."""
    names = enumerate(model.columns or ())
    signed = {i: n for i, n in names if table.is_numeric(n) and percent_cells(table, n).any()}
    thresholds = model.native.largest_thresholds() if signed else {}
    for place, name in signed.items():
        if thresholds.get(place, 0) > _OTHER_UNITS * max(1, np.nanmax(table.numbers(name))):
            raise InputError(
                f"{table.path} has {name!r} with percent signs, and the {model.family} model was "
                f"trained on numbers as large as {number(thresholds[place])}.",
                "Write the column as that model had it, such as 45 for 45%.",
            )


def fitted_to(run: Run, data: Dataset) -> tuple[Run, dict[str, list[Any]], list[Finding]]:
    """Give the booster the table's labels. Also return its levels, which keep their codes.

    Its class 1 becomes the run's positive class, to which its constraints refer.
    """
    model, schema, X = run.model, run.schema, data.rows.X
    if gone := [name for name in schema.order if name not in X]:
        raise InputError(
            f"The anchor needs {format_list(gone)}, which the new model does not get.",
            f"Leave that out of {option('drop')}, or copy it to serve as the id, group or time.",
        )
    rows = data.rows.take(np.argsort(data.rows.groups, kind="stable")[:_ROWS_TO_NAME_CLASSES])
    with model_errors("Predicting with the anchor", "Check that it is a model of this table."):
        outputs, typed = model.outputs(rows.X), model.rows(X)
    levels = {}
    for place, name in enumerate(schema.order):
        if name in model.categorical:
            counts = typed.iloc[:, place][X[name].notna().to_numpy()].value_counts()
            levels[name] = model.categorical[name] or sorted({*counts.index[counts > 1]} - {"nan"})
        elif name in named_categories(schema.params):  # Its codes must stay the same numbers.
            largest = typed.iloc[:, place].max()
            levels[name] = [*range(int(largest) + 1)] if 0 <= largest < _MAX_CODE else []
    findings = []
    if classes := data.classes:
        model, findings = model.with_classes(classes, outputs, rows.y[:, None] == np.array(classes))
        schema = replace(schema, positive=model.classes[1] if schema.task == "binary" else None)
    return replace(run, model=model, schema=schema), levels, findings
