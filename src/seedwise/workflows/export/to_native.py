"""Write a run's booster as its library's own model file."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from seedwise.core.errors import InputError
from seedwise.core.labels import label_key
from seedwise.core.results import Finding
from seedwise.display.options import option
from seedwise.display.text import format_list, join_words
from seedwise.io.runs import Run
from seedwise.learners.base.fitted import Unwrapped
from seedwise.learners.common.native import NativeModel
from seedwise.learners.registry import family_of
from seedwise.tabular.encoding import read_columns, reader_of
from seedwise.tabular.features import frame_for
from seedwise.workflows.export.rows import trial_rows
from seedwise.workflows.export.written import NO_READER, Served, Written, cannot_hold
from seedwise.workflows.predict import classes_of

_FORM = "A booster's native file"


def write(run: Run, path: Path) -> Written:
    schema, parts = run.schema, Unwrapped.of(run.model)
    family, other = family_of(parts.learner), "Export it as ONNX or as an MLflow model."
    if family.native is None or family.columns is None:
        what = "an ensemble" if schema.strategy == "ensemble" else f"the model {schema.model!r}"
        raise cannot_hold(_FORM, what, other)
    if (reader := reader_of(run.model)) is None:
        raise cannot_hold(_FORM, NO_READER)
    frame = parts.features(frame_for(run, trial_rows(run))[:1])
    if not isinstance(frame, pd.DataFrame) or parts.transforms_target:
        raise cannot_hold(_FORM, "the steps around this booster")
    if schema.threshold is not None:
        remedy = f"Pass {option('without_threshold', True)} and apply it yourself, or export ONNX."
        raise cannot_hold(_FORM, f"the threshold of {schema.threshold:g}", remedy)
    suffixes = family.native.suffixes
    if len(suffixes) > 1 and path.suffix.lower() not in suffixes:
        cause = f"{family.name} finds a file's format from its name."
        raise InputError(cause, f"End the name in {join_words([*suffixes], 'or')}.")
    family.native.inside(parts.learner).save(path)

    used, classes = set(read_columns(reader)), classes_of(run)
    inputs = dict(zip((name for name in schema.order if name in used), frame, strict=True))
    levels = {
        n: frame[own].cat.categories.tolist() for n, own in inputs.items() if n in schema.text
    }
    loaded = NativeModel.load(path)
    assert loaded is not None
    model = replace(loaded, classes=classes)

    def serve(X: pd.DataFrame) -> Served:
        """The file gets what it is documented to take: named columns, and its own categories."""
        offset = None if schema.offset is None else X[schema.offset].to_numpy()
        typed = parts.features(X)
        return Served(
            model.predict(typed, offset), model.outputs(typed, offset) if classes else None
        )

    findings = [*_findings(run, inputs, levels, family.columns.missing_level)]
    return Written(family.name, serve, inputs, levels, findings)


def _findings(
    run: Run, inputs: dict[str, str], levels: dict[str, list[Any]], missing: str | None
) -> Iterator[Finding]:
    """What whoever serves the file must know, since the file does not say it."""
    schema, classes = run.schema, classes_of(run)
    if levels:
        absent = "NaN" if missing is None else repr(missing)
        message = f"It takes {format_list(levels)} as pandas categories, spelled as in training."
        advice = f"Give any other level as {absent}. {option('json', True)} lists the levels."
        yield Finding("categories", message, advice)
    if renamed := [own for name, own in inputs.items() if name != own]:
        message = (
            f"The library refuses some names, so it has columns called {format_list(renamed)}."
        )
        yield Finding("renamed_columns", message, "Rename yours to match.")
    if len(classes) == 2 and label_key(schema.positive) == label_key(classes[0]):
        message = (
            f"It predicts the probability of {classes[1]!r}, and not of the positive class "
            f"{classes[0]!r}. In place of a model of {classes[0]!r}, it would invert every score."
        )
        advice = "Take one minus its output, or write the positive class as 1 and fit again."
        yield Finding("class_order", message, advice)
    elif classes and [*classes] != [*range(len(classes))]:
        message = f"Its classes 0 to {len(classes) - 1} are {format_list(classes, 10)}."
        yield Finding("class_order", message, "Read its probabilities in that order.")
    if schema.offset is not None:
        message = f"It does not add the offset {schema.offset!r}."
        yield Finding("offset", message, "Add that to its margin, before the link.")
