"""Score new rows with a saved model, one block of rows at a time."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from seedwise.core.decisions import DecisionRule
from seedwise.core.errors import model_errors
from seedwise.core.labels import label_positions, plain_label
from seedwise.core.offsets import with_offset
from seedwise.core.results import Record
from seedwise.core.types import Array, Label
from seedwise.display.text import pluralise
from seedwise.io.models import version_errors
from seedwise.io.runs import Run
from seedwise.io.tables.blocks import TableFile
from seedwise.io.tables.raw import RawTable, is_unnamed
from seedwise.io.tables.writing import write_blocks
from seedwise.learners.base.fitted import Unwrapped
from seedwise.learners.common.joint import JointPredictor
from seedwise.learners.common.outputs import predict
from seedwise.learners.registry import FAMILIES, family_of
from seedwise.tabular.drift import DriftCheck, check_accepted
from seedwise.tabular.encoding import PREPARE, READ
from seedwise.tabular.features import frame_for
from seedwise.tabular.profile import ModelView
from seedwise.tabular.rows import OFFSET, read_extra

_REMEDY = "Check the table's values, and that scikit-learn is the version named in run.json."


class TablePredictions(Record):
    """What was written for a table: one row for each of its rows."""

    rows: int
    columns: list[str]
    threshold: float | None
    positive: Label | None

    @property
    def verdict(self) -> list[str]:
        cut = f", deciding {self.positive!r} from {self.threshold:g} up" if self.threshold else ""
        return [f"Scored {pluralise(self.rows, 'row')}{cut}."]


class Scored(NamedTuple):
    """A model's results for some rows.

    Attributes:
        outputs: Rows x classes of probabilities, or a value for each row. None for a classifier
            without probabilities.
        decisions: The position of each row's class, or None for regression.
    """

    outputs: Array | None
    decisions: Array | None


class RunPredictor:
    """A run's model, and a check of all the rows that it is given."""

    def __init__(self, run: Run, accepted: Collection[str] = ()) -> None:
        self.run, self.classes, self.drift = run, classes_of(run), DriftCheck(run, accepted)

    def columns(self, head: RawTable) -> tuple[list[str], list[str]]:
        """The table's names for the columns that are needed as numbers, and as text.

        The first column is among them, since it is where a row of totals has its label.
        """
        schema, features = self.run.schema, set(self.run.schema.features)
        numeric = [
            head.find(name, features) for name in filter(None, [*schema.numeric, schema.offset])
        ]
        text = [head.find(name, features) for name in schema.text]
        others = [schema.id and head.match(schema.id), head.names[0]]
        return numeric, text + [name for name in others if name and name not in numeric]

    def score(self, table: RawTable) -> Scored:
        X = frame_for(self.run, table)
        with (
            version_errors(self.run.scikit_learn, "The run"),
            model_errors("Reading the rows", _REMEDY),
        ):
            view = ModelView.of(self.run.model, self.run.schema, X)
        self.drift.add(table, X, view)
        if view.read is None or self._trees is None:
            return score_rows(self.run, table, X, view.read)
        (outputs,) = self._trees.predict(self.run.model[PREPARE].transform(view.read))
        return _decided(outputs, self.run) if self.classes else Scored(outputs[:, 0], None)

    @cached_property
    def _trees(self) -> JointPredictor | None:
        """A faster way to evaluate a built-in booster, where it adds in double precision too."""
        schema, learner = self.run.schema, Unwrapped.of(self.run.model).learner
        if schema.model not in FAMILIES or schema.offset is not None:
            return None
        trees = family_of(learner).read_trees(learner)
        return (
            JointPredictor([learner], self.classes) if trees and trees.dtype == np.float64 else None
        )


def score_rows(run: Run, table: RawTable, X: pd.DataFrame, read: Array | None = None) -> Scored:
    """``read`` is the output of the model's first step, if that is known already."""
    model, schema, rows = run.model, run.schema, X
    if read is not None and READ in model.named_steps:
        model, rows = model[1:], read
    offset = None if schema.offset is None else read_extra(table, OFFSET, schema.offset)
    with (
        version_errors(run.scikit_learn, "The run"),
        model_errors(f"Scoring {table.path}", _REMEDY),
    ):
        return scored_by(model, run, with_offset(rows, offset))


def scored_by(model: Any, run: Run, rows: Any) -> Scored:
    """The model is run once, unless it is the user's own, which may decide in its own way."""
    schema = run.schema
    if schema.task == "regression":
        return Scored(np.ravel(predict(model, rows, "values")), None)
    classes = classes_of(run)
    outputs = predict(model, rows, "probabilities") if hasattr(model, "predict_proba") else None
    if outputs is None or not (schema.model in FAMILIES or schema.threshold):
        return Scored(outputs, label_positions(np.ravel(predict(model, rows, "labels")), classes))
    return _decided(outputs, run)


def _decided(probabilities: Array, run: Run) -> Scored:
    rule = DecisionRule("probabilities", classes_of(run), run.schema.threshold, run.schema.positive)
    return Scored(probabilities, rule(probabilities))


def classes_of(run: Run) -> list[Label]:
    """The class of each of a run's columns of probabilities. Regression has none."""
    return [] if run.schema.task == "regression" else [*map(plain_label, run.model.classes_)]


def predict_table(
    run: Run, source: TableFile, out: Path, accepted: Collection[str] = ()
) -> TablePredictions:
    """Write a table's id if it has one, ``prediction``, and ``p_<class>`` for each class.

    Nothing is written if any row or column is refused.
    """
    check_accepted(accepted, run.schema.features)
    predictor, id_name = (
        RunPredictor(run, accepted),
        run.schema.id and source.head.match(run.schema.id),
    )
    written: dict[str, Any] = {"rows": 0}

    def frames() -> Iterator[pd.DataFrame]:
        for block in source.blocks(*predictor.columns(source.head)):
            columns = _columns(predictor.score(block), predictor.classes)
            if id_name and not is_unnamed(id_name):
                columns = {
                    f"id_{id_name}" if id_name in columns else id_name: block.text(id_name)
                } | columns
            written.update(rows=written["rows"] + len(block), columns=list(columns))
            yield pd.DataFrame({n: pd.Series(own, dtype=own.dtype) for n, own in columns.items()})
        written["findings"] = tuple(predictor.drift.findings())

    write_blocks(frames(), out)
    return TablePredictions(threshold=run.schema.threshold, positive=run.schema.positive, **written)


def _columns(scored: Scored, classes: Sequence[Label]) -> dict[str, Array]:
    outputs, decisions = scored
    if decisions is None:
        return {"prediction": np.asarray(outputs)}
    labels = np.array(classes, object if isinstance(classes[0], str) else None)
    by_class = () if outputs is None else zip(classes, outputs.T, strict=True)
    return {"prediction": labels[decisions]} | {f"p_{label}": own for label, own in by_class}


def check_loads(run: Run, table: RawTable) -> None:
    """Try a model from another scikit-learn on one row, so that a failure says what to install."""
    foreign = run.scikit_learn not in (None, version("scikit-learn"))
    if foreign and all(map(table.match, run.schema.features)):
        first = table.take(np.arange(1))
        score_rows(run, first, frame_for(run, first))
