"""What changes when one saved model replaces another."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seedwise.core.decisions import DecisionRule, Scoring
from seedwise.core.errors import InputError
from seedwise.core.labels import label_key, label_positions, sort_labels, unique_labels
from seedwise.core.pool import Pool
from seedwise.core.results import Finding
from seedwise.core.samples import Samples
from seedwise.core.types import Array, Label
from seedwise.display.options import option
from seedwise.display.text import format_list
from seedwise.io.predictions.joining import RowIndex
from seedwise.io.predictions.members import MemberPredictions
from seedwise.io.runs import Run
from seedwise.io.tables.blocks import TableFile
from seedwise.io.tables.raw import RawTable, named_like_id
from seedwise.learners.common.native import NativeModel
from seedwise.learners.common.outputs import align_classes, predict_outputs
from seedwise.measure.flips import flips_of
from seedwise.measure.flips_result import Flips
from seedwise.measure.noise import Noise
from seedwise.ship.distillation.estimator_anchor import EstimatorAnchor
from seedwise.ship.stable import StableFit
from seedwise.tabular.drift import check_accepted
from seedwise.tabular.lineage import overlap_findings, row_keys
from seedwise.training.fitting import fit_plain
from seedwise.workflows.native_runs import native_run
from seedwise.workflows.predict import RunPredictor, Scored, classes_of, scored_by

NO_OFFSET = "none"

_NAMES = ("old", "new")
_MIN_ROWS = 10


@dataclass(frozen=True)
class RunOutputs:
    """One model's results for all the rows of a table. ``classes`` names their columns."""

    run: Run
    scored: Scored
    classes: Sequence[Label]

    def outputs(self, classes: Sequence[Label]) -> Array:
        """Rows x these classes of probabilities or one-hot decisions, or a value for each row."""
        outputs, decisions = self.scored
        if outputs is None:
            outputs = np.eye(len(self.classes))[decisions]
        return (
            align_classes(outputs, np.array(self.classes, object), classes) if classes else outputs
        )


@dataclass(frozen=True)
class ScoredPair:
    """The old and the new model's results, and the table's columns that were asked for."""

    models: Sequence[RunOutputs]
    table: RawTable
    findings: list[Finding]

    def rows(self, id: str | bool | None) -> MemberPredictions:
        """The table's rows with their ids, for other files to be joined to."""
        own = (one.run.schema.id for one in reversed(self.models))
        name = id if isinstance(id, str) else next(filter(None, own), None)
        found = name and id is not False and self.table.match(name)
        return MemberPredictions(None, [], RowIndex.of(self.table, found or None))


def score_pair(
    models: Sequence[Run | NativeModel],
    source: TableFile,
    truth: str | None,
    others: Collection[str],
    accepted: Collection[str] = (),
    offset: str | None = None,
) -> ScoredPair:
    """Score a table in blocks. Of its columns, only ``truth``, ``others`` and any ids are kept.

    ``offset`` is the column that a model file adds to its margin, or ``NO_OFFSET``.
    """
    head = source.head
    runs, findings = _as_runs(models, head, truth, offset)
    check_accepted(accepted, [name for run in runs for name in run.schema.features])
    predictors = [RunPredictor(run, accepted) for run in runs]
    ids = (name for name in head.names if named_like_id(name))
    own_ids = (run.schema.id for run in runs)
    kept = {
        found
        for n in (truth, *others, *own_ids, *ids, head.names[0])
        if (found := n and head.match(n))
    }
    keys = {found for run in runs if (found := run.schema.key and head.match(run.schema.key))}
    numeric, text = zip(*(predictor.columns(head) for predictor in predictors), strict=True)
    parts = [
        (
            [predictor.score(block) for predictor in predictors],
            _row_keys(runs, block),
            {name: block.columns[name] for name in head.names if name in kept},
        )
        for block in source.blocks({*numeric[0], *numeric[1]}, {*text[0], *text[1], *kept, *keys})
    ]
    scored, hashes, columns = zip(*parts, strict=True)
    outputs = []
    for place, (name, predictor) in enumerate(zip(_NAMES, predictors, strict=True)):
        whole = Scored(*map(_join, zip(*(block[place] for block in scored), strict=True)))
        outputs.append(RunOutputs(predictor.run, whole, predictor.classes))
        findings += predictor.drift.findings()
        findings += overlap_findings(name, predictor.run, _join([block[place] for block in hashes]))
    table = replace(head, columns={n: _join([block[n] for block in columns]) for n in columns[0]})
    return ScoredPair(outputs, table, [*dict.fromkeys(findings)])


