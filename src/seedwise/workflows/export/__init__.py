"""The job of ``seedwise export``: write a run's model in another format, and check it there."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from seedwise.core.errors import InputError, check_choice, model_errors
from seedwise.core.labels import label_positions
from seedwise.core.results import Record
from seedwise.core.types import Array
from seedwise.display.text import number, pluralise
from seedwise.io.atomic import replacing
from seedwise.io.runs import Run
from seedwise.io.tables.raw import RawTable
from seedwise.learners.base.fitted import without_threshold
from seedwise.tabular.features import frame_for
from seedwise.workflows.export import to_mlflow, to_native, to_onnx
from seedwise.workflows.export.rows import trial_rows
from seedwise.workflows.export.written import Served, Written
from seedwise.workflows.predict import Scored, classes_of, score_rows

FORMATS = {"native": to_native.write, "onnx": to_onnx.write, "mlflow": to_mlflow.write}

_TOLERANCE = 1e-4  # Runtimes add in their own order and precision.


class Export(Record):
    """What was written, and how closely its own runtime repeats ``seedwise predict``.

    Attributes:
        runtime: The library that loaded it for the check.
        inputs: Its name for each column of the table that it takes, in its order.
        levels: For a native file, its names for the levels of each categorical column.
        classes: The class of each column of probabilities.
        threshold: The threshold that it decides by, if it holds one.
        rows: The number of rows on which it was checked.
        largest_difference: From ``predict``, in a probability or a value.
    """

    format: str
    runtime: str
    inputs: dict[str, str]
    levels: dict[str, list[object]]
    classes: list[object]
    threshold: float | None
    rows: int
    largest_difference: float

    @property
    def verdict(self) -> list[str]:
        return [
            f"Loaded by {self.runtime}, it agrees with seedwise predict on "
            f"{pluralise(self.rows, 'row')}, to within {number(self.largest_difference)}."
        ]


def export_run(
    run: Run, format: str, out: Path, data: RawTable | None = None, keep_threshold: bool = True
) -> Export:
    """Write the model, and keep it only if it agrees with ``predict``.

    It is tried on synthetic rows, which have missing values and unknown levels, and on ``data``.
    """
    check_choice("format", format, FORMATS)
    if not keep_threshold:
        run = replace(
            run, model=without_threshold(run.model), schema=replace(run.schema, threshold=None)
        )
    with replacing(out) as scratch:
        written = FORMATS[format](run, scratch)
        tables = [trial_rows(run), *([data] if data else [])]
        differences = [_check(run, written, table) for table in tables]
    return Export(
        format=format,
        runtime=written.runtime,
        inputs=written.inputs,
        levels=written.levels,
        classes=list(classes_of(run)),
        threshold=run.schema.threshold,
        rows=sum(map(len, tables)),
        largest_difference=max(differences),
        findings=tuple(written.findings),
    )


def _check(run: Run, written: Written, table: RawTable) -> float:
    """The largest difference from ``predict``. Raises unless it is mere rounding."""
    X = frame_for(run, table)
    expected = score_rows(run, table, X)
    if (offset := run.schema.offset) is not None:
        X[offset] = table.numbers(table.find(offset))
    with model_errors(f"Running the export in {written.runtime}", "Choose another format."):
        served = written.serve(X)
    differences, wrong = _compare(run, expected, served)
    if wrong.any():
        raise InputError(
            f"In {written.runtime}, the export differs from seedwise predict on "
            f"{pluralise(int(wrong.sum()), 'row')} of {len(wrong):,}, first on row "
            f"{int(wrong.argmax()) + 1} of {table.path}. It was not kept.",
            "Choose another format.",
        )
    return float(differences.max())


def _compare(run: Run, expected: Scored, served: Served) -> tuple[Array, Array]:
    """Each row's difference, and whether it is wrong. Rounding may change a tied decision."""
    rows = len(served.predictions)
    differences, wrong, tied = np.zeros(rows), np.zeros(rows, bool), np.zeros(rows, bool)
    if expected.outputs is not None:
        outputs = expected.outputs.reshape(rows, -1)
        own = served.predictions if served.probabilities is None else served.probabilities
        differences = np.abs(own.reshape(rows, -1) - outputs).max(axis=1)
        scale = np.abs(outputs).max(axis=1) + outputs.std()
        wrong = ~(differences <= _TOLERANCE * scale)
        margin = np.diff(np.sort(outputs, axis=1)[:, -2:]).sum(axis=1)
        if (threshold := run.schema.threshold) is not None:
            margin = np.abs(outputs - threshold).min(axis=1)
        tied = margin <= 2 * _TOLERANCE
    if expected.decisions is not None:
        decisions = label_positions(served.predictions, classes_of(run))
        wrong |= (decisions != expected.decisions) & ~tied
    return differences, wrong
