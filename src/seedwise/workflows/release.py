"""What changes when one saved run replaces another."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.labels import label_key, label_positions, sort_labels, unique_labels
from seedwise.core.pool import Pool
from seedwise.core.types import Array, Label
from seedwise.display.text import format_list
from seedwise.io.predictions.joining import RowIndex
from seedwise.io.predictions.members import MemberPredictions
from seedwise.io.runs import Run
from seedwise.io.tables.raw import RawTable
from seedwise.learners.common.outputs import predict, predict_outputs
from seedwise.measure.flips import Flips, flips_of
from seedwise.measure.noise import Noise
from seedwise.tabular.features import frame_for
from seedwise.tabular.lineage import overlap_findings
from seedwise.workflows.predict import check_works


def rows_of(sheet: RawTable, run: Run, id: str | bool | None) -> MemberPredictions:
    """The table's rows with their ids, for other files to be joined to."""
    name = (
        sheet.find(id) if isinstance(id, str) else run.contract.id and sheet.match(run.contract.id)
    )
    return MemberPredictions(None, [], RowIndex.of(sheet, None if id is False else name))


def run_flips(
    runs: Sequence[Run],
    sheet: RawTable,
    ids: Array | None,
    y: Array | None,
    by: Array | None,
    threshold: float | None,
    noise: float | None,
) -> Flips:
    """Each model decides as it was saved to. ``threshold`` cuts regression values."""
    classes = _classes(runs, y)
    if classes and threshold is not None:
        raise InputError("Each run decides at its own threshold.", "Leave --threshold out.")
    for run in runs:
        check_works(run, sheet)
    frames = [frame_for(run, sheet) for run in runs]
    said, decided = _answers(runs, frames, classes)
    findings = overlap_findings(dict(zip(["old", "new"], runs, strict=True)), sheet)
    pair = Pool(
        said,
        y,
        "probabilities" if classes else "values",
        classes or None,
        ["old", "new"],
        np.arange(1, len(sheet) + 1) if ids is None else ids,
        threshold=threshold,
        findings=findings,
    )
    saved = Noise.stored(runs[1].noise) if threshold is None else None
    return flips_of(pair, saved if noise is None else noise, by, decided)


def anchored_change(
    old: Run, new: Run, pool: Pool, retrains: Array, old_X: Any, X: Any
) -> tuple[Flips, float]:
    """On the pool's rows: the flips from the old run to the new, and to the average plain retrain.

    ``retrains`` holds the outputs of plain retrains, in the form of the pool's own.
    """
    classes = _classes([old, new], pool.y)
    said, decided = _answers([old, new], [old_X, X], classes)
    kind = "probabilities" if classes else "values"
    pair = Pool(said, pool.y, kind, classes or None, ["old", "new"], pool.ids, groups=pool.groups)
    if decided is None:
        fresh = np.abs(retrains - said[0]).mean()
    else:
        columns = label_positions(np.array(pool.classes, object), classes)
        fresh = (columns[pool.decision_rule(retrains)] != decided[0]).mean()
    return flips_of(pair, Noise.stored(new.noise), None, decided), float(fresh)


def _answers(
    runs: Sequence[Run], frames: Sequence[Any], classes: Sequence[Label]
) -> tuple[list[Array], Array | None]:
    """Each run's outputs, and for classifiers their decisions as places among the classes."""
    pairs = [(run.model, X) for run, X in zip(runs, frames, strict=True)]
    said = [predict_outputs(model, X, classes) for model, X in pairs]
    if not classes:
        return said, None
    return said, np.array(
        [label_positions(np.ravel(predict(model, X, "labels")), classes) for model, X in pairs]
    )


def _classes(runs: Sequence[Run], y: Array | None) -> tuple[Label, ...]:
    if len({run.contract.task == "regression" for run in runs}) > 1:
        raise InputError(
            "One run is a classifier and the other is not.", "Compare runs of one task."
        )
    if runs[0].contract.task == "regression":
        return ()
    old, new = (sort_labels(run.model.classes_) for run in runs)
    if {*map(label_key, old)}.isdisjoint(map(label_key, new)):
        raise InputError(
            f"One run predicts {format_list(old)}, and the other {format_list(new)}.",
            "Compare runs with the same labels.",
        )
    true = () if y is None else unique_labels(y)[0]
    if true and {*map(label_key, true)}.isdisjoint(map(label_key, [*old, *new])):
        raise InputError(
            f"The runs predict {format_list(new)}, but the truth holds {format_list(true)}.",
            "Use the same labels in both.",
        )
    return sort_labels([*new, *old, *true])