def _join(parts: Sequence[Array | None]) -> Any:
    return None if parts[0] is None else np.concatenate(parts)  # type: ignore[arg-type]


def _row_keys(runs: Sequence[Run], table: RawTable) -> list[Array | None]:
    """Two runs usually know rows by the same hashes, which are then found only once."""
    old, new = (
        (r.schema.key, r.schema.numeric, r.schema.text, r.training_keys is None) for r in runs
    )
    return [row_keys(runs[0], table)] * 2 if old == new else [row_keys(run, table) for run in runs]


def _as_runs(
    models: Sequence[Run | NativeModel], head: RawTable, truth: str | None, offset: str | None
) -> tuple[list[Run], list[Finding]]:
    """A model file that has no names for its columns gets those of the other model."""
    other = next((model.schema for model in models if isinstance(model, Run)), None)
    unnamed = [n for n in head.names if n != (truth and head.match(truth)) and not named_like_id(n)]
    if other is not None:
        unnamed = [head.find(name) for name in other.order] or [
            n for n in unnamed if n in other.features
        ]
    runs, findings = [], []
    for model in models:
        if isinstance(model, NativeModel):
            numbered = replace(model, classes=range(model.native.n_classes))
            model, found = native_run(numbered, head, truth or "", unnamed)
            if offset is None and other and other.offset:
                raise InputError(
                    f"The run adds the offset {other.offset!r}, and a model file does not say "
                    "whether it does.",
                    f"Pass {option('offset', other.offset)} or {option('offset', NO_OFFSET)}.",
                )
            # The booster decides for itself which of its text is missing.
            own = None if offset == NO_OFFSET else offset
            schema = replace(model.schema, offset=own, with_na=model.schema.text)
            model = replace(model, schema=schema)
            findings += found
        runs.append(model)
    if len({run.schema.task == "regression" for run in runs}) > 1:
        raise InputError(
            "One model is a classifier and the other is not.", "Compare models of one task."
        )
    return runs, findings


def pool_of(
    pair: ScoredPair, ids: Array | None, y: Array | None, scoring: Scoring
) -> tuple[Pool, Array | None]:
    """The two models' outputs, and the decisions of classifiers at their own thresholds.

    The metric and the positive class are those of the newer run, unless ``scoring`` has others.
    """
    runs = [one for one in pair.models if not isinstance(one.run.model, NativeModel)]
    threshold, positive, metric = scoring
    if runs:
        positive = runs[-1].run.schema.positive if positive is None else positive
        metric = metric or runs[-1].run.schema.metric
    models, findings = list(pair.models), list(pair.findings)
    if models[0].classes:
        if threshold is not None and len(runs) == len(models):
            cause = "Each run decides at its own threshold."
            raise InputError(cause, f"Leave {option('threshold')} out.")
        for place, one in enumerate(models):
            if isinstance(one.run.model, NativeModel):
                models[place] = _decide(one, runs, y, Scoring(threshold, positive), findings)
        threshold = None
    ids = np.arange(1, len(pair.table) + 1) if ids is None else ids
    pool, decisions = _as_pool(models, y, ids=ids, threshold=threshold, findings=findings)
    return pool.using(positive=positive, metric=metric), decisions


