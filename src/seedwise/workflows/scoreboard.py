"""Score the saved model beside plain baselines, on the same rows."""

from collections.abc import Mapping
from itertools import chain

import numpy as np

from seedwise.core.decisions import Scoring
from seedwise.core.labels import sort_labels, unique_labels
from seedwise.core.pool import Pool
from seedwise.core.results import Table
from seedwise.core.samples import Samples
from seedwise.core.types import Kind, Model
from seedwise.learners.common.outputs import align_classes, check_output_memory, predict
from seedwise.measure.compare import score_columns
from seedwise.measure.metrics import ACCURACY, resolve_metric
from seedwise.measure.scores import Scorer


def scoreboard(models: Mapping[str, Model], rows: Samples, kind: Kind, scoring: Scoring) -> Table:
    """Each model's score with its interval, its accuracy or R², and whether it beats the first."""
    # A pool needs two members, so a model without rivals is set against itself.
    members = models if len(models) > 1 else {**models, "": next(iter(models.values()))}
    pool = predict_pool(members, rows, kind).using(*scoring)
    scores = Scorer(pool).overall
    paired = scores.against(0)
    columns = score_columns(pool, scores)
    if kind == "values":
        errors = Scorer(pool, resolve_metric(None, kind)).overall.values
        columns["r2"] = 1 - errors / (rows.y.var() or np.nan)
    else:
        columns["accuracy"] = Scorer(pool, ACCURACY).overall.values
    columns["beats_saved"] = -paired.shortfall > paired.margin
    return Table({name: column[: len(models)] for name, column in columns.items()})


def predict_pool(models: Mapping[str, Model], rows: Samples, kind: Kind) -> Pool:
    """The models' predictions for labelled rows, with their columns lined up by class."""
    predictions = [predict(model, rows.inputs, kind) for model in models.values()]
    seen = [] if kind == "values" else [model.classes_ for model in models.values()]
    classes = sort_labels(chain(*seen, unique_labels(rows.y)[0])) if seen else ()
    if kind == "probabilities":
        check_output_memory(2 * len(models), len(rows.y), len(classes))
        predictions = [align_classes(p, s, classes) for p, s in zip(predictions, seen, strict=True)]
    return Pool(predictions, rows.y, kind, classes, list(models), groups=rows.groups)
