"""Score new rows with a saved model."""

from dataclasses import field
from importlib.metadata import version

import numpy as np
import pandas as pd

from seedwise.core.errors import model_errors
from seedwise.core.results import UNEXPORTED, Finding, Record
from seedwise.core.types import Label, Model
from seedwise.display.text import format_list, pluralise
from seedwise.io.models import version_errors
from seedwise.io.runs import Run
from seedwise.io.tables.raw import RawTable, is_unnamed
from seedwise.tabular.features import MAX_LEVELS, frame_for, known_levels, lower_case


class TablePredictions(Record):
    """Predictions for a table, one row for each of its rows."""

    frame: pd.DataFrame = field(metadata=UNEXPORTED)
    rows: int
    columns: list[str]
    threshold: float | None
    positive: Label | None

    @property
    def verdict(self) -> list[str]:
        cut = f", deciding {self.positive!r} from {self.threshold:g} up" if self.threshold else ""
        return [f"Scored {pluralise(self.rows, 'row')}{cut}."]


def predict_table(run: Run, table: RawTable) -> TablePredictions:
    """Score a table. The columns are its id if it has one, ``prediction`` and ``p_<class>``."""
    model, schema = run.model, run.schema
    X = frame_for(run, table)
    id_name = schema.id and table.match(schema.id)
    columns = {}
    if id_name and not is_unnamed(id_name):
        clashes = id_name in ("prediction", *(f"p_{c}" for c in getattr(model, "classes_", ())))
        columns[f"id_{id_name}" if clashes else id_name] = table.text(id_name)
    remedy = "Check the table's values, and that scikit-learn is the version named in run.json."
    with version_errors(run.scikit_learn, "The run"), model_errors(f"Scoring {table.path}", remedy):
        predictions = model.predict(X)
        probabilities = model.predict_proba(X) if hasattr(model, "predict_proba") else None
    columns["prediction"] = np.ravel(predictions)
    if probabilities is not None:
        names = [f"p_{label}" for label in model.classes_]
        columns |= dict(zip(names, probabilities.T, strict=True))
    return TablePredictions(
        frame=pd.DataFrame(columns),
        rows=len(table),
        columns=list(columns),
        threshold=schema.threshold,
        positive=schema.positive,
        findings=tuple(_new_levels(model, X)),
    )


def check_loads(run: Run, table: RawTable) -> None:
    """Try a model from another scikit-learn on one row, so that a failure says what to install."""
    foreign = run.scikit_learn not in (None, version("scikit-learn"))
    if foreign and all(map(table.match, run.schema.features)):
        predict_table(run, table.take(np.arange(1)))


def _new_levels(model: Model, X: pd.DataFrame) -> list[Finding]:
    findings = []
    for name, levels in known_levels(model).items():
        new = X[name][X[name].notna() & ~lower_case(X[name]).isin(levels)]
        # A model that keeps only its commonest levels cannot tell a new one from a rare one.
        if len(new) and (len(levels) < MAX_LEVELS or len(new) == X[name].count() > MAX_LEVELS):
            message = (
                f"In {pluralise(len(new), 'row')}, {name!r} is "
                f"{format_list(new.unique().tolist())}, which the model never saw, or saw only "
                "once, and treats as missing."
            )
            findings.append(Finding("new_level", message, "Check the spelling, or retrain."))
    return findings
