"""From the outcomes of training to a pool, with what went wrong on the way."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from seedwise.core.decisions import DecisionRule, Threshold
from seedwise.core.labels import sort_labels, unique_labels
from seedwise.core.pool import Pool
from seedwise.core.results import Finding
from seedwise.core.truth import check_no_padding
from seedwise.core.types import Label, Metric, Model
from seedwise.display.text import format_list
from seedwise.learners.common.default_metric import metric_for, why_unscored
from seedwise.learners.common.outputs import align_classes, kind_of
from seedwise.training.fitting import Failure, Fitted
from seedwise.training.holdouts import Split

_RUNAWAY = 1000
_NOT_CONVERGED = Finding(
    "not_converged",
    "Some members reached their iteration limit before they converged.",
    "Longer training may change the scores and the flips.",
)


def judged(
    model: Model,
    split: Split,
    threshold: Threshold | None,
    positive: Label | None,
    metric: Metric | None,
) -> tuple[Split, dict[str, Any], list[Finding]]:
    """How a pool of this model decides and is scored, checked before anything is trained.

    Where no metric is named and the model's own loss cannot be worked out, the split comes back
    without its true answers, and a finding says why.
    """
    if (kind := kind_of(model, split.data.y)) in ("probabilities", "labels"):
        classes = classes_of(kind, split.data.y, split.y)
        if kind == "probabilities":
            DecisionRule(kind, classes or (), threshold, positive)
    options = {"threshold": threshold, "positive": positive, "metric": metric}
    if unscored := why_unscored(model, metric, split.groups is not None):
        return replace(split, y=None), options, [] if split.y is None else [unscored]
    return split, options | {"metric": metric_for(model, metric)}, []


def split_failures(
    outcomes: Mapping[str, Fitted | Failure], y: Any
) -> tuple[dict[str, Fitted], list[Finding]]:
    """The members that were trained, and findings about all. Fewer than two are refused."""
    outcomes = {**outcomes, **_runaways(outcomes, y)}
    fitted = {name: one for name, one in outcomes.items() if isinstance(one, Fitted)}
    failed = {name: one for name, one in outcomes.items() if isinstance(one, Failure)}
    if len(fitted) < 2:
        name, first = next(iter(failed.items()))
        alike = sum(failure.cause == first.cause for failure in failed.values()) - 1
        raise first.refusal(f"{name} (and {alike} more)" if alike else name)
    by_cause = defaultdict(list)
    for name, failure in failed.items():
        by_cause[failure.cause].append(name)
    findings = [
        Finding(
            "member_failed",
            f"{format_list(names)} {cause}.",
            f"The figures describe the other {len(fitted)} members, and so flatter the model.",
        )
        for cause, names in by_cause.items()
    ]
    for category, message in dict.fromkeys(w for one in fitted.values() for w in one.warnings):
        warnings.warn(message, category, stacklevel=3)
    return fitted, findings + [_NOT_CONVERGED] * any(not one.converged for one in fitted.values())


def _runaways(outcomes: Mapping[str, Fitted | Failure], y: Any) -> dict[str, Failure]:
    """Members whose typical value dwarfs every target, as long as two others' does not."""
    sizes = {
        name: np.median(np.abs(one.predictions))
        for name, one in outcomes.items()
        if isinstance(one, Fitted) and one.kind == "values"
    }
    if not sizes or not (limit := _RUNAWAY * np.abs(np.asarray(y, float)).max()):
        return {}
    far = [name for name, size in sizes.items() if size > limit]
    failure = Failure(f"diverged, and predicts values over {_RUNAWAY:,} times any target")
    return dict.fromkeys(far if len(sizes) - len(far) > 1 else (), failure)


def pooled(fitted: Mapping[str, Fitted], split: Split, **options: Any) -> Pool:
    """Members' columns are lined up by class, since some may have missed a rare one."""
    kind = next(iter(fitted.values())).kind
    classes = classes_of(kind, split.data.y, split.y)
    predictions = [
        align_classes(one.predictions, one.classes or classes, classes)
        if kind == "probabilities" and classes is not None
        else one.predictions
        for one in fitted.values()
    ]
    y = None if split.y is None else np.asarray(split.y)
    return Pool(predictions, y, kind, classes, [*fitted], split.ids, groups=split.groups, **options)


def classes_of(kind: str, y: Any, y_val: Any) -> Sequence[Label] | None:
    if kind == "multilabel":
        return list(y.columns) if hasattr(y, "columns") else None
    if kind == "values":
        return None
    parts = [y] if y_val is None else [y, y_val]
    for part in parts:
        check_no_padding(np.asarray(part), "The targets hold")
    return sort_labels(label for part in parts for label in unique_labels(np.asarray(part))[0])
