"""Write a run as ONNX: an input for each column, with the preprocessing and threshold inside."""

from __future__ import annotations

import json
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.preprocessing import StandardScaler

from seedwise.core.errors import InputError, missing_extra
from seedwise.core.labels import label_key
from seedwise.core.types import Array, Label, Model
from seedwise.io.runs import Run
from seedwise.learners.base.fitted import Unwrapped, split_head, without_threshold
from seedwise.learners.base.layers import Layers
from seedwise.learners.base.links import infer_link
from seedwise.learners.base.trees import Trees
from seedwise.learners.boosting.trees.evaluator import Evaluator, numeric_columns
from seedwise.learners.registry import family_of
from seedwise.tabular.encoding import PREPARE, members_of, read_columns, reader_of, spellings_of
from seedwise.tabular.features import frame_for
from seedwise.workflows.export.rows import trial_rows
from seedwise.workflows.export.written import NO_READER, Served, Written, cannot_hold
from seedwise.workflows.predict import classes_of

if TYPE_CHECKING:
    from seedwise.workflows.export.onnx_graph import Graph

PREDICTION, PROBABILITIES = "prediction", "probabilities"

_SPACE = r"[\s\p{Z}]*"
_PATTERNS = {" ": r"[ \x{a0}]{1,2}", "i": r"[i\x{130}]"}  # These undo ``levels.REPLACEMENTS``.
_TRIAL_ROWS = 50


def write(run: Run, path: Path) -> Written:
    with missing_extra("onnx", "An ONNX export"):
        from seedwise.workflows.export.onnx_graph import Graph

        runtime = import_module("onnxruntime")
    schema, classes = run.schema, classes_of(run)
    if (reader := reader_of(run.model)) is None:
        raise cannot_hold("ONNX", NO_READER)
    text, names = spellings_of(reader), [*read_columns(reader), *filter(None, [schema.offset])]
    names = [name for name in dict.fromkeys([*schema.order, *names]) if name in names]
    if clashes := {PREDICTION, PROBABILITIES}.intersection(names):
        cause = f"The column {clashes.pop()!r} has the name of one of the ONNX model's outputs."
        raise InputError(cause, "Rename it and fit again, or export an MLflow model.")

    graph = Graph(prefix="_" * (1 + max(map(len, names))))  # No column has so long a name.
    columns = {name: graph.input(name, object if name in text else float) for name in names}
    columns |= {name: _codes(graph, name, levels) for name, levels in text.items()}
    trial = frame_for(run, trial_rows(run))[:_TRIAL_ROWS]
    members = [
        _outputs(graph, run, member, columns, trial)
        for member in members_of(without_threshold(run.model))
    ]
    outputs = graph.op("Div", graph.op("Sum", *members), float(len(members)))
    if classes:
        _decide(graph, outputs, run, classes)
        graph.output(outputs, PROBABILITIES, float, [None, len(classes)])
    else:
        graph.output(graph.op("Reshape", outputs, np.array([-1])), PREDICTION, float, [None])
    described = {"classes": classes, "threshold": schema.threshold, "positive": schema.positive}
    path.write_bytes(
        graph.to_model({n: json.dumps(v) for n, v in described.items()}).SerializeToString()
    )

    def serve(X: pd.DataFrame) -> Served:
        session = runtime.InferenceSession(path, providers=["CPUExecutionProvider"])
        found = session.run(None, {name: X[[name]].to_numpy() for name in names})
        return Served(found[0], found[1] if classes else None)

    return Written("onnxruntime", serve, {name: name for name in names})


def _codes(graph: Graph, name: str, levels: Sequence[Sequence[str]]) -> str:
    """The position of each cell's level, or -1.

    ONNX changes letter case only through a locale, which a server may lack. So each bit of the
    position plus one comes from a regular expression for all the levels that have that bit.
    """
    patterns, terms = ["|".join(map(_pattern, spellings)) for spellings in levels], []
    for bit in (2**power for power in range(len(levels).bit_length())):
        chosen = "|".join(own for number, own in enumerate(patterns, 1) if own and number & bit)
        found = graph.op("RegexFullMatch", name, pattern=f"(?i){_SPACE}(?:{chosen}){_SPACE}")
        terms.append(graph.op("Mul", graph.double(found), float(bit)))
    return graph.op("Sub", graph.op("Sum", *terms), 1.0)


def _pattern(spelling: str) -> str:
    return "".join(_PATTERNS.get(c, c if c.isalnum() else rf"\x{{{ord(c):x}}}") for c in spelling)


