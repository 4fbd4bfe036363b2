"""Build a pool from the trained members, with findings about those that failed."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from seedwise.core.decisions import DecisionRule, Scoring
from seedwise.core.labels import sort_labels, unique_labels
from seedwise.core.pool import Pool
from seedwise.core.results import Finding
from seedwise.core.samples import Split
from seedwise.core.truth import check_no_padding
from seedwise.core.types import Kind, Label, Model
from seedwise.display.text import format_list
from seedwise.learners.common.default_metric import metric_for, unscored_finding
from seedwise.learners.common.outputs import align_classes, kind_of
from seedwise.training.fitting import Failure, Fitted

_DIVERGED_RATIO = 1000
_NOT_CONVERGED = Finding(
    "not_converged",
    "Some members reached their iteration limit before they converged.",
    "Longer training may change the scores and the flips.",
)


def resolve_scoring(
    model: Model, split: Split, scoring: Scoring
) -> tuple[Split, Scoring, list[Finding]]:
    """Check the threshold before anything is trained, and default the metric to the model's loss.

    Where no metric is named and that loss cannot be worked out, the split comes back without its
    hold-out's targets, and a finding says why.
    """
    holdout = split.evaluation
    if (kind := kind_of(model, split.train.y)) in ("probabilities", "labels"):
        classes = classes_of(kind, split.train.y, holdout.y)
        if kind == "probabilities":
            DecisionRule(kind, classes or (), scoring.threshold, scoring.positive)
    if unscored := unscored_finding(model, scoring.metric, holdout.groups is not None):
        if holdout.y is None:
            return split, scoring, []
        return replace(split, holdout=replace(holdout, y=None)), scoring, [unscored]
    return split, scoring._replace(metric=metric_for(model, scoring.metric)), []


def split_failures(
    outcomes: Mapping[str, Fitted | Failure], y: Any
) -> tuple[dict[str, Fitted], list[Finding]]:
    """The members that were trained, and findings about the rest. Two or more must be left."""
    outcomes = {**outcomes, **_diverged_regressors(outcomes, y)}
    fitted = {name: one for name, one in outcomes.items() if isinstance(one, Fitted)}
    failed = {name: one for name, one in outcomes.items() if isinstance(one, Failure)}
    if len(fitted) < 2:
        name, first = next(iter(failed.items()))
        alike = sum(failure.cause == first.cause for failure in failed.values()) - 1
        raise first.to_error(f"{name} (and {alike} more)" if alike else name)
    by_cause = defaultdict(list)
    for name, failure in failed.items():
        by_cause[failure.cause].append(name)
    findings = [
        Finding(
            "member_failed",
            f"{format_list(names)} {cause}.",
            f"The results describe the other {len(fitted)} members, and so are optimistic.",
        )
        for cause, names in by_cause.items()
    ]
    for category, message in dict.fromkeys(w for one in fitted.values() for w in one.warnings):
        warnings.warn(message, category, stacklevel=3)
    if not all(one.converged for one in fitted.values()):
        findings.append(_NOT_CONVERGED)
    return fitted, findings


def _diverged_regressors(outcomes: Mapping[str, Fitted | Failure], y: Any) -> dict[str, Failure]:
    """Members whose median prediction is far above every target, if two sound members remain."""
    sizes = {
        name: np.median(np.abs(one.predictions))
        for name, one in outcomes.items()
        if isinstance(one, Fitted) and one.kind == "values"
    }
    if not sizes or not (limit := _DIVERGED_RATIO * np.abs(np.asarray(y, float)).max()):
        return {}
    far = [name for name, size in sizes.items() if size > limit]
    failure = Failure(f"diverged, and predicts values over {_DIVERGED_RATIO:,} times any target")
    return dict.fromkeys(far if len(sizes) - len(far) > 1 else (), failure)


def build_pool(fitted: Mapping[str, Fitted], split: Split, **details: Any) -> Pool:
    """Line the members' columns up by class, since some may have missed a rare one."""
    kind, holdout = next(iter(fitted.values())).kind, split.evaluation
    classes = classes_of(kind, split.train.y, holdout.y)
    predictions = [
        align_classes(one.predictions, one.classes or classes, classes)
        if kind == "probabilities" and classes is not None
        else one.predictions
        for one in fitted.values()
    ]
    y = None if holdout.y is None else np.asarray(holdout.y)
    names = list(fitted)
    return Pool(predictions, y, kind, classes, names, holdout.ids, groups=holdout.groups, **details)


def classes_of(kind: Kind, y: Any, y_val: Any) -> Sequence[Label] | None:
    if kind == "multilabel":
        return list(y.columns) if hasattr(y, "columns") else None
    if kind == "values":
        return None
    parts = [y] if y_val is None else [y, y_val]
    for part in parts:
        check_no_padding(np.asarray(part), "The targets hold")
    return sort_labels(label for part in parts for label in unique_labels(np.asarray(part))[0])