def _decide(
    own: RunOutputs,
    runs: Sequence[RunOutputs],
    y: Array | None,
    scoring: Scoring,
    findings: list[Finding],
) -> RunOutputs:
    """Give a model file the labels and the threshold that it does not hold."""
    outputs, (threshold, positive, _) = own.outputs(own.classes), scoring
    classes, reference = sort_labels(own.run.model.native.labels or own.classes), outputs
    if runs:
        classes = sort_labels(runs[0].classes)
        reference = runs[0].outputs(classes)
    elif y is not None:
        classes = sort_labels(unique_labels(y)[0])
        reference = label_positions(y, classes)[:, None] == np.arange(len(classes))
    model, named = own.run.model.with_classes(classes, outputs, reference)
    findings += named
    if threshold is None and runs and (threshold := runs[0].run.schema.threshold) is not None:
        message = f"The model file holds no threshold, so it decides at the run's {threshold:g}."
        advice = f"If it is served with another, give that as {option('threshold')}."
        findings.append(Finding("threshold_assumed", message, advice))
    rule = DecisionRule("probabilities", model.classes, threshold, positive)
    return RunOutputs(own.run, Scored(outputs, rule(outputs)), model.classes)


def anchored_change(
    new: Run, old: Run | None, stable: StableFit, rows: Samples | None
) -> tuple[Flips | None, float | None]:
    """On rows that the old model never saw: the flips to the new one, and to a plain retrain.

    Both are None without enough such rows, or if the old model could not be used as an anchor.
    """
    anchor = stable.result.anchor
    if not (old and rows and rows.size >= _MIN_ROWS and isinstance(anchor, EstimatorAnchor)):
        return None, None
    rule, schema = stable.pool.decision_rule, new.schema
    if isinstance(old.model, NativeModel):
        old = replace(
            old, schema=replace(old.schema, threshold=schema.threshold, positive=schema.positive)
        )
    models = [
        RunOutputs(run, scored_by(run.model, run, X), classes_of(run))
        for run, X in ((old, anchor.rename_columns(rows.inputs)), (new, rows.inputs))
    ]
    pair, decisions = _as_pool(models, rows.y, ids=rows.ids, groups=rows.groups)
    plain = fit_plain(stable.recipe, stable.inputs.split.train, stable.options.seed)
    retrained = predict_outputs(plain, rows.inputs, stable.pool.classes)
    if decisions is None:
        plain_change = np.abs(retrained - pair.outputs()[0]).mean()
    else:
        columns = label_positions(np.array(stable.pool.classes, object), pair.classes)
        plain_change = (columns[rule(retrained)] != decisions[0]).mean()
    pair = pair.using(positive=schema.positive, metric=schema.metric)
    return flips_of(pair, Noise.from_dict(new.noise), None, decisions), float(plain_change)


def _as_pool(models: Sequence[RunOutputs], y: Any, **details: Any) -> tuple[Pool, Array | None]:
    """The models' outputs as a pool, and for classifiers their own decisions as class indices."""
    if not models[0].classes:
        return Pool(
            [one.outputs(()) for one in models], y, "values", members=_NAMES, **details
        ), None
    classes = _common_classes(models[0].classes, models[1].classes, y)
    decisions = [
        label_positions(np.array(one.classes, object), classes)[one.scored.decisions]
        for one in models
    ]
    outputs = [one.outputs(classes).astype(float) for one in models]
    return Pool(outputs, y, "probabilities", classes, _NAMES, **details), np.array(decisions)


def _common_classes(
    old: Sequence[Label], new: Sequence[Label], y: Array | None
) -> tuple[Label, ...]:
    if {*map(label_key, old)}.isdisjoint(map(label_key, new)):
        raise InputError(
            f"One model predicts {format_list(old)}, and the other {format_list(new)}.",
            "Compare models with the same labels.",
        )
    true = () if y is None else unique_labels(y)[0]
    if true and {*map(label_key, true)}.isdisjoint(map(label_key, [*old, *new])):
        raise InputError(
            f"The models predict {format_list(new)}, but the truth holds {format_list(true)}.",
            "Use the same labels in both.",
        )
    return sort_labels([*new, *old, *true])