def _outputs(graph: Graph, run: Run, member: Model, columns: dict[str, str], trial: Any) -> str:
    """One Pipeline's probabilities or values."""
    parts = Unwrapped.of(member)
    if extra := [step for wrapper in parts.wrappers[1:] for step in split_head(wrapper)[0]]:
        raise cannot_hold("ONNX", f"the step {type(extra[0]).__name__}")
    learner, rows, family = parts.learner, parts.features(trial), family_of(parts.learner)
    arithmetic = (family.arithmetic or family.read_trees)(learner)
    if arithmetic is None or (
        run.schema.task != "regression" and not hasattr(learner, "predict_proba")
    ):
        raise cannot_hold("ONNX", f"this {type(learner).__name__}")
    if isinstance(rows, pd.DataFrame):
        X = graph.hstack(
            [
                columns[name]
                for name in run.schema.order
                if name in columns and name in read_columns(member[0])
            ]
        )
    else:
        X = _as_numbers(graph, member, columns)
    if isinstance(arithmetic, Layers):
        margins, link = graph.layers(X, arithmetic), arithmetic.link
    else:
        margins, link = _sum_of_trees(
            graph, X, arithmetic, learner, rows, run.schema.offset is not None
        )
    if run.schema.offset is not None:
        margins = graph.op("Add", margins, columns[run.schema.offset])
    outputs = graph.link(margins, link)
    for wrapper in parts.wrappers[::-1]:
        if isinstance(wrapper, TransformedTargetRegressor):
            if type(scaler := wrapper.transformer_) is not StandardScaler:
                raise cannot_hold("ONNX", f"the target's {type(scaler).__name__}")
            zero, one = scaler.inverse_transform([[0.0], [1.0]])
            outputs = graph.op("Add", graph.op("Mul", outputs, one - zero), zero)
    return outputs


def _as_numbers(graph: Graph, member: Model, columns: dict[str, str]) -> str:
    """The step that fills, flags and standardises numbers, and gives each level an indicator."""
    parts, levels = [], spellings_of(member[0])
    if numeric := [name for name in read_columns(member[0]) if name not in levels]:
        imputer, scaler, _ = member[PREPARE].named_transformers_["numbers"]
        X = graph.hstack([columns[name] for name in numeric])
        missing = graph.op("IsNaN", X)
        X = graph.op("Where", missing, imputer.statistics_, X)
        if len(flagged := imputer.indicator_.features_):
            X = graph.hstack([X, graph.double(graph.columns(missing, flagged))])
        parts.append(graph.op("Div", graph.op("Sub", X, scaler.mean_), scaler.scale_))
    for name, own in levels.items():
        indicators = graph.op("Equal", columns[name], np.arange(len(own), dtype=float))
        parts.append(graph.double(indicators))
    return graph.rounded_to_float32(graph.hstack(parts))


def _sum_of_trees(
    graph: Graph, X: str, trees: Trees, learner: Model, rows: Any, has_offset: bool
) -> tuple[str, str]:
    """The margins and the name of their link. Both are found from the learner's own predictions."""
    margins, columns = trees.margins(rows), numeric_columns([trees], rows)
    link = infer_link(margins, getattr(learner, "predict_proba", learner.predict)(rows))
    if link is None or columns is None:
        raise cannot_hold("ONNX", f"the objective of this {type(learner).__name__}")
    width = margins.shape[1]
    if has_offset and family_of(learner).raw_margins is None:  # Offsets replace its base score.
        base: Array = np.zeros(width)
    else:
        sums = Evaluator(trees.nodes).sums(columns, np.arange(len(trees.nodes.roots)) % width)
        base = (margins - sums.T).mean(axis=0)
    types = enumerate(getattr(rows, "dtypes", ()))
    n_levels = {place: len(kind.categories) for place, kind in types if kind == "category"}
    X = graph.rounded_to_float32(X) if trees.dtype == np.float32 else X
    return graph.op("Add", graph.trees(X, trees.nodes, width, n_levels), base), link


def _decide(graph: Graph, probabilities: str, run: Run, classes: Sequence[Label]) -> None:
    if run.schema.threshold is None:
        chosen = graph.op("ArgMax", probabilities, axis=1, keepdims=0)
    else:
        positive = [*map(label_key, classes)].index(label_key(run.schema.positive))
        scores = graph.op("Gather", probabilities, np.array(positive), axis=1)
        above = graph.op("GreaterOrEqual", scores, float(run.schema.threshold))
        chosen = graph.op("Where", above, np.array(positive), np.array(1 - positive))
    labels = np.array(classes, object if isinstance(classes[0], str) else None)
    graph.output(graph.op("Gather", labels, chosen), PREDICTION, labels.dtype, [None])
