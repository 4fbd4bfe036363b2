"""What changes when one saved run replaces another."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from seedwise.core.decisions import Scoring
from seedwise.core.errors import InputError
from seedwise.core.labels import label_key, label_positions, sort_labels, unique_labels
from seedwise.core.pool import Pool
from seedwise.core.types import Array, Label
from seedwise.display.options import option
from seedwise.display.text import format_list
from seedwise.io.predictions.joining import RowIndex
from seedwise.io.predictions.members import MemberPredictions
from seedwise.io.runs import Run
from seedwise.io.tables.raw import RawTable
from seedwise.learners.common.outputs import predict, predict_outputs
from seedwise.measure.flips import flips_of
from seedwise.measure.flips_result import Flips
from seedwise.measure.membership import Membership
from seedwise.measure.noise import Noise
from seedwise.measure.stability import ROW_SAMPLING_CAUSES
from seedwise.ship.distillation.estimator_anchor import EstimatorAnchor
from seedwise.ship.stable import StableFit
from seedwise.tabular.features import frame_for
from seedwise.tabular.lineage import overlap_findings
from seedwise.training.fitting import fit_plain
from seedwise.workflows.predict import check_loads

_NAMES = ("old", "new")


def rows_to_join(table: RawTable, run: Run, id: str | bool | None) -> MemberPredictions:
    """The table's rows with their ids, for other files to be joined to."""
    name = table.find(id) if isinstance(id, str) else run.schema.id and table.match(run.schema.id)
    return MemberPredictions(None, [], RowIndex.of(table, None if id is False else name))


def predict_runs(
    runs: Sequence[Run], table: RawTable, ids: Array | None, y: Array | None, scoring: Scoring
) -> tuple[Pool, Array | None]:
    """Two runs' outputs for a table, and the decisions of classifiers at their own thresholds.

    The metric and the positive class are the new run's, unless ``scoring`` has others.
    """
    (threshold, positive, metric), schema = scoring, runs[1].schema
    classes = _common_classes(runs, y)
    if classes and threshold is not None:
        raise InputError(
            "Each run decides at its own threshold.", f"Leave {option('threshold')} out."
        )
    for run in runs:
        check_loads(run, table)
    frames = [frame_for(run, table) for run in runs]
    findings = overlap_findings(dict(zip(_NAMES, runs, strict=True)), table)
    ids = np.arange(1, len(table) + 1) if ids is None else ids
    pair, decisions = _predict_pair(
        runs, frames, y, classes, ids=ids, threshold=threshold, findings=findings
    )
    positive = schema.positive if positive is None else positive
    return pair.using(positive=positive, metric=metric or schema.metric), decisions


def anchored_change(old: Run, new: Run, stable: StableFit) -> tuple[Flips | None, float | None]:
    """On the hold-out: the flips from the old run to the new one, and to a plain retrain.

    Both are None if the old model could not be used as an anchor.
    """
    if not isinstance(anchor := stable.result.anchor, EstimatorAnchor):
        return None, None
    pool, split = stable.pool, stable.inputs.split
    X, classes = split.evaluation.X, _common_classes([old, new], pool.y)
    frames = [anchor.rename_columns(X), X]
    pair, decisions = _predict_pair(
        [old, new], frames, pool.y, classes, ids=pool.ids, groups=pool.groups
    )
    if pool.varied in ROW_SAMPLING_CAUSES:  # No member saw all the rows, as a plain retrain does.
        plain = fit_plain(stable.recipe, split.train, stable.options.seed)
        retrains = predict_outputs(plain, X, pool.classes)[None]
    else:
        retrains = Membership.of(pool).pool.outputs()
    if decisions is None:
        plain_change = np.abs(retrains - pair.outputs()[0]).mean()
    else:
        columns = label_positions(np.array(pool.classes, object), classes)
        plain_change = (columns[pool.decision_rule(retrains)] != decisions[0]).mean()
    pair = pair.using(positive=new.schema.positive, metric=pool.metric)
    return flips_of(pair, Noise.from_dict(new.noise), None, decisions), float(plain_change)


def _predict_pair(
    runs: Sequence[Run], frames: Sequence[Any], y: Any, classes: Sequence[Label], **details: Any
) -> tuple[Pool, Array | None]:
    """The runs' outputs as a pool, and for classifiers their own decisions as class indices."""
    jobs = [(run.model, X) for run, X in zip(runs, frames, strict=True)]
    outputs = [predict_outputs(model, X, classes) for model, X in jobs]
    if not classes:
        return Pool(outputs, y, "values", members=_NAMES, **details), None
    labels = np.array([label_positions(np.ravel(predict(*job, "labels")), classes) for job in jobs])
    return Pool(outputs, y, "probabilities", classes, _NAMES, **details), labels


def _common_classes(runs: Sequence[Run], y: Array | None) -> tuple[Label, ...]:
    if len({run.schema.task == "regression" for run in runs}) > 1:
        raise InputError(
            "One run is a classifier and the other is not.", "Compare runs of one task."
        )
    if runs[0].schema.task == "regression":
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
